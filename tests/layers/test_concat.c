/* Concat, and its opposite, Slice. */
#include "support/checker.h"

#define CONCAT(options) BINARY("Concat", "b", "concat_param { " options " }")
#define SLICE(tops, options)                                                                       \
    NAMED("it", "Slice", "bottom: 'x' " tops " slice_param { " options " }")
#define TWO "top: 'y' top: 'z'"

static void concat_joins(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 1) INPUT("b", 2, 2) CONCAT(""),
         .given = {{"x", VALUES(1, 2)}, {"b", VALUES(3, 4, 5, 6)}},
         .expected = {{"y", VALUES(1, 3, 4, 2, 5, 6), .shape = "2 x 3"}}},
        {INPUT("x", 1, 2) INPUT("b", 2, 2) CONCAT("concat_dim: 0"),
         .given = {{"x", VALUES(1, 2)}, {"b", VALUES(3, 4, 5, 6)}},
         .expected = {{"y", VALUES(1, 2, 3, 4, 5, 6), .shape = "3 x 2"}}},
        {.net = INPUT("x", 2, 3, 2, 3) INPUT("b", 2, 5, 2, 3) CONCAT("")},
        {.net = INPUT("x", 2, 3, 2, 3) INPUT("b", 2, 3, 2, 1) CONCAT("axis: -1")},
        {.net = INPUT("x", 2, 3, 2, 3) BINARY("Concat", "x", "")},
        {.net = INPUT("x", 2, 3) UNARY("Concat", "")},
    };
    assert_cases(cases);
}

static void slice_cuts(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3) SLICE(TWO, "slice_point: 1"), .given = {{"x", VALUES(1, 2, 3, 4, 5, 6)}},
         .expected = {{"y", VALUES(1, 4), .shape = "2 x 1"}, {"z", VALUES(2, 3, 5, 6)}}},
        {INPUT("x", 4, 1) SLICE(TWO, "slice_dim: 0"), .given = {{"x", VALUES(1, 2, 3, 4)}},
         .expected = {{"y", VALUES(1, 2)}, {"z", VALUES(3, 4), .shape = "2 x 1"}}},
        {.net = INPUT("x", 2, 3, 7, 2) SLICE(TWO " top: 'w'", "axis: -2 slice_point: [2, 3]")},
        {.net = INPUT("x", 2, 4) SLICE(TWO, "") NAMED("s", "Silence", "bottom: 'z'")},
        {.net = INPUT("x", 2, 3) SLICE("top: 'y'", "")},
    };
    assert_cases(cases);
}

static void threads_agree(void **state)
{
    (void)state;
    const net_case cases[] = {
        {.net = INPUT("x", 3, 5, 61, 47) INPUT("b", 3, 4, 61, 47) CONCAT("")},
        {.net = INPUT("x", 3, 9, 61, 47) SLICE(TWO, "axis: 2 slice_point: 13")},
    };
    assert_backends_agree(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 2, 3, 4) INPUT("b", 2, 3, 5) CONCAT(""),
         .mentions = {"\"it\"", "2 x 3 x 4", "2 x 3 x 5", "axis 1"}},
        {INPUT("x", 2, 3, 1) INPUT("b", 2, 3) CONCAT(""), .mentions = {"2 x 3 x 1", "(2 x 3)"}},
        {INPUT("x", 2, 3) INPUT("b", 2, 3) CONCAT("axis: 2"), .mentions = {"axis is 2"}},
        {INPUT("x", 2, 3) INPUT("b", 2, 3) CONCAT("axis: 0 concat_dim: 0"),
         .mentions = {"both axis and concat_dim"}},
        {INPUT("x", 2, 3) SLICE(TWO, ""), .mentions = {"2 x 3", "2 equal parts"}},
        {INPUT("x", 2, 3) SLICE(TWO, "slice_point: 4"), .mentions = {"is 4", "at most 3"}},
        {INPUT("x", 2, 3) SLICE(TWO, "slice_point: [1, 2]"), .mentions = {"2 times for 2 tops"}},
        {INPUT("x", 2, 5) SLICE(TWO " top: 'w'", "slice_point: [3, 2]"), .mentions = {"above 3"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concat_joins),
        cmocka_unit_test(slice_cuts),
        cmocka_unit_test(threads_agree),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
