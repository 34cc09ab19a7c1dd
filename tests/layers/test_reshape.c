/* The layers that leave values as they are: Reshape, Flatten, Split, Silence and Parameter. */
#include "support/checker.h"

#define RESHAPE(dims, rest) UNARY("Reshape", "reshape_param { shape { dim: [" dims "] } " rest " }")
#define FLATTEN(options) UNARY("Flatten", "flatten_param { " options " }")
#define GIVES(text) .given = {{"x", SIX}}, .expected = {{"y", SIX, .shape = (text)}}
#define SIX VALUES(1, 2, 3, 4, 5, 6)

static void shapes_change(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 1, 3) RESHAPE("0, -1", ""), GIVES("2 x 3")},
        {INPUT("x", 2, 1, 3) RESHAPE("-1, 2", ""), GIVES("3 x 2")},
        {INPUT("x", 2, 1, 3) RESHAPE("1, -1, 0", ""), GIVES("1 x 2 x 3")},
        {INPUT("x", 2, 3) RESHAPE("1, 1", "axis: 1 num_axes: 0"), GIVES("2 x 1 x 1 x 3")},
        {INPUT("x", 2, 3) RESHAPE("1", "axis: -1"), GIVES("2 x 3 x 1")},
        {INPUT("x", 6, 1) RESHAPE("-1, 0, 2", "num_axes: 1"), GIVES("3 x 1 x 2 x 1")},
        {INPUT("x", 1, 2, 3, 1) FLATTEN(""), GIVES("1 x 6")},
        {INPUT("x", 2, 3, 1) FLATTEN("axis: 0 end_axis: -2"), GIVES("6 x 1")},
        {INPUT("x", 2, 3) FLATTEN("axis: 1 end_axis: 0"), GIVES("2 x 1 x 3")},
    };
    assert_cases(cases);
}

static void copies_share_gradients(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2) UNARY("Split", "top: 'z' top: 'w'") NAMED("s", "Silence", "bottom: 'w'"),
         .given = {{"x", VALUES(1, 2)}, {"y:diff", VALUES(3, 4)}, {"z:diff", VALUES(5, 6)}},
         .expected = {{"z", VALUES(1, 2)}, {"x:diff", VALUES(8, 10)}}},
        {NAMED("p", "Parameter", "top: 'y' parameter_param { shape { dim: [2, 3] } }"),
         .given = {{"p:0", SIX}}, .expected = {{"y", SIX, .shape = "2 x 3"}}},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 2, 3) RESHAPE("4, 2", ""), .mentions = {"\"it\"", "2 x 3", "4 x 2"}},
        {INPUT("x", 2, 3) RESHAPE("4, -1", ""), .mentions = {"2 x 3", "4 x -1"}},
        {INPUT("x", 2, 3) RESHAPE("-1, -1", ""), .mentions = {"only one may be -1"}},
        {INPUT("x", 2, 3) RESHAPE("-2, -3", ""), .mentions = {"dim is -2"}},
        {INPUT("x", 2, 3) RESHAPE("0, 0, 0", ""), .mentions = {"copies axis 2"}},
        {INPUT("x", 2, 3) RESHAPE("6", "axis: 3"), .mentions = {"axis is 3"}},
        {INPUT("x", 2, 3) RESHAPE("3", "axis: 1 num_axes: 2"), .mentions = {"num_axes is 2"}},
        {INPUT("x", 2, 3) RESHAPE("1, 1, 1, 1, 1, 1, 1", "num_axes: 0"), .mentions = {"9 axes"}},
        {INPUT("x", 2, 3) RESHAPE("4611686018427387904, 4, -1", ""), .mentions = {"cannot take"}},
        {INPUT("x", 2, 3, 4) FLATTEN("axis: 2 end_axis: 0"), .mentions = {"end_axis"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_change),
        cmocka_unit_test(copies_share_gradients),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
