/* The layers that bring data into a net, and HDF5Output. */
#include "base/file.h"
#include "formats/blob.h"
#include "formats/hdf5.h"
#include "support/checker.h"
#include "support/pictures.h"

#include <math.h>

static cdo_error err;

#define SOURCE(type, rest) NAMED("it", type, "top: 'x' top: 'y' " rest)
#define DATA(options, rest) SOURCE("Data", "data_param { source: 'db' " options " } " rest)
#define IMAGES(list, options, rest)                                                                \
    SOURCE("ImageData", "image_data_param { source: '" list "' " options " } " rest)
#define DENSE(list, options, rest)                                                                 \
    SOURCE("DenseImageData",                                                                       \
           "dense_image_data_param { source: '" list "' batch_size: 1 " options " } " rest)
#define WINDOWS(options, rest)                                                                     \
    SOURCE("WindowData",                                                                           \
           "window_data_param { source: 'windows.txt' batch_size: 2 " options " } " rest)
#define HDF5(list) SOURCE("HDF5Data", "hdf5_data_param { source: '" list "' batch_size: 3 }")
#define TRANSFORM(options) "transform_param { " options " }"
#define LOSS NAMED("loss", "SoftmaxWithLoss", "bottom: 'x' bottom: 'y' top: 'loss'")
#define SCORING .phase = CDO_TEST, .forward_only = true

static void write_files(void)
{
    write_database("db", CDO_LMDB, 2, 2, 3, 3);
    write_pattern("a.png", 0, 1, 2, 3);
    write_pattern("b.png", 1, 1, 2, 3);
    write_pattern("wide.png", 0, 2, 5, 3);
    write_grey("mask.png", 1, 2, (uint8_t[]){2, 1});
    write_grey("object.png", 1, 2, (uint8_t[]){0, 255});
    write_text("list.txt", "a.png 2\nb.png 37\n");
    write_text("sizes.txt", "a.png 0\nwide.png 1\n");
    write_text("gone.txt", "a.png 0\n\ngone.png 1\n");
    write_text("pairs.txt", "a.png mask.png\n");
    write_text("object.txt", "a.png object.png\n");
    write_text("unequal.txt", "wide.png mask.png\n");
    write_text("windows.txt", "# 0\nwide.png\n1 2 5\n2\n4 0.9 3 1 3 1\n4 0.1 0 0 0 0\n");
    assert_ok(
        cdo_binaryproto_write("mean", &CDO_SHAPE(1, 3, 1, 2), (float[]){1, 2, 3, 4, 5, 6}, &err));
    assert_ok(cdo_binaryproto_write("nan", &CDO_SHAPE(1, 1, 1, 2), (float[]){1, NAN}, &err));
}

static void sources_give_caffes_values(void **state)
{
    (void)state;
    write_files();
    const net_case cases[] = {
        {SOURCE("DummyData", "dummy_data_param { num: 1 channels: [2, 1] height: 1 width: 1 "
                             "data_filler { value: 3 } }"),
         SCORING, .expected = {{"x", VALUES(3, 3), .shape = "1 x 2 x 1 x 1"}, {"y", VALUES(3)}}},
        {DATA("batch_size: 3", TRANSFORM("crop_size: 1 mean_value: [4, 60] scale: 2")), SCORING,
         .expected = {{"x", VALUES(20, 8, 22, 10, 20, 8), .shape = "3 x 2 x 1 x 1"},
                      {"y", VALUES(0, 1, 0), .shape = "3"}}},
        {IMAGES("list.txt", "batch_size: 2", TRANSFORM("mean_file: 'mean'")), SCORING,
         .expected = {{"x", VALUES(-1, 1, 47, 49, 95, 97, 0, 2, 48, 50, 96, 98)},
                      {"y", VALUES(2, 37)}}},
        {DENSE("pairs.txt", "new_height: 1 new_width: 4 is_color: false",
               TRANSFORM("mean_value: 59")),
         SCORING,
         .expected = {{"x", VALUES(0, 1, 2, 3)},
                      {"y", VALUES(2, 2, 1, 1), .shape = "1 x 1 x 1 x 4"}}},
        {WINDOWS("fg_fraction: 0.5 scale: 2", TRANSFORM("crop_size: 1 mean_value: 59")), SCORING,
         .expected = {{"x", VALUES(0, 40)}, {"y", VALUES(0, 4)}}},
        {SOURCE("MemoryData", "memory_data_param { batch_size: 2 channels: 1 height: 1 width: 1 }"),
         SCORING, .given = {{"x", VALUES(5, 6)}},
         .expected = {{"x", VALUES(5, 6), .shape = "2 x 1 x 1 x 1"}}},
    };
    assert_cases(cases);
}

