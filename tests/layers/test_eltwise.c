/* Eltwise and Axpy. */
#include "support/checker.h"

#define THREE(...) INPUT("x", __VA_ARGS__) INPUT("b", __VA_ARGS__) INPUT("c", __VA_ARGS__)
#define ELTWISE(options) BINARY("Eltwise", "b", "bottom: 'c' eltwise_param { " options " }")
#define AXPY BINARY("Axpy", "b", "bottom: 'c'")
#define GIVEN                                                                                      \
    {"x", VALUES(1, 0, 5)}, {"b", VALUES(2, 3, -1)},                                               \
    {                                                                                              \
        "c", VALUES(4, 2, 2)                                                                       \
    }

static void eltwise_combines(void **state)
{
    (void)state;
    const net_case cases[] = {
        {THREE(3) ELTWISE(""), .given = {GIVEN}, .expected = {{"y", VALUES(7, 5, 6)}}},
        {THREE(3) ELTWISE("coeff: [1, -1, 0.5]"), .given = {GIVEN},
         .expected = {{"y", VALUES(1, -2, 7)}}},
        {THREE(3) ELTWISE("operation: PROD stable_prod_grad: false"), .given = {GIVEN},
         .expected = {{"y", VALUES(8, 0, -10)}}},
        {THREE(3) ELTWISE("operation: MAX"), .given = {GIVEN},
         .expected = {{"y", VALUES(4, 3, 5)}}},
        {.net = THREE(2, 3, 2, 3) ELTWISE("")},
        {.net = THREE(2, 3, 2, 3) ELTWISE("operation: MAX"), .kinks = true},
        {.net = INPUT("x", 2, 3) BINARY("Eltwise", "x", "eltwise_param { operation: PROD }")},
        {.net = INPUT("x", 2, 3, 2, 2) BINARY("Eltwise", "x", "")},
    };
    assert_cases(cases);
}

static void ties_go_as_in_caffe(void **state)
{
    (void)state;
    const net_case cases[] = {
        {THREE(2) ELTWISE("operation: MAX"), .no_slopes = true,
         .given = {{"x", VALUES(1, 1)},
                   {"b", VALUES(1, 0)},
                   {"c", VALUES(1, 1)},
                   {"y:diff", VALUES(2, 3)}},
         .expected = {{"x:diff", VALUES(0, 3)},
                      {"b:diff", VALUES(2, 0)},
                      {"c:diff", VALUES(0, 0)}}},
    };
    assert_cases(cases);
}

static void axpy_scales_each_channel(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 1, 2) INPUT("b", 1, 2, 1, 2) INPUT("c", 1, 2, 1, 2) AXPY,
         .given = {{"x", VALUES(2, -1)}, {"b", VALUES(1, 2, 3, 4)}, {"c", VALUES(1, 1, 0, 5)}},
         .expected = {{"y", VALUES(3, 5, -3, 1), .shape = "1 x 2 x 1 x 2"}}},
        {.net = INPUT("x", 2, 3, 1, 1) INPUT("b", 2, 3, 2, 3) INPUT("c", 2, 3, 2, 3) AXPY},
    };
    assert_cases(cases);
}

static void threads_agree(void **state)
{
    (void)state;
    const net_case cases[] = {
        {.net = THREE(3, 7, 59, 61) ELTWISE("operation: MAX")},
        {.net = THREE(3, 7, 59, 61) ELTWISE("operation: PROD")},
        {.net = THREE(3, 7, 59, 61) ELTWISE("")},
        {.net = INPUT("x", 3, 7) INPUT("b", 3, 7, 59, 61) INPUT("c", 3, 7, 59, 61) AXPY},
    };
    assert_backends_agree(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 2, 3) INPUT("b", 2, 3) INPUT("c", 3, 2) ELTWISE(""),
         .mentions = {"\"it\"", "2 x 3", "3 x 2"}},
        {THREE(2) ELTWISE("coeff: [1, 2]"), .mentions = {"2 values of coeff for 3 bottoms"}},
        {THREE(2) ELTWISE("coeff: [1, 2, nan]"), .mentions = {"coeff", "finite"}},
        {THREE(2) ELTWISE("coeff: [1, 2, 3] operation: PROD"), .mentions = {"coeff", "PROD"}},
        {THREE(2) ELTWISE("operation: STOCHASTIC_SUM"), .mentions = {"STOCHASTIC_SUM"}},
        {THREE(2, 3, 4) AXPY, .mentions = {"2 x 3 x 4", "1 on any others"}},
        {INPUT("x", 2, 3) INPUT("b", 2, 3, 4) INPUT("c", 2, 3, 5) AXPY,
         .mentions = {"2 x 3 x 4", "2 x 3 x 5"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eltwise_combines),
        cmocka_unit_test(ties_go_as_in_caffe),
        cmocka_unit_test(axpy_scales_each_channel),
        cmocka_unit_test(threads_agree),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
