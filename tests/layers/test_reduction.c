/* Reduction, ArgMax, and the ranking beneath it. */
#include "layers/ranking.h"
#include "support/checker.h"

#define REDUCE(options) UNARY("Reduction", "reduction_param { " options " }")
#define ARGMAX(options) UNARY("ArgMax", "argmax_param { " options " }"), .forward_only = true
#define GIVEN .given = {{"x", VALUES(1, -2, 3, 4, 4, -6)}}

static void reduction_sums(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3) REDUCE(""), GIVEN, .expected = {{"y", VALUES(4), .shape = "a scalar"}}},
        {INPUT("x", 2, 3) REDUCE("operation: MEAN axis: 1 coeff: 6"), GIVEN,
         .expected = {{"y", VALUES(4, 4), .shape = "2"}}},
        {INPUT("x", 2, 1, 3) REDUCE("operation: ASUM axis: -1"), GIVEN,
         .expected = {{"y", VALUES(6, 14), .shape = "2 x 1"}}},
        {INPUT("x", 2, 3) REDUCE("operation: SUMSQ axis: 1 coeff: 0.5"), GIVEN,
         .expected = {{"y", VALUES(7, 34)}}},
    };
    assert_cases(cases);
}

static void argmax_prefers_the_higher_index(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3) ARGMAX(""), GIVEN,
         .expected = {{"y", VALUES(2, 1), .shape = "2 x 1 x 1"}}},
        {INPUT("x", 2, 3, 1, 1) ARGMAX("top_k: 2 out_max_val: true"), GIVEN,
         .expected = {{"y", VALUES(2, 0, 3, 1, 1, 0, 4, 4), .shape = "2 x 2 x 2 x 1"}}},
        {INPUT("x", 2, 3) ARGMAX("axis: 0"), GIVEN,
         .expected = {{"y", VALUES(1, 1, 0), .shape = "1 x 3"}}},
        {INPUT("x", 1, 3, 2) ARGMAX("axis: 1 top_k: 2 out_max_val: true"), GIVEN,
         .expected = {{"y", VALUES(4, 4, 3, -2), .shape = "1 x 2 x 2"}}},
    };
    assert_cases(cases);
}

static void threads_agree(void **state)
{
    (void)state;
    const net_case cases[] = {
        {.net = INPUT("x", 70, 1001) REDUCE("operation: SUMSQ axis: 1")},
        {INPUT("x", 2, 11, 61, 47) ARGMAX("axis: 1 top_k: 3")},
        {INPUT("x", 40, 701) ARGMAX("top_k: 100")},
    };
    assert_backends_agree(cases);
}

/* An item's place is the number of items that beat it. */
static void ranking_matches_counting(void **state)
{
    (void)state;
    enum { COUNT = 50 };
    for (int limit = 0; limit <= COUNT + 2; limit++) {
        float scores[COUNT];
        cdo_ranked items[COUNT + 2];
        cdo_ranking ranking = {.items = items, .limit = limit};
        for (int i = 0; i < COUNT; i++) {
            scores[i] = cdo_random_below((cdo_random){limit}, i, 20);
            cdo_ranking_offer(&ranking, scores[i], i);
        }
        cdo_ranking_sort(&ranking);
        assert_int_equal(ranking.count, cdo_min(limit, COUNT));
        for (int place = 0; place < ranking.count; place++) {
            int64_t index = items[place].index, better = 0;
            for (int i = 0; i < COUNT; i++)
                better += scores[i] > scores[index] || (scores[i] == scores[index] && i < index);
            assert_int_equal(better, place);
        }
    }
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 2, 3) REDUCE("axis: 2"), .mentions = {"\"it\"", "axis is 2"}},
        {INPUT("x", 2, 3) REDUCE("operation: TOPK"), .mentions = {"TOPK"}},
        {INPUT("x", 2, 3) UNARY("ArgMax", "argmax_param { top_k: 4 }"),
         .mentions = {"top_k is 4", "only 3"}},
        {INPUT("x", 2, 3) UNARY("ArgMax", "argmax_param { top_k: 0 }"), .mentions = {"top_k is 0"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reduction_sums), cmocka_unit_test(argmax_prefers_the_higher_index),
        cmocka_unit_test(threads_agree),  cmocka_unit_test(ranking_matches_counting),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
