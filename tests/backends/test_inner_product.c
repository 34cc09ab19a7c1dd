/* InnerProduct against the layer's own kernels, and its update within backward against one after.
 */
#include "backends/cpu/isa.h"
#include "support/checker.h"
#include "support/sweep.h"

static net_text describe(int rows, int inputs, int outputs, const char *options)
{
    net_text net = {""};
    net_text_add(&net,
                 "input: 'x' input_shape { dim: %d dim: %d }\n" UNARY(
                     "InnerProduct", "inner_product_param { num_output: %d %s }"),
                 rows, inputs, outputs, options);
    return net;
}

static void check(int rows, int inputs, int outputs, const char *options, int threads)
{
    net_text net = describe(rows, inputs, outputs, options);
    cdo_error err;
    assert_ok(check_fast(&(net_case){net.text}, "gemm", threads, &err));
}

static void gradients(void **state)
{
    (void)state;
    check(256, 230, 5, "", 1); /* the most rows that one visit of the weights takes */
    check(257, 19, 7, "", 3);
    check(2, 1100, 25, "", 1);
    check(5, 9, 3, "", 64);
    dice d = {{1}};
    const char *options[] = {"", "bias_term: false", "transpose: true"};
    for (int round = sweep_rounds(15); round > 0; round--) {
        int rows = roll(&d, 1, 20), inputs = roll(&d, 1, 200), outputs = roll(&d, 1, 80);
        check(rows, inputs, outputs, options[round % 3], roll_among(&d, 1, 2, 3, 7));
    }
}

static void train(fixture *f, const net_case *spec, const char *isa, cdo_update_method method)
{
    cdo_error err;
    assert_ok(fixture_open(f, spec, isa, 3, &err));
    cdo_update_rule rule = {method, 0.01f, 0.5f, 0.03f, false, 0.9f, 0.99f, 0.1f};
    for (int step = 0; step < 2; step++) {
        const cdo_param *diverged;
        assert_ok(fixture_forward(f, &err));
        if (spec->run->mode == CDO_KEEP_GRADIENTS)
            assert_ok(cdo_runner_backward(f->runner, false, &err));
        assert_ok(cdo_runner_update(f->runner, &rule, &diverged, &err));
        assert_null(diverged);
    }
}

/* The gradient of "first" needs the weights of "second" as they were before their update, and the
 * weights that "twin" and "last" share must wait for both. */
static void updating_in_backward_changes_nothing(void **state)
{
    (void)state;
#define DENSE(name, from, rest)                                                                    \
    NAMED(name, "InnerProduct",                                                                    \
          "bottom: '" from "' top: '" name "' inner_product_param { num_output: 29 } " rest)
    /* clang-format off */
    const char *net = "force_backward: false "
        INPUT("x", 5, 151) INPUT("label", 5)
        DENSE("first", "x", "param { lr_mult: 2 decay_mult: 3 }")
        DENSE("second", "first", "")
        DENSE("twin", "second", "param { name: 'w' }")
        DENSE("last", "twin", "param { name: 'w' }")
        NAMED("loss", "SoftmaxWithLoss", "bottom: 'last' bottom: 'label' top: 'loss'");
    /* clang-format on */
    net_case after = {net, .given = {{"label", .classes = 29}, {"x", .low = -0.01f, .high = 0.01f}},
                      .run = &(cdo_run_options){CDO_KEEP_GRADIENTS, .history_count = 2}};
    net_case within = after;
    within.run = &(cdo_run_options){CDO_UPDATE_IN_BACKWARD, .history_count = 2};
    for (int i = 0; i < 2 * cdo_cpu_isa_count(); i++) {
        fixture want, got;
        train(&want, &after, cdo_cpu_isa_name(i / 2), i % 2 ? CDO_ADAM : CDO_SGD);
        train(&got, &within, cdo_cpu_isa_name(i / 2), i % 2 ? CDO_ADAM : CDO_SGD);
        for (int p = 0; p < want.net->param_count; p++) {
            const cdo_param *a = got.net->params[p], *b = want.net->params[p];
            int64_t count = cdo_shape_count(&a->shape);
            assert_null(a->gradient);
            assert_close(fixture_param_key(a).text, a->data, b->data, count, 1e-6);
            assert_close("its history", a->history[0], b->history[0], count, 1e-4);
        }
        fixture_close(&want);
        fixture_close(&got);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients),
        cmocka_unit_test(updating_in_backward_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
