/* Old formats, and telling dialects apart. */
#include "base/text.h"
#include "support/documents.h"

#include <string.h>

static void keep_note(void *context, cdo_log_level level, const char *file, int line,
                      const char *text)
{
    (void)file;
    (void)line;
    if (level == CDO_LOG_NOTE)
        cdo_phrase_add(context, "%s", text);
}

static void v1_layers(void **state)
{
    (void)state;
    assert_reads_as(
        "layers { name: 'd' type: DATA top: 'x' include { phase: TEST }"
        "  data_param { source: 's' scale: 0.5 mirror: true } transform_param { crop_size: 3 } }"
        "layers { type: INNER_PRODUCT bottom: 'x' blobs_lr: [1, 2] weight_decay: 0 param: 'w'"
        "  blob_share_mode: PERMISSIVE inner_product_param { num_output: 2 } loss_weight: 3 }",
        NULL,
        "layer { name: 'd' type: 'Data' top: 'x' include { phase: TEST }"
        "  data_param { source: 's' } transform_param { crop_size: 3 scale: 0.5 mirror: true } }"
        "layer { type: 'InnerProduct' bottom: 'x' inner_product_param { num_output: 2 }"
        "  param { name: 'w' share_mode: PERMISSIVE lr_mult: 1 decay_mult: 0 }"
        "  param { lr_mult: 2 } loss_weight: 3 }");
    cdo_error err;
    assert_refused(try_text("layer { }\n\nlayers { }", &err), "line 1", "line 3");
}

static const char v0_net[] =
    "layers { layer { name: 'd' type: 'images' source: 'l' batchsize: 2 cropsize: 5 meanfile: 'm'"
    "  shuffle_images: true } top: 'x' }"
    "layers { layer { type: 'padding' pad: 2 } bottom: 'x' top: 'p' }"
    "layers { layer { type: 'conv' kernelsize: 5 biasterm: false blobs_lr: 2 } bottom: 'p' top: "
    "'c' }"
    "layers { layer { type: 'pool' pool: AVE stride: 2 alpha: 1 } bottom: 'c' }";

static void v0_layers(void **state)
{
    (void)state;
    cdo_phrase notes = {""};
    assert_reads_as(v0_net, &(cdo_load_options){.log = &(cdo_log){keep_note, &notes}},
                    "layer { name: 'd' type: 'ImageData' top: 'x'"
                    "  image_data_param { source: 'l' batch_size: 2 shuffle: true }"
                    "  transform_param { crop_size: 5 mean_file: 'm' } }"
                    "layer { type: 'Convolution' bottom: 'x' top: 'c' param { lr_mult: 2 }"
                    "  convolution_param { kernel_size: 5 bias_term: false pad: 2 } }"
                    "layer { type: 'Pooling' bottom: 'c' pooling_param { pool: AVE stride: 2 } }");
    assert_non_null(strstr(notes.text, "alpha"));
    cdo_error err;
    assert_refused(try_text("layers { layer { type: 'padding' } bottom: 'x' top: 'p' }\n"
                            "layers { layer { name: 'r' type: 'relu' } bottom: 'p' }",
                            &err),
                   ":2:", "\"r\"", "padding");
}

static cdo_status read_net(const char *path, cdo_error *err)
{
    cdo_document *document;
    cdo_status status = cdo_document_load_net(path, NULL, &document, err);
    cdo_document_destroy(document);
    return status;
}

static void upgrades_survive_damage(void **state)
{
    (void)state;
    write_text("old.prototxt", v0_net);
    assert_int_equal(sweep_damage("old.prototxt", read_net, 1000), 3);
    sweep_allocations("old.prototxt", read_net);
}

static void inputs(void **state)
{
    (void)state;
    const char *both = "layer { name: 'input' type: 'Input' top: 'a' top: 'b' input_param {"
                       "  shape { dim: [1, 2, 3, 4] } shape { dim: [5, 6, 7, 8] } } }"
                       "layer { name: 'next' }";
    assert_reads_as("layer { name: 'next' } input: ['a', 'b'] input_dim: [1, 2, 3, 4, 5, 6, 7, 8]",
                    NULL, both);
    assert_reads_as("input: 'a' input_shape { dim: [1, 2, 3, 4] } layer { name: 'next' }"
                    "input: 'b' input_shape { dim: [5, 6, 7, 8] }",
                    NULL, both);
    assert_reads_as("input: 'a'", NULL, "layer { name: 'input' type: 'Input' top: 'a' }");
    cdo_error err;
    assert_refused(try_text("input: 'a'\ninput_dim: [1, 2, 3]", &err), ":2:", "3 input_dim",
                   "needs 4");
    assert_refused(try_text("input: 'a' input_shape { }\ninput: 'b'", &err), ":2:", "input_shape");
}

