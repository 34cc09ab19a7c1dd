/* The numbers of a solver file, checked: how to update, at what rate, and what to do when. */
#ifndef CDO_TRAIN_RECIPE_H
#define CDO_TRAIN_RECIPE_H

#include "backends/update.h"

typedef struct cdo_recipe {
    cdo_msg proto;    /* the SolverParameter */
    const char *type; /* "SGD" */
    cdo_update_rule rule;

    const struct cdo_rate_policy *policy;
    double base_lr, gamma, power;
    int64_t stepsize;

    int64_t max_iter, iter_size, average_loss;
    int64_t display, test_interval, snapshot; /* periods in iterations; 0 for never */
    float clip_gradients;                     /* negative for none */
} cdo_recipe;

cdo_status cdo_recipe_read(cdo_msg solver, cdo_recipe *recipe, cdo_error *err);

/* The learning rate of an iteration. `step`, which a solver state stores as current_step, counts
 * the times that the rate has been multiplied by gamma; this advances it. */
double cdo_recipe_rate(const cdo_recipe *recipe, int64_t iter, int64_t *step, const cdo_log *log);
/* The rule for an iteration at that rate, averaging over iter_size but not yet clipped. */
cdo_update_rule cdo_recipe_rule(const cdo_recipe *recipe, int64_t iter, double rate);

#endif
