/* --set and --remap. */
#include "base/random.h"
#include "base/text.h"
#include "support/documents.h"

static cdo_status add_and_load(cdo_overrides *overrides, const char *text, const char *flag,
                               cdo_document **document, cdo_error *err)
{
    CDO_TRY(cdo_overrides_add_set(overrides, flag, err));
    CDO_TRY(load_text(text, &(cdo_load_options){.overrides = overrides}, document, err));
    return cdo_overrides_check_used(overrides, err);
}

/* With `expected`, the result must read as that. */
static cdo_status set(const char *text, const char *flag, const char *expected, cdo_error *err)
{
    cdo_overrides *overrides;
    cdo_document *got = NULL, *want = NULL;
    CDO_TRY(cdo_overrides_create(&overrides, err));
    cdo_status status = add_and_load(overrides, text, flag, &got, err);
    cdo_overrides_destroy(overrides); /* a document does not depend on them */
    if (status == CDO_OK && expected) {
        assert_int_equal(load_text(expected, NULL, &want, err), CDO_OK);
        assert_same_message(cdo_document_root(got), cdo_document_root(want));
    }
    cdo_document_destroy(got);
    cdo_document_destroy(want);
    return status;
}

#define CONV(name, rest) "layer { name: '" name "' type: 'Convolution' " rest " } "
#define DATA(phase, rest) "layer { name: 'd' type: 'Data' include { phase: " phase " } " rest " } "
#define RELU "layer { name: 'conv/relu' type: 'ReLU' } "

static void fields_are_set(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"max_iter: 9", "max_iter=2", "max_iter: 2"},
        {"max_iter: 9", " base_lr = 1e-3 ", "max_iter: 9 base_lr: 0.001"},
        {"max_iter: 9 net: 'a'", "net=", "max_iter: 9"},
        {"net: 'a'", "net=my nets/a=b#1.prototxt", "net: 'my nets/a=b#1.prototxt'"},
        {"net: 'a'", "net=\"\"", "net: ''"},
        {"test_iter: [5, 6]", "test_iter=2", "test_iter: [2, 2]"},
        {"test_iter: [5, 6]", "test_iter[1]=2", "test_iter: [5, 2]"},
        {"test_iter: [5, 6]", "test_iter[2]=2", "test_iter: [5, 6, 2]"},
        {"stepvalue: [5, 6, 7]", "stepvalue=[1,2]", "stepvalue: [1, 2]"},
        {"stepvalue: [5, 6, 7]", "stepvalue=[1]", "stepvalue: 1"},
        {"solver_type: ADAM", "type=SGD", "type: 'SGD'"},
        {"type: 'SGD'", "solver_type=ADAM", "type: 'Adam'"},
        {"gamma: 1", "train_state.stage=[a, b]", "gamma: 1 train_state { stage: ['a', 'b'] }"},
        {"name: 'n'", "force_backward=true", "name: 'n' force_backward: true"},
        {"input: 'x' input_dim: [9, 1, 2, 3]", "input_dim[0]=1",
         "input: 'x' input_dim: [1, 1, 2, 3]"},
        {"input: 'x' input_dim: [9, 1, 2, 3]", "input.shape.dim=[1,1,4,4]",
         "input: 'x' input_dim: [1, 1, 4, 4]"},
        {CONV("a.1/top", ""), "a.1/top.convolution_param.num_output=8",
         CONV("a.1/top", "convolution_param { num_output: 8 }")},
        {CONV("a", ""), "a.name=b", CONV("b", "")},
        {CONV("a", ""), "a.weight_filler={type: 'msra'}",
         CONV("a", "convolution_param { weight_filler { type: 'msra' } }")},
        {CONV("a", ""), "a.param[1].lr_mult=2", CONV("a", "param { } param { lr_mult: 2 }")},
        {CONV("a", "param { } param { }") RELU, "*.lr_mult=0",
         CONV("a", "param { lr_mult: 0 } param { lr_mult: 0 }") RELU},
        {CONV("conv1", "") CONV("fc", "") RELU, "c*v*.convolution_param.weight_filler.type=msra",
         CONV("conv1", "convolution_param { weight_filler { type: 'msra' } }") CONV("fc", "") RELU},
        {DATA("TRAIN", "") DATA("TEST", ""), "d.batch_size=8",
         DATA("TRAIN", "data_param { batch_size: 8 }")
             DATA("TEST", "data_param { batch_size: 8 }")},
        {DATA("TRAIN", "") DATA("TEST", ""), "d@TEST.batch_size=8",
         DATA("TRAIN", "") DATA("TEST", "data_param { batch_size: 8 }")},
        {DATA("TEST", "data_param { }"), "d.crop_size=8",
         DATA("TEST", "data_param { } transform_param { crop_size: 8 }")},
        {"layers { name: 'a' type: CONVOLUTION blobs_lr: 1 }", "a.param[0].lr_mult=3",
         CONV("a", "param { lr_mult: 3 }")},
        {"net_param {" CONV("a", "") "}", "a.group=2",
         "net_param {" CONV("a", "convolution_param { group: 2 }") "}"},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        cdo_error err;
        assert_ok(set(cases[i][0], cases[i][1], cases[i][2], &err));
    }
}

