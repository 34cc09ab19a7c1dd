/* Softmax. */
#include "support/checker.h"

static void cases_pass(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 3, 19) UNARY("Softmax", "")},
        {INPUT("x", 2, 5, 3, 7) UNARY("Softmax", "")},
        {INPUT("x", 2, 5, 3) UNARY("Softmax", "softmax_param { axis: -1 }")},
        {INPUT("x", 4, 3) UNARY("Softmax", "softmax_param { axis: 0 }")},
        {INPUT("x", 1, 3) UNARY("Softmax", ""), .given = {{"x", VALUES(1000, 1001, -1000)}},
         .no_slopes = true, .expected = {{"y", VALUES(0.2689414f, 0.7310586f, 0)}}},
    };
    assert_cases(cases);
    const net_case large[] = {{INPUT("x", 2, 11, 33, 35) UNARY("Softmax", "")}};
    assert_backends_agree(large);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 2, 3) UNARY("Softmax", "softmax_param { axis: 2 }"),
         {"axis is 2", "2 x 3", "from -2 to 1"}},
        {INPUT("x", 2, 3) UNARY("Softmax", "softmax_param { axis: -3 }"), {"axis is -3"}},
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
