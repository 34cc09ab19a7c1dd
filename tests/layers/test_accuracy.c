/* Accuracy, in each dialect. */
#include "support/checker.h"

#include <math.h>

#define SCORES INPUT("x", 4, 3) INPUT("label", 4)
#define ACCURACY(options) BINARY("Accuracy", "label", "top: 'each' accuracy_param { " options " }")
#define LOSS_IGNORING(label)                                                                       \
    NAMED("loss", "SoftmaxWithLoss",                                                               \
          "bottom: 'x' bottom: 'label' top: 'loss' include { phase: TEST } loss_param { "          \
          "ignore_label: " label " }")
/* The last sample ties its first two classes. */
#define LABELS(...)                                                                                \
    .given = {{"x", VALUES(3, 2, 1, 3, 2, 1, 1, 2, 3, 5, 5, 0)}, {"label", VALUES(__VA_ARGS__)}}
#define SCORED(all, ...)                                                                           \
    .forward_only = true, .expected = {{"y", VALUES(all)}, {"each", VALUES(__VA_ARGS__)}}

static void cases_pass(void **state)
{
    (void)state;
    const net_case cases[] = {
        {SCORES ACCURACY(""), LABELS(0, 1, 2, 1), SCORED(0.5f, 1, 0, 1)},
        {SCORES ACCURACY(""), LABELS(0, 0, 0, 0), SCORED(0.5f, 0.5f, 0, 0)},
        {SCORES ACCURACY("top_k: 2"), LABELS(2, 1, 2, 1), SCORED(0.75f, 0, 1, 0.5f)},
        {SCORES ACCURACY("ignore_label: 9"), LABELS(0, 9, 1, 9), SCORED(0.5f, 1, 0, 0)},
        {SCORES ACCURACY("ignore_label: 9"), LABELS(9, 9, 9, 9), SCORED(0, 0, 0, 0)},
        {SCORES ACCURACY(""), .dialect = CDO_ACTION, LABELS(0, 1, 0, 1),
         SCORED(0.5f, 0.5f, 0.5f, 0)},
        {SCORES ACCURACY(""), .dialect = CDO_SEGNET, LABELS(0, 0, 0, 0), SCORED(0.5f, 0.5f, 1, 1)},
        {INPUT("x", 1, 2) INPUT("label", 1) ACCURACY(""),
         .given = {{"x", VALUES(NAN, 0)}, {"label", VALUES(0)}}, SCORED(0, 0, 0)},
        {INPUT("x", 2, 11, 31, 33) INPUT("label", 2, 1, 31, 33) ACCURACY(""), .dialect = CDO_SEGNET,
         .given = {{"label", .classes = 12}}, .forward_only = true,
         .expected = {{"each", .shape = "11 x 1 x 1 x 1"}}},
    };
    assert_cases(cases);
}

static void a_void_label_is_a_miss_of_no_class(void **state)
{
    (void)state;
    const net_case cases[] = {
        {SCORES ACCURACY("") LOSS_IGNORING("255"), LABELS(0, 255, 2, 255), SCORED(0.5f, 1, 0, 1)},
        {SCORES ACCURACY("ignore_label: 9") LOSS_IGNORING("-1"), LABELS(0, -1, 9, 9),
         SCORED(0.5f, 1, 0, 0)},
        {SCORES ACCURACY(""), .dialect = CDO_SEGNET, LABELS(0, 3, 3, 1), SCORED(0.5f, 1, 1, 1)},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {SCORES ACCURACY(""), {"\"it\"", "holds 3", "from 0 to 2"}, LABELS(0, 3, 0, 0)},
        {SCORES ACCURACY("") LOSS_IGNORING("255"), {"holds 7"}, LABELS(255, 7, 0, 0)},
        {SCORES ACCURACY(""), {"holds 255"}, LABELS(0, 255, 0, 0), .dialect = CDO_SEGNET},
        {SCORES ACCURACY("top_k: 5"), {"top_k is 5", "classes, 3"}},
        {SCORES ACCURACY("top_k: 0"), {"top_k is 0"}},
        {INPUT("x", 4, 3) INPUT("label", 5) ACCURACY(""), {"(4 x 3)", "(5)"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_pass),
        cmocka_unit_test(a_void_label_is_a_miss_of_no_class),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
