/* PReLU. */
#include "support/checker.h"

static void cases_pass(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3, 5, 7) UNARY("PReLU", ""), .kinks = true},
        {INPUT("x", 4, 5) UNARY("PReLU", ""), .kinks = true},
        {INPUT("x", 2, 3, 5) UNARY("PReLU", "prelu_param { channel_shared: true }"), .kinks = true,
         .expected = {{"it:0", .shape = "a scalar"}}},
        {INPUT("x", 1, 2) UNARY("PReLU", ""), .given = {{"x", VALUES(-4, 4)}}, .use_fillers = true,
         .expected = {{"y", VALUES(-1, 4)}}},
    };
    assert_cases(cases);
    const net_case large[] = {{INPUT("x", 2, 5, 90, 91) UNARY("PReLU", "")}};
    assert_backends_agree(large);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {{INPUT("x", 4) UNARY("PReLU", ""), {"1 axis", "at least 2"}}};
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