static void mistakes_point_at_the_flag(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"max_iter: 9", "max_iter", "FIELD=VALUE"},
        {"max_iter: 9", "max_itre=2", "did you mean \"max_iter\""},
        {"max_iter: 9", "max_iter=many", "whole number"},
        {"max_iter: 9", "max_iter[0]=1", "cannot follow max_iter"},
        {"max_iter: 9", "stepvalue=1,2", "[1, 2]"},
        {"max_iter: 9", "stepvalue[3]=1", "not 3"},
        {"max_iter: 9", "batch_size=1", "LAYER.batch_size"},
        {CONV("conv1", ""), "max_iter=2", "reads no solver"},
        {CONV("conv1", ""), "conv2.group=2", "did you mean \"conv1\""},
        {CONV("conv1", ""), "conv1.num_outptu=2", "did you mean \"num_output\""},
        {CONV("conv1", ""), "conv1.convolution_param.groups=2", "did you mean \"group\""},
        {CONV("conv1", ""), "conv1.batch_size=2", "name the block"},
        {CONV("conv1", ""), "conv1@TEST.group=2", "include rule"},
        {CONV("conv1", ""), "conv1.lr_mult=0", "param[0].lr_mult"},
        {CONV("conv1", ""), "conv1.param[99999999999].lr_mult=0", "index"},
        {CONV("conv1", ""), "conv1.weight_filler={type: 'a'", "never closed"},
        {CONV("conv1", "pooling_param { }"), "conv1.stride=2", "pooling_param.stride"},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        cdo_error err;
        assert_refused(set(cases[i][0], cases[i][1], NULL, &err), "--set ", cases[i][1],
                       cases[i][2]);
    }
}

static void a_value_remembers_its_flag(void **state)
{
    (void)state;
    cdo_error err;
    cdo_overrides *overrides;
    cdo_document *document = NULL;
    assert_ok(cdo_overrides_create(&overrides, &err));
    assert_ok(add_and_load(overrides, "stepsize: 5", "stepsize=0", &document, &err));
    cdo_overrides_destroy(overrides);
    cdo_place place = cdo_msg_place(cdo_document_root(document), "stepsize");
    assert_string_equal(place.file, "--set stepsize=0");
    assert_int_equal(place.line, 0);
    cdo_document_destroy(document);
}

static cdo_status set_with_flag(const char *flag, cdo_error *err)
{
    return set(CONV("a", "param { }") DATA("TEST", "") RELU, flag, NULL, err);
}

