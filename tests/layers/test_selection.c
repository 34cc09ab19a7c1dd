/* The layers that pick samples: BatchReindex and Filter. */
#include "support/checker.h"

#include <math.h>

#define REINDEX BINARY("BatchReindex", "i", "")
#define FILTER BINARY("Filter", "keep", "")
#define SIX                                                                                        \
    {                                                                                              \
        "x", VALUES(1, 2, 3, 4, 5, 6)                                                              \
    }
#define SUM_OF_SQUARES                                                                             \
    NAMED("r", "Reshape", "bottom: 'y' top: 'r' reshape_param { shape { dim: [0, -1, 1] } }")      \
    NAMED("sum", "Reduction", "bottom: 'r' top: 'sum' reduction_param { operation: SUMSQ }")

static void reindex_picks_samples(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 3, 2) INPUT("i", 4) REINDEX, .given = {SIX, {"i", VALUES(2, 0, 2, 0)}},
         .expected = {{"y", VALUES(5, 6, 1, 2, 5, 6, 1, 2), .shape = "4 x 2"}}},
    };
    assert_cases(cases);
}

static void filter_keeps_samples(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 3, 2) INPUT("keep", 3, 1) FILTER, .forward_only = true,
         .given = {SIX, {"keep", VALUES(-1, 0, 0.5)}},
         .expected = {{"y", VALUES(1, 2, 5, 6), .shape = "2 x 2"}}},
        {INPUT("x", 3, 2) INPUT("keep", 3) FILTER SUM_OF_SQUARES,
         .given = {SIX, {"keep", VALUES(0, 1, 0)}, {"sum:diff", VALUES(1)}},
         .expected = {{"sum", VALUES(25)}, {"x:diff", VALUES(0, 0, 6, 8, 0, 0)}}},
        {INPUT("x", 3, 2) INPUT("keep", 3) FILTER SUM_OF_SQUARES,
         .given = {SIX, {"keep", VALUES(0, 0, 0)}},
         .expected = {{"sum", VALUES(0)}, {"x:diff", VALUES(0, 0, 0, 0, 0, 0)}}},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 3, 2) INPUT("i", 2) REINDEX, .given = {{"i", VALUES(0, 3)}},
         .mentions = {"\"it\"", "holds 3 at position 1", "0 to 2"}},
        {INPUT("x", 3, 2) INPUT("i", 1) REINDEX, .given = {{"i", VALUES(NAN)}},
         .mentions = {"nan"}},
        {INPUT("x", 3, 2) INPUT("i", 1) REINDEX, .given = {{"i", VALUES(-1)}}, .mentions = {"-1"}},
        {INPUT("x", 3, 2) INPUT("i", 2, 1) REINDEX, .mentions = {"2 x 1"}},
        {INPUT("x", 3, 2) INPUT("keep", 2) FILTER, .mentions = {"3 x 2", "axis 0"}},
        {INPUT("x", 3, 2) INPUT("keep", 3, 2) FILTER, .mentions = {"one value for each sample"}},
        {INPUT("x", 3) INPUT("keep", 3) BINARY("Filter", "keep", "top: 'z'"),
         .mentions = {"2 bottoms and 2 tops"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reindex_picks_samples),
        cmocka_unit_test(filter_keeps_samples),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
