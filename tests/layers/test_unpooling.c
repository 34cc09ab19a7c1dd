/* SegNet's Upsample. */
#include "support/checker.h"

#include <math.h>

#define POOLED(...)                                                                                \
    INPUT("image", __VA_ARGS__)                                                                    \
    NAMED("pool", "Pooling",                                                                       \
          "bottom: 'image' top: 'x' top: 'mask' pooling_param { kernel_size: 2 stride: 2 }")
#define UNPOOL(options) BINARY("Upsample", "mask", "upsample_param { " options " }")
#define GIVEN_MASK INPUT("x", 1, 1, 1, 2) INPUT("mask", 1, 1, 1, 2)

static void cases_pass(void **state)
{
    (void)state;
    const net_case cases[] = {
        {POOLED(2, 3, 6, 8) UNPOOL(""), .kinks = true},
        {POOLED(2, 19, 5, 4) UNPOOL("scale: 2 pad_out_h: true"), .kinks = true},
        {POOLED(1, 2, 5, 7) UNPOOL("upsample_h: 5 upsample_w: 7"), .kinks = true},
        {GIVEN_MASK UNPOOL("scale_h: 2 scale_w: 3"),
         .given = {{"x", VALUES(1, 2)}, {"mask", VALUES(7, 3)}},
         .expected = {{"y", VALUES(0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 0), .shape = "1 x 1 x 2 x 6"}}},
        /* The last write stays, and both writers get its gradient. */
        {GIVEN_MASK UNPOOL("upsample_h: 1 upsample_w: 3"),
         .given = {{"x", VALUES(1, 2)}, {"mask", VALUES(1, 1)}, {"y:diff", VALUES(4, 5, 6)}},
         .no_slopes = true, .expected = {{"y", VALUES(0, 2, 0)}, {"x:diff", VALUES(5, 5)}}},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {POOLED(1, 1, 13, 12) UNPOOL(""),
         {"\"it\"", "14 x 12", "\"pool\"", "13 x 12", "upsample_h: 13 upsample_w: 12"}},
        {POOLED(1, 1, 8, 8) UNPOOL("upsample_h: 45 upsample_w: 60"), {"45 x 60", "8 x 8"}},
        {INPUT("x", 1, 1, 2, 2) INPUT("mask", 1, 2, 2, 2) UNPOOL(""),
         {"1 x 1 x 2 x 2", "1 x 2 x 2 x 2"}},
        {GIVEN_MASK UNPOOL("scale: 1"), {"scale is 1"}},
        {GIVEN_MASK UNPOOL("scale: 3 pad_out_w: true"), {"pad_out_w", "scale is 3"}},
        {GIVEN_MASK UNPOOL("scale: 2 scale_h: 2 scale_w: 2"), {"keep one form"}},
        {GIVEN_MASK UNPOOL(""), {"\"mask\" holds 8"}, .given = {{"mask", VALUES(0, 8)}}},
        {GIVEN_MASK UNPOOL(""), {"\"mask\" holds -1"}, .given = {{"mask", VALUES(-1, 0)}}},
        {GIVEN_MASK UNPOOL(""), {"nan"}, .given = {{"mask", VALUES(NAN, 0)}}},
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
