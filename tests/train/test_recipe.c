/* Rate policies, and the refusal of solver files that cannot mean what they say. */
#include "support/testing.h"
#include "train/recipe.h"

#include <math.h>
#include <string.h>

static cdo_error err;

/* Reads `text` and gives the rate after running through iterations 0 to `iter`. */
static cdo_status rate_at(const char *text, int64_t iter, double *rate)
{
    cdo_document *document;
    assert_ok(cdo_document_parse_solver("s.prototxt", text, (int64_t)strlen(text),
                                        &(cdo_load_options){0}, &document, &err));
    cdo_recipe recipe;
    cdo_status status = cdo_recipe_read(cdo_document_root(document), &recipe, &err);
    for (int64_t i = 0, step = 0; status == CDO_OK && i <= iter; i++)
        *rate = cdo_recipe_rule(&recipe, i, cdo_recipe_rate(&recipe, i, &step, NULL)).rate;
    cdo_document_destroy(document);
    return status;
}

static void policies_give_their_rates(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t iter;
        double rate;
    } cases[] = {
        {"base_lr: 2 lr_policy: 'fixed'", 9, 2},
        {"base_lr: 2 lr_policy: 'step' gamma: 0.5 stepsize: 3", 5, 1},
        {"base_lr: 2 lr_policy: 'step' gamma: 0.5 stepsize: 3", 6, 0.5},
        {"base_lr: 2 lr_policy: 'exp' gamma: 0.5", 3, 0.25},
        {"base_lr: 2 lr_policy: 'inv' gamma: 0.5 power: 2", 6, 0.125},
        {"base_lr: 2 lr_policy: 'multistep' gamma: 0.5 stepvalue: [2, 5]", 4, 1},
        {"base_lr: 2 lr_policy: 'multistep' gamma: 0.5 stepvalue: [2, 5]", 9, 0.5},
        {"base_lr: 2 lr_policy: 'multistep' gamma: 0.5 stepvalue: [2, 2]", 2, 1},
        {"base_lr: 2 lr_policy: 'poly' power: 2 max_iter: 8", 4, 0.5},
        {"base_lr: 2 lr_policy: 'poly' power: 0.5 max_iter: 8", 10, 0},
        {"base_lr: 2 lr_policy: 'sigmoid' gamma: 1 stepsize: 4", 4, 1},
        {"base_lr: 2 lr_policy: 'sigmoid' gamma: 1 stepsize: 4", 5, 2 / (1 + 1 / M_E)},
        /* sqrt(1 - 0.6^2) / (1 - 0.5^2) */
        {"base_lr: 3 lr_policy: 'fixed' solver_type: ADAM momentum: 0.5 momentum2: 0.6", 1, 3.2},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        double rate = NAN;
        assert_ok(rate_at(cases[i].text, cases[i].iter, &rate));
        if (!(fabs(rate - cases[i].rate) < 1e-6))
            fail_now("%s gives %g, not %g", cases[i].text, rate, cases[i].rate);
    }
}

#define FIXED "base_lr: 1 lr_policy: 'fixed'\n"

static void faults_are_refused_by_field(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"base_lr: 1", "s.prototxt", "lr_policy is missing"},
        {"lr_policy: 'fixed'", "s.prototxt", "base_lr is missing"},
        {"base_lr: 1\nlr_policy: 'multi_step'", "s.prototxt:2", "did you mean \"multistep\""},
        {"base_lr: 1 gamma: 0.1\nlr_policy: 'step'", "s.prototxt:2", "needs stepsize"},
        {"base_lr: 1 stepsize: 5 lr_policy: 'step'", "s.prototxt:1", "needs gamma"},
        {"base_lr: 1 gamma: 0.1 stepsize: 5 lr_policy: 'multistep'", "s.prototxt:1", "stepvalue"},
        {"base_lr: 1 gamma: 0.1 lr_policy: 'step'\nstepsize: 0", "s.prototxt:2", "stepsize is 0"},
        {"base_lr: 1 lr_policy: 'exp'\ngamma: -1", "s.prototxt:2", "gamma is -1"},
        {FIXED "type: 'adam'", "s.prototxt:2", "did you mean \"Adam\""},
        {FIXED "regularization_type: 'L3'", "s.prototxt:2", "\"L1\""},
        {FIXED "momentum: 0.9 type: 'AdaGrad'", "s.prototxt:2", "momentum is 0.9"},
        {FIXED "momentum: 1 type: 'Adam'", "s.prototxt:2", "below 1"},
        {FIXED "rms_decay: 1.5 type: 'RMSProp'", "s.prototxt:2", "rms_decay is 1.5"},
        {FIXED "iter_size: 0", "s.prototxt:2", "at least 1"},
        {FIXED "average_loss: 2000000000", "s.prototxt:2", "at most 1000000"},
        {FIXED "display: -1", "s.prototxt:2", "display is -1"},
        {FIXED "larc: true", "s.prototxt:2", "larc"},
    };
    double rate;
    for (int i = 0; i < CDO_COUNT_OF(cases); i++)
        assert_refused(rate_at(cases[i][0], 0, &rate), cases[i][1], cases[i][2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(policies_give_their_rates),
                                       cmocka_unit_test(faults_are_refused_by_field)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
