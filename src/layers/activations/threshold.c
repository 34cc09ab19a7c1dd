/* Threshold: 1 where x > threshold, else 0. It passes no gradient. */
#include "layers/options.h"

static cdo_status threshold_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    return cdo_option_float(layer, cdo_msg_child(layer->proto, "threshold_param"), "threshold",
                            layer->state, err);
}

static void threshold_forward(const cdo_layer *layer, cdo_map run)
{
    float threshold = *(const float *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.y[i] = run.x[i] > threshold ? 1 : 0;
}

const cdo_layer_type cdo_layer_threshold = {
    .name = "Threshold",
    .summary = "1 where x is above `threshold`, and 0 elsewhere; it passes no gradient.",
    .options = "threshold_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE,
    .fixed_bottoms = CDO_BIT(0),
    .fixed_tops = CDO_BIT(0),
    .state_size = sizeof(float),
    .setup = threshold_setup,
    .map_forward = threshold_forward,
};
