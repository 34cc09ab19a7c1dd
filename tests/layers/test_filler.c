/* The fillers: their distributions, and that threads do not change them. */
#include "support/checker.h"

#include <math.h>
#include <string.h>

#define FILLED(filler)                                                                             \
    INPUT("x", 1, 500)                                                                             \
    UNARY("InnerProduct", "inner_product_param { num_output: 301 weight_filler { " filler " } }")

enum { OUTPUTS = 301, INPUTS = 500, COUNT = OUTPUTS * INPUTS };

static float values[COUNT];

/* Into `values`. */
static void fill(const char *net)
{
    for (int threads = 1; threads <= 3; threads += 2) {
        net_case spec = {net, .use_fillers = true, .forward_only = true};
        fixture f;
        cdo_error err;
        assert_ok(fixture_open(&f, &spec, "reference", threads, &err));
        if (threads > 1)
            assert_close("on threads", fixture_values(&f, "it:0"), values, COUNT, 0);
        memcpy(values, fixture_values(&f, "it:0"), sizeof values);
        fixture_close(&f);
    }
}

static void assert_near(double got, double want, double within)
{
    if (!(fabs(got - want) <= within))
        fail_now("%g is not within %g of %g", got, within, want);
}

static double share_below(double limit)
{
    int below = 0;
    for (int i = 0; i < COUNT; i++)
        below += values[i] < limit;
    return (double)below / COUNT;
}

/* Within five deviations of the share that should lie below each point. */
static void assert_share(double limit, double want)
{
    assert_near(share_below(limit), want, 5 * sqrt(want * (1 - want) / COUNT));
}

static void assert_uniform(const char *net, double low, double high)
{
    fill(net);
    assert_share(low - 1e-6, 0);
    assert_share(high + 1e-6, 1);
    for (int tenth = 1; tenth < 10; tenth++)
        assert_share(low + (high - low) * tenth / 10, tenth / 10.0);
}

static void assert_normal(const char *net, double mean, double deviation)
{
    fill(net);
    for (int half = -7; half <= 7; half++)
        assert_share(mean + deviation * half / 2, erfc(-half / 2.0 / sqrt(2)) / 2);
}

static void distributions(void **state)
{
    (void)state;
    assert_uniform(FILLED("type: 'uniform' min: -2 max: 5"), -2, 5);
    assert_uniform(FILLED("type: 'xavier'"), -sqrt(3.0 / INPUTS), sqrt(3.0 / INPUTS));
    assert_uniform(FILLED("type: 'xavier' variance_norm: FAN_OUT"), -sqrt(3.0 / OUTPUTS),
                   sqrt(3.0 / OUTPUTS));
    assert_normal(FILLED("type: 'gaussian' mean: 3 std: 0.5"), 3, 0.5);
    assert_normal(FILLED("type: 'msra' variance_norm: AVERAGE"), 0, sqrt(4.0 / (INPUTS + OUTPUTS)));
    fill(FILLED("type: 'gaussian' mean: 100 sparse: 30"));
    assert_share(1, 1 - 30.0 / OUTPUTS);
}

/* Normal values are made in pairs, which lie apart by a power of two. */
static void normal_values_are_uncorrelated(void **state)
{
    (void)state;
    fill(FILLED("type: 'gaussian'"));
    for (int lag = 1; lag <= 65536; lag *= 2) {
        double plain = 0, squared = 0, count = COUNT - lag;
        for (int i = lag; i < COUNT; i++) {
            plain += values[i] * values[i - lag];
            squared += (values[i] * values[i] - 1) * (values[i - lag] * values[i - lag] - 1) / 2;
        }
        assert_near(plain / count, 0, 5 / sqrt(count));
        assert_near(squared / count, 0, 5 / sqrt(count));
    }
}

static void unitball_rows_sum_to_one(void **state)
{
    (void)state;
    fill(FILLED("type: 'positive_unitball'"));
    assert_share(0, 0);
    for (int row = 0; row < OUTPUTS; row++) {
        double sum = 0;
        for (int i = 0; i < INPUTS; i++)
            sum += values[row * INPUTS + i];
        assert_near(sum, 1, 1e-6);
    }
}

static void fixed_values(void **state)
{
    (void)state;
#define KERNEL(size, filler)                                                                       \
    INPUT("x", 1, 1, 1, 1)                                                                         \
    UNARY("Deconvolution", "convolution_param { num_output: 1 kernel_size: " size                  \
                           " weight_filler { " filler " } }"),                                     \
        .use_fillers = true, .forward_only = true
    const net_case cases[] = {
        {KERNEL("2", "value: 7"), .expected = {{"it:0", VALUES(7, 7, 7, 7)}}},
        {KERNEL("2", "type: 'bilinear'"),
         .expected = {{"it:0", VALUES(0.25f, 0.25f, 0.25f, 0.25f)}}},
        {KERNEL("3", "type: 'bilinear'"),
         .expected = {{"it:0", VALUES(0.25f, 0.5f, 0.25f, 0.5f, 1, 0.5f, 0.25f, 0.5f, 0.25f)}}},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {FILLED("type: 'Gaussian'"),
         {"net.prototxt:2", "\"Gaussian\"", "did you mean \"gaussian\""}},
        {FILLED("type: 'gaussian' std: -1"), {"std is -1"}},
        {FILLED("type: 'gaussian' sparse: 302"), {"sparse is 302", "0 to 301"}},
        {FILLED("type: 'xavier' sparse: 3"), {"sparse is 3", "xavier"}},
        {FILLED("type: 'uniform' min: 2"), {"min is 2", "max, 1"}},
        {FILLED("value: inf"), {"value is inf"}},
        {FILLED("type: 'bilinear'"), {"301 x 500", "square"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distributions),
        cmocka_unit_test(normal_values_are_uncorrelated),
        cmocka_unit_test(unitball_rows_sum_to_one),
        cmocka_unit_test(fixed_values),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
