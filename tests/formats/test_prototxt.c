/* The text format: what is accepted, and where each fault is reported. */
#include "formats/prototxt.h"
#include "support/documents.h"

#include <string.h>

static const char sample[] = "# A small net.\n"
                             "name: \"small\"\n"
                             "input: \"data\"\n"
                             "input_shape { dim: [1, 3, 8, 8] }\n"
                             "layer {\n"
                             "  name: 'c\\157nv' type: \"Convolution\"\n"
                             "  bottom: \"data\" top: \"conv\"\n"
                             "  include { phase: TRAIN }\n"
                             "  convolution_param {\n"
                             "    num_output: 0x10 bias_term: false\n"
                             "    weight_filler { type: \"gaussian\" std: -1e-2 }\n"
                             "  }\n"
                             "}\n";

static void values_defaults_and_places(void **state)
{
    (void)state;
    cdo_error err;
    cdo_document *document;
    assert_ok(load_text(sample, NULL, &document, &err));
    cdo_msg layer = cdo_msg_child_at(cdo_document_root(document), "layer", 1);
    cdo_msg options = cdo_msg_child(layer, "convolution_param");
    assert_string_equal(cdo_msg_string(layer, "name"), "conv");
    assert_int_equal(cdo_msg_int(options, "num_output"), 16);
    assert_false(cdo_msg_bool(options, "bias_term"));
    assert_true(cdo_msg_float(cdo_msg_child(options, "weight_filler"), "std") == -0.01f);
    assert_true(cdo_msg_enum_is(cdo_msg_child(layer, "include"), "phase", "TRAIN"));

    assert_false(cdo_msg_has(options, "group"));
    assert_int_equal(cdo_msg_int(options, "group"), 1);
    assert_string_equal(cdo_msg_string(cdo_msg_child(options, "bias_filler"), "type"), "constant");
    assert_string_equal(cdo_msg_enum(cdo_msg_child(layer, "loss_param"), "normalization"), "VALID");
    assert_int_equal(cdo_msg_int(cdo_msg_child(layer, "data_param"), "prefetch"), 4);
    layer.dialect = CDO_NVCAFFE17;
    assert_int_equal(cdo_msg_int(cdo_msg_child(layer, "data_param"), "prefetch"), 0);

    cdo_place place = cdo_msg_place(options, "bias_term");
    assert_string_equal(place.file, "net.prototxt");
    assert_true(place.line == 10 && place.column == 22);
    assert_int_equal(cdo_msg_place(options, "group").line, 9);
    assert_int_equal(cdo_msg_child(layer, "loss_param").place.line, 5);
    cdo_document_destroy(document);
}

static void every_spelling_of_the_format(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"state: { level: 1; stage: 'a', }", "state { level: 1 stage: \"a\" }"},
        {"state < stage: ['a', \"b\"] stage: [] >", "state { stage: 'a' stage: 'b' }"},
        {"layer: [{name: 'a'}, <name: 'b'>]", "layer { name: 'a' } layer { name: 'b' }"},
        {"name: 'a' \"b\"\n 'c'", "name: 'abc'"},
        {"name: '\\x41\\101\\u00e9\\ud83d\\ude00\\U0001F600\\'\\\\#'", "name: \"AAé😀😀'\\134#\""},
        {"force_backward: True debug_info: f", "force_backward: 1 debug_info: false"},
        {"state { phase: 0 level: - 010 }", "state { phase: TRAIN level: -8 }"},
        {"base_lr: .5f gamma: 5. power: 1E+2 delta: -Infinity",
         "base_lr: 0.5 gamma: 5 power: 100 delta: -inf"},
        {"random_seed: -0x8000000000000000", "random_seed: -9223372036854775808"},
        {"layer { upsample_param { scale: 2.0 } }", "layer { upsample_param { scale: 2 } }"},
        {"\xef\xbb\xbfname: 'a' # one\r\ndebug_info:\xc2\xa0true # two\rforce_backward: t",
         "name: 'a' debug_info: true force_backward: true"},
    };
    for (int i = 0; i < CDO_COUNT_OF(pairs); i++)
        assert_reads_as(pairs[i][0], NULL, pairs[i][1]);
}

