/* SoftmaxWithLoss and InfogainLoss. */
#include "support/checker.h"

#include "formats/blob.h"

#include <math.h>

#define SOFTMAX_LOSS(options) BINARY("SoftmaxWithLoss", "label", "loss_param { " options " }")
#define PIXELS INPUT("x", 2, 3, 4, 5) INPUT("label", 2, 1, 4, 5)
#define LABELS(count) .given = {{"label", .classes = (count)}}
/* Two samples of three labels, where every probability is 1/2. */
#define EVEN INPUT("x", 2, 2, 3) INPUT("label", 2, 3)
#define EVEN_GIVEN(...) .given = {{"x", .low = 1, .high = 1}, {"label", VALUES(__VA_ARGS__)}}
#define LN2 0.6931472f

static void softmax_loss(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 5, 19) INPUT("label", 5) SOFTMAX_LOSS(""), LABELS(19)},
        {PIXELS SOFTMAX_LOSS("ignore_label: 3"), LABELS(4)},
        {PIXELS SOFTMAX_LOSS("ignore_label: 1 normalize: false"), LABELS(3)},
        {PIXELS SOFTMAX_LOSS("weight_by_label_freqs: true class_weighting: [0.5, 2, 0]"),
         LABELS(3)},
        {PIXELS BINARY("SoftmaxWithLoss", "label", "loss_weight: 2.5"), LABELS(3)},
        {INPUT("x", 2, 3, 4) INPUT("label", 2, 3)
             BINARY("SoftmaxWithLoss", "label", "softmax_param { axis: 2 }"),
         LABELS(4)},
        {PIXELS NAMED("it", "SoftmaxWithLoss", "bottom: 'x' bottom: 'label'"), LABELS(3)},
        {INPUT("x", 1, 2) INPUT("label", 1) BINARY("SoftmaxWithLoss", "label", "top: 'p'"),
         .given = {{"x", VALUES(0, 1)}, {"label", VALUES(1)}},
         .expected = {{"y", VALUES(0.3132617f), .shape = "a scalar"},
                      {"p", VALUES(0.2689414f, 0.7310586f)}}},
        /* The probability is held at FLT_MIN. */
        {INPUT("x", 1, 2) INPUT("label", 1) SOFTMAX_LOSS(""), .no_slopes = true,
         .given = {{"x", VALUES(0, 500)}, {"label", VALUES(0)}},
         .expected = {{"y", VALUES(87.33655f)}, {"x:diff", VALUES(-1, 1)}}},
    };
    assert_cases(cases);
    const net_case large[] = {{INPUT("x", 2, 11, 31, 33) INPUT("label", 2, 31, 33)
                                   SOFTMAX_LOSS("ignore_label: 11"),
                               LABELS(12)}};
    assert_backends_agree(large);
}

static void divisors(void **state)
{
    (void)state;
#define FOUR_COUNT(options, loss)                                                                  \
    {                                                                                              \
        EVEN SOFTMAX_LOSS("ignore_label: -1 " options), EVEN_GIVEN(0, 1, -1, 1, 1, -1),            \
            .expected = {                                                                          \
                {"y", VALUES(loss)}                                                                \
            }                                                                                      \
    }
    const net_case cases[] = {
        FOUR_COUNT("", LN2),
        FOUR_COUNT("normalization: FULL", 4 * LN2 / 6),
        FOUR_COUNT("normalization: BATCH_SIZE", 2 * LN2),
        FOUR_COUNT("normalization: NONE normalize: true", 4 * LN2),
        FOUR_COUNT("weight_by_label_freqs: true class_weighting: [1, 5]", 4 * LN2),
        FOUR_COUNT("class_weighting: [1, 5]", LN2),
        {EVEN SOFTMAX_LOSS("ignore_label: 2"), EVEN_GIVEN(2, 2, 2, 2, 2, 2),
         .expected = {{"y", VALUES(0)}, {"x:diff", VALUES(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)}}},
    };
    assert_cases(cases);
}

