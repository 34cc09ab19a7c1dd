/* Pooling and SPP. */
#include "support/checker.h"

#define POOL(options) UNARY("Pooling", "pooling_param { " options " }")
#define MASKED(options) UNARY("Pooling", "top: 'mask' pooling_param { " options " }")
#define SPP(options) UNARY("SPP", "spp_param { " options " }")
#define IMAGE INPUT("x", 2, 3, 7, 8)
#define POSITIVE .given = {{"x", .low = 0.5f, .high = 2}}

static void gradients_and_shapes(void **state)
{
    (void)state;
    const net_case cases[] = {
        {IMAGE POOL("kernel_size: 2 stride: 2"), .kinks = true,
         .expected = {{"y", .shape = "2 x 3 x 4 x 4"}}},
        {IMAGE POOL("kernel_size: 2 stride: 2 round_mode: FLOOR"), .kinks = true,
         .expected = {{"y", .shape = "2 x 3 x 3 x 4"}}},
        {IMAGE POOL("pool: AVE kernel_size: 2 stride: 2 ceil_mode: false"),
         .expected = {{"y", .shape = "2 x 3 x 3 x 4"}}},
        {IMAGE MASKED("kernel_size: 3 stride: 2 pad: 1"), .kinks = true},
        {IMAGE POOL("kernel_size: 2 stride: 2 pad: 1"), .kinks = true, /* drops a last window */
         .expected = {{"y", .shape = "2 x 3 x 4 x 5"}}},
        {IMAGE POOL("pool: AVE kernel_size: 3 stride: 2 pad: 1")},
        {IMAGE POOL("pool: AVE kernel_h: 2 kernel_w: 5 stride_h: 1 stride_w: 2 pad_h: 0 pad_w: 2")},
        {IMAGE POOL("pool: AVE kernel_size: 9 stride: 3"),
         .expected = {{"y", .shape = "2 x 3 x 1 x 1"}}},
        {IMAGE POOL("pool: AVE global_pooling: true")},
        {IMAGE POOL("global_pooling: true"), .kinks = true},
        {IMAGE POOL("pool: STOCHASTIC kernel_size: 3 stride: 2"), POSITIVE, .kinks = true},
        {IMAGE POOL("pool: STOCHASTIC kernel_size: 3 stride: 2"), POSITIVE, .phase = CDO_TEST},
        {IMAGE SPP("pyramid_height: 3"), .kinks = true, .expected = {{"y", .shape = "2 x 63"}}},
        {IMAGE SPP("pyramid_height: 2 pool: AVE")},
        {IMAGE SPP("pyramid_height: 1 pool: AVE"), .expected = {{"y", .shape = "2 x 3 x 1 x 1"}}},
    };
    assert_cases(cases);
    const net_case large[] = {{INPUT("x", 2, 19, 23, 25) MASKED("kernel_size: 3 stride: 2")}};
    assert_backends_agree(large);
}

static void values(void **state)
{
    (void)state;
#define ROW(...) .given = {{"x", VALUES(__VA_ARGS__)}}, .no_slopes = true
    const net_case cases[] = {
        {INPUT("x", 1, 1, 2, 3) MASKED("kernel_size: 2 stride: 2"), ROW(1, 5, -3, 5, 5, -2),
         .expected = {{"y", VALUES(5, -2)}, {"mask", VALUES(1, 5)}}},
        /* Padding counts in an average, and an overhang past it does not. */
        {INPUT("x", 1, 1, 1, 4) POOL("pool: AVE kernel_h: 1 kernel_w: 3 pad_w: 1 stride: 2"),
         ROW(3, 6, 9, 12), .expected = {{"y", VALUES(3, 9, 6)}}},
        /* The last window is empty. */
        {INPUT("x", 1, 1, 1, 3) MASKED("kernel_size: 1 stride: 3"), ROW(-4, 5, 6),
         .expected = {{"y", VALUES(-4, 0)}, {"mask", VALUES(0, -1)}}},
        {INPUT("x", 1, 1, 1, 3) POOL("pool: AVE kernel_size: 1 stride: 3"), ROW(-4, 5, 6),
         .expected = {{"y", VALUES(-4, 0)}}},
        {INPUT("x", 1, 1, 1, 4) POOL("pool: STOCHASTIC kernel_h: 1 kernel_w: 2 stride: 2"),
         ROW(1, 3, 0, 0), .phase = CDO_TEST, .expected = {{"y", VALUES(2.5f, 0)}}},
        {INPUT("x", 1, 2, 2, 2) SPP("pyramid_height: 2"), ROW(1, 2, 3, 4, 8, 7, 6, 5),
         .expected = {{"y", VALUES(4, 8, 1, 2, 3, 4, 8, 7, 6, 5)}}},
    };
    assert_cases(cases);
}

static void stochastic_draws_in_proportion(void **state)
{
    (void)state;
    enum { WINDOWS = 4000 };
    static float x[2 * WINDOWS];
    for (int i = 0; i < 2 * WINDOWS; i++)
        x[i] = i % 2 ? 3 : 1;
    net_case spec = {INPUT("x", 40, 100, 1, 2) POOL("pool: STOCHASTIC global_pooling: true"),
                     .given = {{"x", .data = x, .count = CDO_COUNT_OF(x)}}};
    fixture f;
    cdo_error err;
    assert_ok(fixture_run(&f, &spec, "reference", 1, &err));
    const float *y = fixture_values(&f, "y");
    int threes = 0;
    for (int i = 0; i < WINDOWS; i++)
        threes += y[i] == 3;
    assert_in_range(threes, 2860, 3140); /* five deviations */
    fixture_close(&f);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {IMAGE POOL(""), {"\"it\"", "kernel_size is not set"}},
        {IMAGE POOL("kernel_size: 0"), {"kernel_size is 0"}},
        {IMAGE POOL("kernel_size: 2 stride: 0"), {"stride is 0"}},
        {IMAGE POOL("kernel_size: 2 stride_h: 1"), {"stride_w is not set"}},
        {IMAGE POOL("kernel_size: 2 pad: 2"), {"pad is 2 x 2", "kernel"}},
        {IMAGE POOL("kernel_size: 9 stride: 2"), {"too small", "7 x 8", "9 x 9"}},
        {IMAGE POOL("kernel_size: 8 stride: 2 round_mode: FLOOR"), {"too small"}},
        {IMAGE POOL("global_pooling: true kernel_size: 2"), {"global_pooling", "kernel_size"}},
        {IMAGE MASKED("pool: AVE kernel_size: 2"), {"AVE", "\"mask\""}},
        {INPUT("x", 2, 3) POOL("kernel_size: 1"), {"2 x 3", "needs 4"}},
        {INPUT("x", 1, 1, 5000, 5000) MASKED("kernel_size: 2"), {"16777216 pixels"}},
        {IMAGE SPP(""), {"pyramid_height is not set"}},
        {IMAGE SPP("pyramid_height: 5"), {"2 x 3 x 7 x 8", "pyramid_height"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_and_shapes),
        cmocka_unit_test(values),
        cmocka_unit_test(stochastic_draws_in_proportion),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