static void utf16_is_read(void **state)
{
    (void)state;
    static const uint16_t text[] = u"\ufeffname: 'é😀'\r\n";
    for (int variant = 0; variant < 4; variant++) {
        uint8_t bytes[sizeof text];
        int64_t size = 0, big = variant % 2;
        for (const uint16_t *unit = text + variant / 2; *unit; unit++, size += 2) {
            bytes[size + big] = (uint8_t)*unit;
            bytes[size + !big] = (uint8_t)(*unit >> 8);
        }
        cdo_error err;
        cdo_document *document;
        write_bytes("wide.prototxt", bytes, size);
        assert_ok(cdo_document_load_net("wide.prototxt", NULL, &document, &err));
        assert_string_equal(cdo_msg_string(cdo_document_root(document), "name"), "é😀");
        cdo_document_destroy(document);
    }
}

static void faults_are_placed_and_explained(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"name: 'é' nmae: 'b'", ":1:11:", "did you mean \"name\""},
        {"layer { name: 'c' type: 'X'\n num_output: 1 }", ":2:2: layer \"c\" (X)",
         "inside convolution_param"},
        {"layer { convolution_param { hole: 2 } }", "\"hole\"", "DeepLab"},
        {"layer { zzz_qqq: 2 }", "\"zzz_qqq\"", "another fork"},
        {"layer { blobs_lr: 1 }", "\"blobs_lr\"", "lr_mult"},
        {"layers { type: \"ReLU\" }", ":1:10:", "goes in a \"layer\""},
        {"layers { type: IMAGE_SEG_XYZZY_DATA }", "IMAGE_SEG_XYZZY_DATA", "from a fork"},
        {"layer { type: RELU }", "RELU", "in quotes"},
        {"name: 'a'\nbase_lr: 1", ":2:1:", "--solver"},
        {"state { phase: train }", "\"train\"", "did you mean \"TRAIN\""},
        {"state { phase: 7 }", "\"7\"", "TRAIN, TEST"},
        {"name: 'a'\n\nname: 'b'", ":3:1:", "twice, here and on line 1"},
        {"# c\nname: “a”", ":2:7:", "typographic quote"},
        {"name: \"a”\ninput: 'b'", ":1:7:", "typographic quote"},
        {"name: \"a\ninput: \"b\"", ":1:7:", "not closed"},
        {"net: \"C:\\data\"", "\\d", "write paths with /"},
        {"name: 'a\\0'", ":1:1:", "zero byte"},
        {"base_lr: –1", ":1:10:", "\"–\""},
        {"base_lr: 0,01", "\"01\"", "with a point"},
        {"base_lr = 1", "colon", "\"=\""},
        {"base_lr:\nmax_iter: 2", ":1:1:", "needs a number"},
        {"base_lr: 1.2.3", "1.2.3", "needs a number"},
        {"max_iter: 1e4", "1e4", "whole number"},
        {"max_iter: 2147483648", "2147483648", "to 2147483647"},
        {"random_seed: 99999999999999999999999", "99999999999999999999999", "must be from"},
        {"layer { convolution_param { stride: -1 } }", "stride is -1", "from 0"},
        {"layer { upsample_param { scale: 1.5 } }", "1.5", "whole number"},
        {"debug_info: yes", "\"yes\"", "true or false"},
        {"max_iter: [1, 2]", "max_iter", "not a list"},
        {"stepvalue: [1, 2\nmax_iter: 3", ":1:1:", "its ]"},
        {"// note\nname: 'a'", ":1:1:", "start with #"},
        {"layer {\n clip_param { min: 0 } }", ":2:2:", "\"max\""},
        {"layer { param { top: 'a' } }", "\"top\"", "move it out"},
        /* Braces: the line is where the fault begins, not where parsing stops. */
        {"name: 'a'\nlayer {\n  name: 'b'\n", ":2:1:", "never closed"},
        {"layer {\n  name: 'a'\nlayer {\n  name: 'b'\n}", ":1:1:", "before line 3"},
        {"layer {\n  lrn_param {\n    k: 1\n}\nlayer {\n}", ":2:3:", "before line 4"},
        {"layer {\n  lrn_param {\n    k: 1\n}\n", ":2:3:", "never closed"},
        {"layer {\n  param { lr_mult: 1\n  top: 'a'\n}", ":2:3:", "never closed"},
        {"layer {\n  param { } }\n  top: 'a'\n}", ":2:13:", "spare }"},
        {"layer {\n}\n}", ":2:1:", "line 3"},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        cdo_error err;
        assert_refused(try_text(cases[i][0], &err), "net.prototxt:", cases[i][1], cases[i][2]);
    }
}

