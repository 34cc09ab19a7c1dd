/* Scale and Bias. */
#include "support/checker.h"

#define SCALE(options) UNARY("Scale", "scale_param { " options " }")
#define BIAS(options) UNARY("Bias", "bias_param { " options " }")
#define IMAGE INPUT("x", 2, 3, 4, 5)

static void cases_pass(void **state)
{
    (void)state;
    const net_case cases[] = {
        {IMAGE SCALE("")},
        {INPUT("x", 3, 19) SCALE("bias_term: true")},
        {IMAGE SCALE("axis: 2 num_axes: -1 bias_term: true"),
         .expected = {{"it:1", .shape = "4 x 5"}}},
        {IMAGE SCALE("axis: 0 num_axes: 2")},
        {IMAGE SCALE("num_axes: 0"), .expected = {{"it:0", .shape = "a scalar"}}},
        {IMAGE INPUT("by", 2, 3) BINARY("Scale", "by", "scale_param { axis: 0 }")},
        {IMAGE INPUT("by", 3, 4) BINARY("Scale", "by", "scale_param { bias_term: true }"),
         .expected = {{"it:0", .shape = "3 x 4"}}},
        {IMAGE BINARY("Scale", "x", "scale_param { axis: 0 }")},
        {IMAGE BIAS("")},
        {IMAGE BIAS("axis: -1")},
        {IMAGE INPUT("by", 2, 3, 4, 5) BINARY("Bias", "by", "bias_param { axis: 0 }")},
        {INPUT("x", 2, 2) SCALE("bias_term: true"),
         .given = {{"x", VALUES(1, 2, 3, 4)}, {"it:0", VALUES(2, 3)}, {"it:1", VALUES(10, 20)}},
         .expected = {{"y", VALUES(12, 26, 16, 32)}}},
        {INPUT("x", 1, 2) SCALE("bias_term: true"), .use_fillers = true,
         .expected = {{"it:0", VALUES(1, 1)}, {"it:1", VALUES(0, 0)}}},
    };
    assert_cases(cases);
    const net_case large[] = {{INPUT("x", 2, 19, 31, 33) SCALE("bias_term: true")}};
    assert_backends_agree(large);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {IMAGE SCALE("num_axes: 4"), {"\"it\"", "num_axes is 4", "at most 3"}},
        {IMAGE BIAS("num_axes: -2"), {"num_axes is -2"}},
        {IMAGE BIAS("axis: 4"), {"axis is 4"}},
        {IMAGE INPUT("by", 2, 3) BINARY("Scale", "by", ""),
         {"(2 x 3)", "(2 x 3 x 4 x 5)", "axis 1"}},
        {IMAGE INPUT("by", 5, 1) BINARY("Bias", "by", "bias_param { axis: 3 }"), {"(5 x 1)"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_pass),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