static float first_rate(const char *text, cdo_dialect dialect)
{
    cdo_error err;
    cdo_document *document;
    assert_ok(load_text(text, &(cdo_load_options){.dialect = dialect}, &document, &err));
    cdo_msg layer = cdo_msg_child(cdo_document_root(document), "layer");
    float rate = cdo_msg_float(cdo_msg_child_at(layer, "param", 0), "lr_mult");
    cdo_document_destroy(document);
    return rate;
}

static void batch_norm_with_three_params(void **state)
{
    (void)state;
    const char *three = "layer { type: 'BatchNorm' param { lr_mult: 2 } param { } param { } }";
    assert_true(first_rate(three, CDO_BVLC) == 0);
    assert_true(first_rate(three, CDO_NVCAFFE) == 2);
    assert_true(first_rate("layer { type: 'BatchNorm' param { lr_mult: 2 } }", CDO_BVLC) == 2);
}

static void solvers(void **state)
{
    (void)state;
    assert_reads_as("solver_type: RMSPROP weights: 'a, b' net_param { layers { type: RELU } }"
                    "test_net_param { } test_net_param { input: 'x' }",
                    NULL,
                    "type: 'RMSProp' weights: ['a', 'b'] net_param { layer { type: 'ReLU' } }"
                    "test_net_param { }"
                    "test_net_param { layer { name: 'input' type: 'Input' top: 'x' } }");
    cdo_error err;
    assert_refused(try_text("type: 'Adam'\nsolver_type: SGD", &err), ":2:", "line 1");
}

static void dialects_are_told_apart(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        cdo_dialect of_weights, expected;
        bool noted;
    } cases[] = {
        {"layer { type: 'BatchNorm' data_param { threads: 2 } }", .expected = CDO_BVLC},
        {"layer { type: 'ROIPooling' roi_pooling_param { } }", .expected = CDO_BVLC},
        {"layer { type: 'Upsample' bottom: 'x' upsample_param { } }", .expected = CDO_BVLC},
        {"layer { type: 'Upsample' bottom: ['x', 'mask'] }", .expected = CDO_SEGNET},
        {"layer { type: 'Input' } layer { type: 'BN' bn_param { bn_mode: LEARN } }", CDO_ACTION,
         CDO_SEGNET, false},
        {"layer { type: 'PriorBox' } layer { type: 'BN' bn_param { frozen: true } }",
         .expected = CDO_ACTION},
        {"layer { type: 'BN' }", .expected = CDO_SEGNET, .noted = true},
        {"layer { type: 'BN' }", CDO_ACTION, CDO_ACTION, false},
        {"layer { type: 'BN' } layer { type: 'Gather' }", .expected = CDO_ACTION},
        {"layer { type: 'BatchNorm' }", CDO_NVCAFFE, CDO_NVCAFFE, false},
        {"layer { type: 'Accuracy' }", CDO_SEGNET, CDO_BVLC, false},
        {"layer { type: 'BatchNorm' batch_norm_param { engine: CAFFE } }", .expected = CDO_NVCAFFE,
         .noted = true},
        {"layer { type: 'BatchNorm' batch_norm_param { engine: CAFFE } }", CDO_BVLC, CDO_NVCAFFE17,
         false},
        {"default_forward_type: FLOAT16 layer { type: 'PriorBox' }", .expected = CDO_NVCAFFE17},
        {"layer { type: 'PriorBox' }", .expected = CDO_SSD},
        {"layer { python_param { module: 'caffe.layers.detectnet.mean_ap' } }",
         .expected = CDO_NVCAFFE},
        {"layer { transform_param { fix_crop: true } }", .expected = CDO_ACTION},
        {"layer { transform_param { fix_crop: true } type: 'MultiFrameData' }",
         .expected = CDO_HIDDEN},
        {"layer { dummy_data_param { data_filler { type: 'borderMask' } } }",
         .expected = CDO_HIDDEN},
        {"device_id: 0", .expected = CDO_BVLC},
        {"device_id: [0, 1]", .expected = CDO_ACTION},
        {"net_param { layer { type: 'DenseImageData' } }", .expected = CDO_SEGNET},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        cdo_error err;
        cdo_document *document;
        cdo_phrase notes = {""};
        cdo_load_options options = {.weights_dialect = cases[i].of_weights,
                                    .log = &(cdo_log){keep_note, &notes}};
        assert_ok(load_text(cases[i].text, &options, &document, &err));
        cdo_dialect found = cdo_document_root(document).dialect;
        if (found != cases[i].expected ||
            (strstr(notes.text, "--dialect") != NULL) != cases[i].noted)
            fail_now("%s gave %s and the note \"%s\"", cases[i].text, cdo_dialect_name(found),
                     notes.text);
        cdo_document_destroy(document);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(v1_layers),
                                       scratch_test(v0_layers),
                                       scratch_test(upgrades_survive_damage),
                                       scratch_test(inputs),
                                       scratch_test(batch_norm_with_three_params),
                                       scratch_test(solvers),
                                       scratch_test(dialects_are_told_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