static void other_files_are_named_for_what_they_are(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "empty"},
        {"\n\n<!DOCTYPE html><html>", "web page"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"},
        {"{\\rtf1\\ansi name: 1}", "plain text"},
        {"\n\x03net\xa2\x06\x03\n\001a", "caffemodel"},
        {"\x1f\x8b\x08", "unpack"},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        cdo_error err;
        assert_refused(try_text(cases[i][0], &err), "net.prototxt", cases[i][1]);
    }
}

static void shapes_are_checked(void **state)
{
    (void)state;
    cdo_error err;
    cdo_document *document;
    assert_ok(load_text("input_shape { dim: [2, 0, 3] } input_shape { dim: -2 }\n"
                        "input_shape { dim: [1, 1, 1, 1, 1, 1, 1, 1, 1] }\n"
                        "input_shape { dim: [4294967296, 4294967296, 0] }",
                        NULL, &document, &err));
    cdo_msg net = cdo_document_root(document);
    cdo_shape shape;
    assert_ok(cdo_msg_shape(cdo_msg_child_at(net, "input_shape", 0), &shape, &err));
    assert_true(cdo_shape_equal(&shape, &CDO_SHAPE(2, 0, 3)));
    assert_refused(cdo_msg_shape(cdo_msg_child_at(net, "input_shape", 1), &shape, &err),
                   ":1:46:", "-2");
    assert_refused(cdo_msg_shape(cdo_msg_child_at(net, "input_shape", 2), &shape, &err), "9 axes");
    assert_refused(cdo_msg_shape(cdo_msg_child_at(net, "input_shape", 3), &shape, &err),
                   "4294967296");
    cdo_document_destroy(document);
}

static void limits_are_kept(void **state)
{
    (void)state;
    cdo_error err;
    cdo_document *document;
    char *text;
    assert_ok(CDO_ALLOC(text, CDO_TEXT_LIMIT_BYTES + 1, &err));
    assert_refused(
        cdo_document_parse_net("big", text, CDO_TEXT_LIMIT_BYTES + 1, NULL, &document, &err), "big",
        "64.0 MiB");
    char *end = stpcpy(text, "input_dim: [");
    for (int i = 0; i <= CDO_TEXT_LIMIT_VALUES; i++)
        end = stpcpy(end, "1,");
    assert_refused(cdo_document_parse_net("long", text, end - text, NULL, &document, &err),
                   "long:1", "limit");
    cdo_free(text);
}

static cdo_status read_net(const char *path, cdo_error *err)
{
    cdo_document *document;
    cdo_status status = cdo_document_load_net(path, NULL, &document, err);
    cdo_document_destroy(document);
    return status;
}

static void damage_never_crashes(void **state)
{
    (void)state;
    write_text("sample.prototxt", sample);
    /* Only a cut in the comment or between two fields at the top leaves a sound file. */
    assert_int_equal(sweep_damage("sample.prototxt", read_net, 3000), 22);
    sweep_allocations("sample.prototxt", read_net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(values_defaults_and_places),
                                       scratch_test(every_spelling_of_the_format),
                                       scratch_test(utf16_is_read),
                                       scratch_test(faults_are_placed_and_explained),
                                       scratch_test(other_files_are_named_for_what_they_are),
                                       scratch_test(shapes_are_checked),
                                       scratch_test(limits_are_kept),
                                       scratch_test(damage_never_crashes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
