/* The element-wise layers. */
#include "support/checker.h"

#include <math.h>

#define RAGGED INPUT("x", 2, 3, 5, 7)

static void gradients(void **state)
{
    (void)state;
    const net_case cases[] = {
        {RAGGED UNARY("ReLU", ""), .kinks = true},
        {RAGGED UNARY("ReLU", "relu_param { negative_slope: 0.1 }"), .kinks = true},
        {RAGGED UNARY("ReLU", "relu_param { negative_slope: -0.5 }"), .kinks = true},
        {RAGGED UNARY("ReLU6", ""), .given = {{"x", .low = -4, .high = 10}}, .kinks = true},
        {RAGGED UNARY("ReLU6", "relu6_param { negative_slope: 0.2 }"), .kinks = true},
        {RAGGED UNARY("Sigmoid", ""), .given = {{"x", .low = -4, .high = 4}}},
        {RAGGED UNARY("TanH", "")},
        {RAGGED UNARY("AbsVal", ""), .kinks = true},
        {RAGGED UNARY("BNLL", ""), .given = {{"x", .low = -4, .high = 4}}},
        {RAGGED UNARY("Clip", "clip_param { min: -0.3 max: 0.6 }"), .kinks = true},
        {RAGGED UNARY("ELU", "elu_param { alpha: 0.5 }"), .kinks = true},
        {RAGGED UNARY("ELU", "elu_param { alpha: -0.5 }"), .kinks = true},
        {RAGGED UNARY("ELU", "elu_param { alpha: 1.67 lambda: 1.05 }"), .kinks = true},
        {RAGGED UNARY("Exp", "exp_param { base: 2 scale: -1.5 shift: 0.5 }")},
        {RAGGED UNARY("Log", "log_param { base: 10 scale: 0.5 shift: 1 }")},
        {RAGGED UNARY("Power", "power_param { scale: -2 shift: 1 }")},
        {RAGGED UNARY("Power", "power_param { power: 2 scale: 3 shift: 1 }")},
        {RAGGED UNARY("Power", "power_param { power: -0.75 scale: 0.5 shift: 2 }")},
        {RAGGED UNARY("Swish", "swish_param { beta: 1.5 }")},
        {INPUT("x", 5) UNARY("TanH", "") NAMED("again", "Sigmoid", "bottom: 'y' top: 'y'")},
    };
    assert_cases(cases);
}

#define FOUR(type, options) INPUT("x", 4) UNARY(type, options)
#define AT(...)                                                                                    \
    .given = {{"x", VALUES(__VA_ARGS__)}, {"y:diff", VALUES(1, 1, 1, 1)}}, .no_slopes = true

static void values_and_slopes_at_the_corners(void **state)
{
    (void)state;
    const net_case cases[] = {
        {FOUR("ReLU", ""), AT(-INFINITY, -1, 0, 2),
         .expected = {{"y", VALUES(0, 0, 0, 2)}, {"x:diff", VALUES(0, 0, 0, 1)}}},
        {FOUR("ReLU", "relu_param { negative_slope: 0.5 }"), AT(-4, -1, 0, 2),
         .expected = {{"y", VALUES(-2, -0.5f, 0, 2)}, {"x:diff", VALUES(0.5f, 0.5f, 0.5f, 1)}}},
        {FOUR("ReLU6", ""), AT(0, 3, 6, 7),
         .expected = {{"y", VALUES(0, 3, 6, 6)}, {"x:diff", VALUES(0, 1, 0, 0)}}},
        {FOUR("Clip", "clip_param { min: 0 max: 6 }"), AT(-1, 0, 6, 7),
         .expected = {{"y", VALUES(0, 0, 6, 6)}, {"x:diff", VALUES(0, 1, 1, 0)}}},
        {FOUR("AbsVal", ""), AT(-2, 0, 1, 3),
         .expected = {{"y", VALUES(2, 0, 1, 3)}, {"x:diff", VALUES(-1, 0, 1, 1)}}},
        {FOUR("Sigmoid", ""), AT(-1e4f, 0, 1, 1e4f),
         .expected = {{"y", VALUES(0, 0.5f, 0.7310586f, 1)}}},
        {FOUR("TanH", ""), AT(-1e4f, 0, 1, 1e4f),
         .expected = {{"y", VALUES(-1, 0, 0.7615942f, 1)}}},
        {FOUR("BNLL", ""), AT(-200, 0, 1, 200),
         .expected = {{"y", VALUES(0, 0.6931472f, 1.3132617f, 200)},
                      {"x:diff", VALUES(0, 0.5f, 0.7310586f, 1)}}},
        {FOUR("ELU", "elu_param { alpha: 2 lambda: 3 }"), AT(-200, -1, 0, 2),
         .expected = {{"y", VALUES(-6, -3.7927234f, 0, 6)}}},
        {FOUR("Swish", ""), AT(-200, 0, 1, 200),
         .expected = {{"y", VALUES(0, 0, 0.7310586f, 200)},
                      {"x:diff", VALUES(0, 0.5f, 0.9276705f, 1)}}},
        {FOUR("Exp", "exp_param { base: 2 scale: 2 shift: 1 }"), AT(-1, 0, 1, 2),
         .expected = {{"y", VALUES(0.5f, 2, 8, 32)}}},
        {FOUR("Log", "log_param { base: 2 scale: 2 shift: 2 }"), AT(-0.5f, 0, 1, 3),
         .expected = {{"y", VALUES(0, 1, 2, 3)}}},
        {FOUR("Power", "power_param { power: 3 }"), AT(-2, 0, 1, 2),
         .expected = {{"y", VALUES(-8, 0, 1, 8)}, {"x:diff", VALUES(12, 0, 3, 12)}}},
        {FOUR("Power", "power_param { power: 2 scale: 0 shift: 3 }"), AT(-INFINITY, 0, 1, 2),
         .expected = {{"y", VALUES(9, 9, 9, 9)}, {"x:diff", VALUES(0, 0, 0, 0)}}},
        {FOUR("Threshold", "threshold_param { threshold: 1 }"), AT(-1, 0, 1, 2),
         .expected = {{"y", VALUES(0, 0, 0, 1)}}, .forward_only = true},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {FOUR("ReLU", "relu_param { negative_slope: nan }"), {"net.prototxt:2", "negative_slope"}},
        {FOUR("ReLU6", "relu6_param { negative_slope: -1 }"), {"negative_slope is -1"}},
        {FOUR("Clip", "clip_param { min: 2 max: 1 }"), {"\"it\"", "min is 2", "max, 1"}},
        {FOUR("Clip", ""), {"both min and max"}},
        {FOUR("Exp", "exp_param { base: 0 }"), {"base is 0"}},
        {FOUR("Log", "log_param { base: 1 }"), {"base is 1"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients),
        cmocka_unit_test(values_and_slopes_at_the_corners),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