static void faults_name_their_place(void **state)
{
    (void)state;
    write_files();
    const refusal_case cases[] = {
        {SOURCE("Input", "input_param { shape {} shape {} shape {} }"),
         .mentions = {"3 times", "2 tops"}},
        {SOURCE("DummyData", "dummy_data_param { num: 1 shape { dim: 1 } }"),
         .mentions = {"not both"}},
        {SOURCE("MemoryData", "memory_data_param { batch_size: 1 }"), .mentions = {"channels"}},
        {SOURCE("Data", ""), .mentions = {"\"it\"", "source"}},
        {DATA("batch_size: 0", ""), .mentions = {"batch_size", "0"}},
        {DATA("batch_size: 1", TRANSFORM("crop_size: 4")),
         .mentions = {"key_00000", "3 high", "4 x 4"}},
        {DATA("batch_size: 1", TRANSFORM("mean_value: [1, 2, 3]")),
         .mentions = {"mean_value", "3 times", "is 2"}},
        {DATA("batch_size: 1", TRANSFORM("mean_file: 'mean'")),
         .mentions = {"\"mean\"", "3 x 1 x 2", "2 x 3 x 3"}},
        {DATA("batch_size: 1", TRANSFORM("mean_file: 'nan'")), .mentions = {"index 1", "NaN"}},
        {IMAGES("list.txt", "batch_size: 1", TRANSFORM("multi_scale: true")),
         .mentions = {"multi_scale", "fork"}},
        {IMAGES("gone.txt", "batch_size: 2", ""),
         .mentions = {"gone.txt:3", "gone.png", "--remap"}},
        {IMAGES("sizes.txt", "batch_size: 2", ""),
         .mentions = {"sizes.txt:2", "wide.png", "3 x 2 x 5", "3 x 1 x 2"}},
        {IMAGES("list.txt", "new_height: 4", ""),
         .mentions = {"new_height is 4", "new_width is 0"}},
        {IMAGES("list.txt", "batch_size: 2 new_height: 1 new_width: 1", "") LOSS,
         .mentions = {"list.txt:2", "label 37", "0 to 2"}},
        {DENSE("object.txt", "", "") LOSS,
         .mentions = {"object.txt:1", "object.png", "255", "column 1", "ignore_label"}},
        {DENSE("unequal.txt", "", ""), .mentions = {"mask.png", "2 wide", "5 wide"}},
        {DENSE("pairs.txt", "", TRANSFORM("mirror: true")),
         .mentions = {"mirror", "dense_image_data_param"}},
        {WINDOWS("", ""), .mentions = {"crop_size"}},
        {WINDOWS("context_pad: 2", TRANSFORM("crop_size: 4")), .mentions = {"context_pad"}},
        {WINDOWS("bg_threshold: 0", TRANSFORM("crop_size: 4")),
         .mentions = {"windows.txt", "bg_threshold"}},
    };
    assert_refusals(cases);
}

static void a_batch_of_one_takes_each_size(void **state)
{
    (void)state;
    write_files();
    const net_case spec = {IMAGES("sizes.txt", "", ""), SCORING};
    fixture f;
    assert_ok(fixture_open(&f, &spec, NULL, 2, &err));
    for (int pass = 0; pass < 3; pass++) {
        assert_ok(cdo_runner_forward(f.runner, NULL, &err));
        cdo_tensor x = fixture_find(&f, "x");
        assert_string_equal(cdo_shape_text(&x.shape).text,
                            pass % 2 ? "1 x 3 x 2 x 5" : "1 x 3 x 1 x 2");
        assert_true(x.data[cdo_shape_count(&x.shape) - 1] == (pass % 2 ? 123 : 103));
    }
    fixture_close(&f);
}

