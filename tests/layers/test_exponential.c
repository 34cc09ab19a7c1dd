/* The vectorisable exponentials, against libm in double precision. */
#include "layers/exponential.h"
#include "support/testing.h"

#include <float.h>

static void check(const char *name, float x, float got, double want)
{
    if (!(fabs(got - want) <= 3 * FLT_EPSILON * fabs(want) + 2 * FLT_MIN))
        fail_now("%s(%.9g) is %.9g, wanted %.9g", name, x, got, want);
}

static void close_over_every_magnitude(void **state)
{
    (void)state;
    for (uint32_t bits = 0; bits < 0x7f800000; bits += 9973)
        for (int sign = -1; sign <= 1; sign += 2) {
            float x;
            memcpy(&x, &bits, sizeof x);
            x *= (float)sign;
            double wide = x;
            if (x <= 88)
                check("expm1", x, cdo_expm1(x), expm1(wide));
            check("sigmoid", x, cdo_sigmoid(x), 1 / (1 + exp(-wide)));
            check("tanh", x, cdo_tanh(x), tanh(wide));
            check("softplus", x, cdo_softplus(x), fmax(wide, 0) + log1p(exp(-fabs(wide))));
        }
}

static void infinities_saturate_and_nan_stays(void **state)
{
    (void)state;
    assert_true(cdo_sigmoid(-INFINITY) == 0 && cdo_sigmoid(INFINITY) == 1);
    assert_true(cdo_tanh(-INFINITY) == -1 && cdo_tanh(INFINITY) == 1);
    assert_true(cdo_softplus(-INFINITY) == 0 && cdo_softplus(INFINITY) == INFINITY);
    assert_true(cdo_expm1(-INFINITY) == -1);
    assert_true(isnan(cdo_sigmoid(NAN)) && isnan(cdo_tanh(NAN)));
    assert_true(isnan(cdo_softplus(NAN)) && isnan(cdo_expm1(NAN)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(close_over_every_magnitude),
        cmocka_unit_test(infinities_saturate_and_nan_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
