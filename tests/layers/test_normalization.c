/* LRN, MVN, BatchNorm and SegNet's BN. */
#include "support/checker.h"

#define LRN(options) UNARY("LRN", "lrn_param { " options " }")
#define MVN(options) UNARY("MVN", "mvn_param { " options " }")
#define BATCH_NORM(options) UNARY("BatchNorm", "batch_norm_param { " options " }")
#define BN(options) UNARY("BN", "bn_param { " options " }")
#define IMAGE INPUT("x", 2, 7, 3, 5)

static void lrn(void **state)
{
    (void)state;
    const net_case cases[] = {
        {IMAGE LRN("")},
        {IMAGE LRN("local_size: 3 alpha: 2 beta: 0.4 k: 2")},
        {INPUT("x", 2, 2, 3, 2) LRN("local_size: 7")},
        {IMAGE LRN("norm_region: WITHIN_CHANNEL local_size: 3 alpha: 3")},
        {INPUT("x", 1, 2, 3, 2)
             LRN("norm_region: WITHIN_CHANNEL local_size: 9 alpha: 30 beta: 0.5")},
        {INPUT("x", 1, 3, 1, 1) LRN("local_size: 3 alpha: 3 beta: 1 k: 2"),
         .given = {{"x", VALUES(1, 2, 3)}},
         .expected = {{"y", VALUES(1 / 7.0f, 2 / 16.0f, 3 / 15.0f)}}},
        {INPUT("x", 1, 1, 1, 3)
             LRN("norm_region: WITHIN_CHANNEL local_size: 3 alpha: 9 beta: 1 k: 2"),
         .given = {{"x", VALUES(1, 2, 3)}},
         .expected = {{"y", VALUES(1 / 6.0f, 2 / 15.0f, 3 / 14.0f)}}},
    };
    assert_cases(cases);
}

static void mvn(void **state)
{
    (void)state;
    const net_case cases[] = {
        {IMAGE MVN("")},
        {IMAGE MVN("across_channels: true")},
        {IMAGE MVN("normalize_variance: false")},
        {INPUT("x", 1, 2) MVN("across_channels: true eps: 1"), .given = {{"x", VALUES(1, 7)}},
         .no_slopes = true, .expected = {{"y", VALUES(-0.75f, 0.75f), .shape = "1 x 2 x 1 x 1"}}},
    };
    assert_cases(cases);
}

static void batch_norm(void **state)
{
    (void)state;
#define PAIR(mean, variance, weight)                                                               \
    .given = {                                                                                     \
        {"x", VALUES(1, 5)},                                                                       \
        {"it:0", VALUES(mean)},                                                                    \
        {"it:1", VALUES(variance)},                                                                \
        {"it:2", VALUES(weight)}                                                                   \
    }
    const net_case cases[] = {
        {IMAGE BATCH_NORM("")},
        {INPUT("x", 9, 19) BATCH_NORM("eps: 0.1")},
        {INPUT("x", 9) BATCH_NORM("")},
        {IMAGE BATCH_NORM(""), .phase = CDO_TEST},
        {IMAGE BATCH_NORM("use_global_stats: true")},
        {IMAGE BATCH_NORM("")
             NAMED("scale", "Scale", "bottom: 'y' top: 'y' scale_param { bias_term: true }")
                 NAMED("relu", "ReLU", "bottom: 'y' top: 'y'"),
         .kinks = true},
        {INPUT("x", 2, 1) BATCH_NORM("eps: 5 moving_average_fraction: 0.5"), PAIR(2, 4, 6),
         .expected = {{"y", VALUES(-2 / 3.0f, 2 / 3.0f)},
                      {"it:0", VALUES(4)},
                      {"it:1", VALUES(10)},
                      {"it:2", VALUES(4)}}},
        {INPUT("x", 2, 1) BATCH_NORM("eps: 1"), .phase = CDO_TEST, PAIR(2, 6, 2),
         .expected = {{"y", VALUES(0, 2)}, {"it:2", VALUES(2)}}},
        {INPUT("x", 2, 1) BATCH_NORM("eps: 4"), .phase = CDO_TEST, PAIR(2, 6, 0), /* untrained */
         .expected = {{"y", VALUES(0.5f, 2.5f)}}},
        /* A mean far above the spread. */
        {INPUT("x", 2, 1) BATCH_NORM("eps: 0"), .given = {{"x", VALUES(30000, 30002)}},
         .forward_only = true, .expected = {{"y", VALUES(-1, 1)}}},
    };
    assert_cases(cases);
}

static void segnet_bn(void **state)
{
    (void)state;
#define SCALED .given = { {"x", VALUES(1, 5)}, {"it:0", VALUES(3)}, {"it:1", VALUES(10)} }
    const net_case cases[] = {
        {IMAGE BN(""), .dialect = CDO_SEGNET, .expected = {{"it:0", .shape = "1 x 7 x 1 x 1"}}},
        {IMAGE BN("bn_mode: INFERENCE")},
        {INPUT("x", 2, 1, 1, 1) UNARY("BN", "top: 'mean' top: 'variance'"), .dialect = CDO_SEGNET,
         .phase = CDO_TEST, SCALED, .forward_only = true,
         .expected = {{"y", VALUES(7, 13)}, {"mean", VALUES(3)}, {"variance", VALUES(4)}}},
        {INPUT("x", 2, 1, 1, 1) BN("bn_mode: INFERENCE"), SCALED,
         .expected = {{"y", VALUES(13, 25)}}},
    };
    assert_cases(cases);
}

static void on_threads(void **state)
{
    (void)state;
#define LARGE INPUT("x", 2, 19, 31, 33)
    const net_case cases[] = {
        {LARGE LRN("")},
        {LARGE LRN("norm_region: WITHIN_CHANNEL local_size: 3")},
        {LARGE MVN("")},
        {LARGE BN("bn_mode: LEARN")},
    };
    assert_backends_agree(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {IMAGE LRN("local_size: 4"), {"\"it\"", "local_size is 4", "odd"}},
        {IMAGE LRN("local_size: 0"), {"local_size is 0"}},
        {INPUT("x", 2, 3) LRN(""), {"2 x 3", "needs 4"}},
        {INPUT("x", 1, 1, 1, 1, 2) MVN(""), {"at most 4"}},
        {IMAGE BATCH_NORM("eps: -1"), {"eps is -1"}},
        {IMAGE BATCH_NORM("moving_average_fraction: 2"), {"moving_average_fraction is 2"}},
        {IMAGE UNARY("BN", "top: 'mean' bn_param { bn_mode: INFERENCE }"),
         {"INFERENCE", "\"mean\""}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lrn),       cmocka_unit_test(mvn),        cmocka_unit_test(batch_norm),
        cmocka_unit_test(segnet_bn), cmocka_unit_test(on_threads), cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