static void a_mask_is_cut_and_mirrored_with_its_image(void **state)
{
    (void)state;
    write_pattern("both.png", 0, 4, 5, 1);
    write_text("pairs.txt", "both.png both.png");
    const net_case spec = {
        DENSE("pairs.txt", "is_color: false mirror: true crop_height: 2 crop_width: 3", ""),
        SCORING};
    fixture f;
    assert_ok(fixture_open(&f, &spec, NULL, 2, &err));
    int mirrored = 0;
    for (int pass = 0; pass < 40; pass++) {
        assert_ok(cdo_runner_forward(f.runner, NULL, &err));
        const float *x = fixture_values(&f, "x");
        assert_memory_equal(x, fixture_values(&f, "y"), 6 * sizeof(float));
        mirrored += x[0] > x[1];
    }
    assert_in_range(mirrored, 8, 32);
    fixture_close(&f);
}

static void write_hdf5(const char *path, const char *list, int labels, float last)
{
    cdo_hdf5 *file;
    assert_ok(cdo_hdf5_create(path, &file, &err));
    cdo_hdf5_put_floats(file, "x", &CDO_SHAPE(2, 2), (float[]){1, 2, 3, last});
    if (labels)
        cdo_hdf5_put_floats(file, "y", &CDO_SHAPE(labels), (float[]){0, 9});
    assert_ok(cdo_hdf5_commit(file, &err));
    write_text(list, path);
}

static void hdf5_goes_in_and_out(void **state)
{
    (void)state;
    if (!cdo_hdf5_available())
        skip();
    write_hdf5("good.h5", "good.txt", 2, 4);
    write_hdf5("inf.h5", "inf.txt", 2, INFINITY);
    write_hdf5("short.h5", "short.txt", 1, 4);
    write_hdf5("half.h5", "half.txt", 0, 4);
    const refusal_case faults[] = {
        {HDF5("inf.txt"), .mentions = {"inf.h5", "\"x\"", "sample 1", "index 1", "is inf"}},
        {HDF5("short.txt"), .mentions = {"short.h5", "2 rows", "\"y\" has 1"}},
        {HDF5("half.txt"), .mentions = {"half.h5", "\"y\""}},
        {HDF5("good.txt") LOSS, .mentions = {"good.h5", "\"y\"", "label 9"}},
    };
    assert_refusals(faults);

    const net_case spec = {HDF5("good.txt") NAMED("out", "HDF5Output",
                                                  "bottom: 'x' bottom: 'y' "
                                                  "hdf5_output_param { file_name: 'new/out.h5' }"),
                           SCORING};
    fixture f;
    assert_ok(fixture_open(&f, &spec, NULL, 1, &err));
    for (int pass = 0; pass < 2; pass++)
        assert_ok(cdo_runner_forward(f.runner, NULL, &err));
    assert_false(cdo_path_exists("new/out.h5"));
    assert_ok(cdo_net_finish(f.net, &err));
    fixture_close(&f);
    cdo_hdf5 *file;
    cdo_shape shape;
    float labels[6];
    assert_ok(cdo_hdf5_open("new/out.h5", &file, &err));
    assert_ok(cdo_hdf5_shape(file, "data", &shape, &err));
    assert_string_equal(cdo_shape_text(&shape).text, "6 x 2 x 1 x 1");
    assert_ok(cdo_hdf5_read_rows(file, "label", 0, 6, labels, &err));
    assert_close("labels", labels, ((float[]){0, 9, 0, 9, 0, 9}), 6, 0);
    cdo_hdf5_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(sources_give_caffes_values),
        scratch_test(faults_name_their_place),
        scratch_test(a_batch_of_one_takes_each_size),
        scratch_test(a_mask_is_cut_and_mirrored_with_its_image),
        scratch_test(hdf5_goes_in_and_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
