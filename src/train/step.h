/* Running single steps of a plan. Private to this folder. */
#ifndef CDO_TRAIN_STEP_H
#define CDO_TRAIN_STEP_H

#include "train/runner.h"

/* What a run of steps is given, and what it finds. */
typedef struct cdo_pass {
    int64_t index;
    bool learns;     /* in a joint loop, backward steps run too */
    bool accumulate; /* kept gradients add to those of the pass before */
    const cdo_update_rule *rule;
    cdo_span part; /* the samples in hand, in a loop */
    double loss;
    const cdo_param *diverged;
    /* If `watch` is set, the run ends at the first layer whose output is not finite. */
    bool watch;
    const cdo_layer *first_ruined;
} cdo_pass;

cdo_status cdo_step_run(cdo_runner *runner, cdo_bound_step *bound, cdo_pass *pass, cdo_error *err);

/* Applies the pass's rule to one parameter. */
void cdo_step_update(const cdo_engine *engine, cdo_param *param, const float *gradient,
                     cdo_pass *pass);

#endif