#define FROM_FILE(path)                                                                            \
    BINARY("InfogainLoss", "label", "infogain_loss_param { source: '" path "' }")

static void infogain_loss(void **state)
{
    (void)state;
    cdo_error err;
    assert_ok(cdo_binaryproto_write("h", &CDO_SHAPE(1, 1, 2, 2), (float[]){1, 2, 0, 6}, &err));
    assert_ok(cdo_binaryproto_write("nan", &CDO_SHAPE(2, 2), (float[]){1, NAN, 0, 6}, &err));
    const net_case cases[] = {
        {PIXELS INPUT("h", 3, 3)
             BINARY("InfogainLoss", "label", "bottom: 'h' loss_param { ignore_label: 3 }"),
         LABELS(4)},
        {EVEN FROM_FILE("h"), EVEN_GIVEN(0, 0, 0, 0, 1, 1), .expected = {{"y", VALUES(4 * LN2)}}},
    };
    assert_cases(cases);
    const refusal_case refused[] = {
        {EVEN FROM_FILE("missing"), {"\"it\"", "missing"}},
        {EVEN FROM_FILE("nan"), {"index 1", "finite"}},
        {PIXELS FROM_FILE("h"), {"1 x 1 x 2 x 2", "3 x 3"}},
        {EVEN BINARY("InfogainLoss", "label", ""), {"no infogain matrix"}},
    };
    assert_refusals(refused);
}

static void each_failed_allocation_is_reported(void **state)
{
    (void)state;
    cdo_error err;
    assert_ok(cdo_binaryproto_write("h", &CDO_SHAPE(2, 2), (float[]){1, 0, 0, 1}, &err));
    net_case spec = {EVEN FROM_FILE("h")
                         NAMED("weighted", "SoftmaxWithLoss",
                               "bottom: 'x' bottom: 'label' loss_param { "
                               "weight_by_label_freqs: true class_weighting: [1, 2] }"),
                     LABELS(2)};
    for (int64_t successes = 0;; successes++) {
        fixture f;
        cdo_fail_allocation_after(successes);
        cdo_status status = fixture_run(&f, &spec, "reference", 1, &err);
        bool failed = cdo_fail_allocation_after(-1);
        assert_int_equal(status, failed ? CDO_NO_MEMORY : CDO_OK);
        if (!failed) {
            fixture_close(&f);
            return;
        }
    }
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {EVEN SOFTMAX_LOSS(""),
         {"\"it\"", "holds 2 at position 4", "from 0 to 1"},
         EVEN_GIVEN(0, 0, 0, 0, 2, 0)},
        {EVEN SOFTMAX_LOSS("ignore_label: 255"),
         {"holds -1", "ignore_label 255"},
         EVEN_GIVEN(255, -1, 0, 0, 0, 0)},
        {EVEN SOFTMAX_LOSS("ignore_label: 0"), {"nan"}, EVEN_GIVEN(NAN, 0, 0, 0, 0, 0)},
        {EVEN SOFTMAX_LOSS("ignore_label: 0"), {"e+30"}, EVEN_GIVEN(2e30f, 0, 0, 0, 0, 0)},
        {INPUT("x", 2, 3, 4, 5) INPUT("label", 2, 1, 4, 4) SOFTMAX_LOSS(""),
         {"2 x 3 x 4 x 5", "2 x 1 x 4 x 4"}},
        {INPUT("x", 2, 3) INPUT("label", 1, 2) SOFTMAX_LOSS(""), {"2 x 3", "1 x 2", "samples"}},
        {PIXELS SOFTMAX_LOSS("weight_by_label_freqs: true class_weighting: [1, 1]"),
         {"class_weighting has 2", "3 classes"}},
        {EVEN SOFTMAX_LOSS("weight_by_label_freqs: true class_weighting: [1, inf]"),
         {"class_weighting is inf"}},
        {EVEN SOFTMAX_LOSS("label_smoothing: 0.1"), {"label_smoothing"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(softmax_loss), cmocka_unit_test(divisors),
        scratch_test(infogain_loss),    scratch_test(each_failed_allocation_is_reported),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