static void random_flags_never_crash(void **state)
{
    (void)state;
    static const char *const keys[] = {
        "a",   "d",        "*",    "@TEST",    ".",      ".",           ".param", "[0]",   "[",
        "[7]", ".lr_mult", ".top", ".include", ".phase", ".batch_size", "layer",  "input", ".type"};
    static const char *const values[] = {"", "1", "[", "]", ",", "{", "}", "'", "x", "TEST", "-"};
    int accepted = 0;
    for (uint64_t trial = 0; trial < 3000; trial++) {
        cdo_random random = cdo_random_fork((cdo_random){3}, trial);
        cdo_phrase flag = {""};
        for (uint64_t i = 0; i <= trial % 4; i++)
            cdo_phrase_add(&flag, "%s", keys[cdo_random_below(random, i, CDO_COUNT_OF(keys))]);
        for (uint64_t i = 0; i <= trial % 3; i++)
            cdo_phrase_add(&flag, "%s%s", i ? "" : "=",
                           values[cdo_random_below(random, 8 + i, CDO_COUNT_OF(values))]);
        cdo_error err;
        cdo_status status = set_with_flag(flag.text, &err);
        accepted += status == CDO_OK;
        if (status != CDO_OK)
            assert_refused(status, "--set ");
    }
    assert_true(accepted > 20);
    sweep_allocations("*.top=[x, y]", set_with_flag);
}

static void paths_are_remapped(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/SegNet=/d", "/SegNet/a.txt", "/d/a.txt"},
        {"/SegNet=/d", "/SegNet", "/d"},
        {"/SegNet/=/d/", "/SegNet/", "/d/"},
        {"/SegNet=/d", "/SegNet2/a", "/SegNet2/a"},
        {"/SegNet=/d", "x/SegNet/a", "x/SegNet/a"},
        {"./a/b=c", "a//b/d", "c/d"},
        {"a=c", "./a/d", "c/d"},
        {"a=", "a/d", "./d"},
        {"a=/", "a/d", "/d"},
        {"/=root", "/a", "root/a"},
        {"/=root", "a", "a"},
        {".=/m", "a/b", "/m/a/b"},
        {".=/m", "/a", "/a"},
        {".=/m", "", ""},
        {"D:/data=/d", "D:\\data\\x\\y.png", "/d/x/y.png"},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        cdo_error err;
        cdo_overrides *overrides;
        char buffer[64];
        assert_ok(cdo_overrides_create(&overrides, &err));
        assert_ok(cdo_overrides_add_remap(overrides, cases[i][0], &err));
        assert_string_equal(cdo_overrides_remap(overrides, cases[i][1], buffer, sizeof buffer),
                            cases[i][2]);
        cdo_overrides_destroy(overrides);
    }
}

static void only_paths_change_and_only_once(void **state)
{
    (void)state;
    cdo_error err;
    cdo_overrides *overrides;
    assert_ok(cdo_overrides_create(&overrides, &err));
    assert_ok(cdo_overrides_add_remap(overrides, "a/long=z", &err));
    assert_ok(cdo_overrides_add_remap(overrides, "a=a/b", &err));
    assert_refused(cdo_overrides_add_remap(overrides, "a", &err), "OLD=NEW");
    assert_reads_as(
        "weights: 'a/1,a/long/2' net_param {"
        "  layers { name: 'a' type: DATA data_param { source: 'a' mean_file: 'a/m' } } }",
        &(cdo_load_options){.overrides = overrides},
        "weights: ['a/b/1', 'z/2'] net_param { layer { name: 'a' type: 'Data'"
        "  data_param { source: 'a/b' } transform_param { mean_file: 'a/b/m' } } }");
    cdo_overrides_destroy(overrides);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(fields_are_set),
                                       scratch_test(mistakes_point_at_the_flag),
                                       scratch_test(a_value_remembers_its_flag),
                                       scratch_test(random_flags_never_crash),
                                       scratch_test(paths_are_remapped),
                                       scratch_test(only_paths_change_and_only_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
