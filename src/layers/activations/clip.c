/* Clip: holds x to [min, max]. A value on either bound still passes its gradient. */
#include "layers/options.h"

typedef struct clip {
    float min, max;
} clip;

static cdo_status clip_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_msg options = cdo_msg_child(layer->proto, "clip_param");
    if (!cdo_msg_has(options, "min") || !cdo_msg_has(options, "max"))
        return cdo_layer_fail_at(layer, options.place, err,
                                 "clip_param needs both min and max; write inf for no bound");
    clip *c = layer->state;
    *c = (clip){cdo_msg_float(options, "min"), cdo_msg_float(options, "max")};
    if (!(c->min <= c->max))
        return cdo_layer_fail_at(layer, cdo_msg_place(options, "min"), err,
                                 "min is %g; it must be at most max, %g", c->min, c->max);
    return CDO_OK;
}

static void clip_forward(const cdo_layer *layer, cdo_map run)
{
    clip c = *(const clip *)layer->state;
    for (int64_t i = 0; i < run.count; i++) {
        float capped = run.x[i] > c.max ? c.max : run.x[i];
        run.y[i] = capped < c.min ? c.min : capped;
    }
}

static void clip_backward(const cdo_layer *layer, cdo_map run)
{
    clip c = *(const clip *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.dx[i] = run.dy[i] * (float)(run.x[i] >= c.min && run.x[i] <= c.max);
}

const cdo_layer_type cdo_layer_clip = {
    .name = "Clip",
    .summary = "Holds each value between `min` and `max`.",
    .options = "clip_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .state_size = sizeof(clip),
    .setup = clip_setup,
    .map_forward = clip_forward,
    .map_backward = clip_backward,
};
