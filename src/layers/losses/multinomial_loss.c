/* MultinomialLogisticLoss: the mean of -log(p[label]), for a bottom of probabilities. */
#include "layers/losses/loss.h"

#include <math.h>

static cdo_status multinomial_loss_forward(const cdo_call *call, cdo_error *err)
{
    CDO_TRY(cdo_loss_check_sample_labels(call, err));
    cdo_fold p = cdo_fold_axes(&call->x->shape, 1, CDO_MAX_RANK);
    double sum = 0;
    for (int64_t n = 0; n < p.outer; n++)
        sum -= logf(cdo_loggable(call->x->data[n * p.extent + (int64_t)call->x[1].data[n]]));
    call->y->data[0] = (float)(sum / cdo_loss_samples(call));
    return CDO_OK;
}

static void multinomial_loss_backward(const cdo_call *call)
{
    cdo_fold p = cdo_fold_axes(&call->x->shape, 1, CDO_MAX_RANK);
    float factor = (float)(call->dy->data[0] / cdo_loss_samples(call)), *dx = call->dx->data;
    for (int64_t n = 0; dx && n < p.outer; n++) {
        int64_t label = cdo_index_of(call->x[1].data[n], p.extent);
        if (label >= 0)
            dx[n * p.extent + label] -= factor / cdo_loggable(call->x->data[n * p.extent + label]);
    }
}

const cdo_layer_type cdo_layer_multinomial_loss = {
    .name = "MultinomialLogisticLoss",
    .summary = "The cross-entropy of probabilities against class labels.",
    .bottoms = {2, 2},
    .tops = {1, 1},
    .traits = CDO_LOSS | CDO_READS_INPUTS | CDO_SAMPLE_MEAN,
    .fixed_bottoms = CDO_BIT(1),
    .setup = cdo_loss_setup_labelled,
    .shape = cdo_loss_shape_labelled,
    .forward = multinomial_loss_forward,
    .backward = multinomial_loss_backward,
};
