/* HingeLoss, one class against all: the sum of max(1 - sign * x, 0), or of its square, over the
 * samples, where sign is 1 for the label's score and -1 for the others. */
#include "layers/losses/loss.h"

typedef struct hinge_loss {
    bool squared;
} hinge_loss;

static cdo_status hinge_loss_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    ((hinge_loss *)layer->state)->squared =
        cdo_msg_enum_is(cdo_msg_child(layer->proto, "hinge_loss_param"), "norm", "L2");
    return cdo_loss_setup_labelled(layer, in, err);
}

static float shortfall(float score, float sign)
{
    return sign * score > 1 ? 0 : 1 - sign * score;
}

static cdo_status hinge_loss_forward(const cdo_call *call, cdo_error *err)
{
    CDO_TRY(cdo_loss_check_sample_labels(call, err));
    bool squared = ((const hinge_loss *)call->layer->state)->squared;
    cdo_fold scores = cdo_fold_axes(&call->x->shape, 1, CDO_MAX_RANK);
    double sum = 0;
    for (int64_t n = 0; n < scores.outer; n++) {
        int64_t label = cdo_index_of(call->x[1].data[n], scores.extent);
        for (int64_t c = 0; c < scores.extent; c++) {
            double gap = shortfall(call->x->data[n * scores.extent + c], c == label ? 1 : -1);
            sum += squared ? gap * gap : gap;
        }
    }
    call->y->data[0] = (float)(sum / cdo_loss_samples(call));
    return CDO_OK;
}

static void hinge_loss_backward(const cdo_call *call)
{
    bool squared = ((const hinge_loss *)call->layer->state)->squared;
    cdo_fold scores = cdo_fold_axes(&call->x->shape, 1, CDO_MAX_RANK);
    float factor = (float)(call->dy->data[0] / cdo_loss_samples(call)), *dx = call->dx->data;
    for (int64_t n = 0; dx && n < scores.outer; n++) {
        int64_t label = cdo_index_of(call->x[1].data[n], scores.extent);
        for (int64_t c = 0, i = n * scores.extent; c < scores.extent; c++, i++) {
            float sign = c == label ? 1 : -1, gap = shortfall(call->x->data[i], sign);
            dx[i] -= factor * sign * (squared ? 2 * gap : (float)(gap > 0));
        }
    }
}

const cdo_layer_type cdo_layer_hinge_loss = {
    .name = "HingeLoss",
    .summary = "The one-against-all hinge loss of a linear SVM, plain or squared.",
    .options = "hinge_loss_param",
    .bottoms = {2, 2},
    .tops = {1, 1},
    .traits = CDO_LOSS | CDO_READS_INPUTS | CDO_SAMPLE_MEAN,
    .fixed_bottoms = CDO_BIT(1),
    .state_size = sizeof(hinge_loss),
    .setup = hinge_loss_setup,
    .shape = cdo_loss_shape_labelled,
    .forward = hinge_loss_forward,
    .backward = hinge_loss_backward,
};
