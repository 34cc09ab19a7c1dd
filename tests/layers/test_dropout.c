/* Dropout. */
#include "support/checker.h"

#define DROPOUT(options) UNARY("Dropout", "dropout_param { " options " }")

static void cases_pass(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 19, 3, 5) DROPOUT("")},
        {INPUT("x", 3, 37) DROPOUT("dropout_ratio: 0.2")},
        {INPUT("x", 9) DROPOUT("scale_train: false")},
        {INPUT("x", 2) DROPOUT(""), .phase = CDO_TEST, .given = {{"x", VALUES(1, 2)}},
         .expected = {{"y", VALUES(1, 2)}}},
        {INPUT("x", 2) DROPOUT("dropout_ratio: 0.25 scale_train: false"), .phase = CDO_TEST,
         .given = {{"x", VALUES(4, 8)}}, .expected = {{"y", VALUES(3, 6)}}},
    };
    assert_cases(cases);
}

static void check_share_kept(const char *net, cdo_phase phase, float kept_value)
{
    enum { COUNT = 20000 };
    net_case spec = {net, .phase = phase, .given = {{"x", .low = 1, .high = 1}}};
    fixture f;
    cdo_error err;
    assert_ok(fixture_run(&f, &spec, "reference", 2, &err));
    const float *y = fixture_values(&f, "y");
    int kept = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_true(y[i] == 0 || y[i] == kept_value);
        kept += y[i] != 0;
    }
    assert_in_range(kept, 4700, 5300); /* five deviations */
    fixture_close(&f);
}

static void keeps_the_right_share(void **state)
{
    (void)state;
#define MOSTLY_DROPPED(options) INPUT("x", 4, 50, 100) DROPOUT("dropout_ratio: 0.75 " options)
    check_share_kept(MOSTLY_DROPPED(""), CDO_TRAIN, 4);
    check_share_kept(MOSTLY_DROPPED("sample_weights_test: true"), CDO_TEST, 4);
    check_share_kept(MOSTLY_DROPPED("scale_train: false"), CDO_TRAIN, 1);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 2) DROPOUT("dropout_ratio: 1"), {"\"it\"", "dropout_ratio is 1"}},
        {INPUT("x", 2) DROPOUT("dropout_ratio: -0.5"), {"dropout_ratio is -0.5"}},
        {INPUT("x", 2) DROPOUT("dropout_ratio: nan"), {"dropout_ratio is"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_pass),
        cmocka_unit_test(keeps_the_right_share),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
