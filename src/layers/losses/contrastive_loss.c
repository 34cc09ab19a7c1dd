/* ContrastiveLoss: with d the distance between a pair, d^2 if its label is 1 (similar), and else
 * max(margin - d, 0)^2, or max(margin - d^2, 0) in the legacy version; over 2 * samples. */
#include "layers/losses/loss.h"

#include <math.h>

typedef struct contrastive_loss {
    float margin;
    bool legacy;
} contrastive_loss;

static cdo_status contrastive_loss_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_msg options = cdo_msg_child(layer->proto, "contrastive_loss_param");
    contrastive_loss *c = layer->state;
    c->legacy = cdo_msg_bool(options, "legacy_version");
    layer->bottom_labels[2] = (cdo_label_rule){.classes = 2, .reader = layer};
    return cdo_option_float(layer, options, "margin", &c->margin, err);
}

static cdo_status contrastive_loss_shape(const cdo_layer *layer, const cdo_shape *in,
                                         cdo_shape *out, cdo_error *err)
{
    CDO_TRY(cdo_loss_shape_paired(layer, in, out, err));
    if (cdo_shape_count(&in[2]) != cdo_shape_dim(&in[0], 0))
        return cdo_refuse_pair(layer, in, 0, 2, "have one label for each sample", err);
    return CDO_OK;
}

/* A pair's loss, and the s for which its derivative by a is 2 * s * (a - b). */
typedef struct term {
    double loss, slope;
} term;

static term pair_term(const cdo_call *call, int64_t pair, int64_t width)
{
    const contrastive_loss *c = call->layer->state;
    const float *a = call->x[0].data + pair * width, *b = call->x[1].data + pair * width;
    double squared = 0;
    for (int64_t i = 0; i < width; i++)
        squared += (double)(a[i] - b[i]) * (a[i] - b[i]);
    if (call->x[2].data[pair] >= 1)
        return (term){squared, 1};
    double distance = sqrt(squared), gap = c->margin - (c->legacy ? squared : distance);
    if (gap <= 0)
        return (term){0, 0};
    /* Caffe's 1e-4 keeps an identical pair from dividing by zero. */
    return c->legacy ? (term){gap, -1} : (term){gap * gap, -gap / (distance + 1e-4)};
}

static cdo_status contrastive_loss_forward(const cdo_call *call, cdo_error *err)
{
    cdo_fold pairs = cdo_fold_axes(&call->x->shape, 1, CDO_MAX_RANK);
    CDO_TRY(cdo_check_labels(call->layer, 2, &(cdo_label_rule){.classes = 2}, call->x[2].data,
                             pairs.outer, NULL, err));
    double sum = 0;
    for (int64_t n = 0; n < pairs.outer; n++)
        sum += pair_term(call, n, pairs.extent).loss;
    call->y->data[0] = (float)(sum / (2 * cdo_loss_samples(call)));
    return CDO_OK;
}

static void contrastive_loss_backward(const cdo_call *call)
{
    cdo_fold pairs = cdo_fold_axes(&call->x->shape, 1, CDO_MAX_RANK);
    double weight = call->dy->data[0] / cdo_loss_samples(call);
    for (int64_t n = 0; n < pairs.outer; n++) {
        float factor = (float)(weight * pair_term(call, n, pairs.extent).slope);
        for (int side = 0; side < 2; side++) {
            const float *own = call->x[side].data, *other = call->x[1 - side].data;
            float *dx = call->dx[side].data;
            for (int64_t i = n * pairs.extent; dx && i < (n + 1) * pairs.extent; i++)
                dx[i] += factor * (own[i] - other[i]);
        }
    }
}

const cdo_layer_type cdo_layer_contrastive_loss = {
    .name = "ContrastiveLoss",
    .summary = "Draws pairs labelled 1 together, and pushes pairs labelled 0 at least `margin` "
               "apart.",
    .options = "contrastive_loss_param",
    .bottoms = {3, 3},
    .tops = {1, 1},
    .traits = CDO_LOSS | CDO_READS_INPUTS | CDO_SAMPLE_MEAN,
    .fixed_bottoms = CDO_BIT(2),
    .state_size = sizeof(contrastive_loss),
    .setup = contrastive_loss_setup,
    .shape = contrastive_loss_shape,
    .forward = contrastive_loss_forward,
    .backward = contrastive_loss_backward,
};
