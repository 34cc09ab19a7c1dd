/* ReLU: y = x if x > 0, else negative_slope * x. At exactly 0 the slope is the negative side's. */
#include "layers/options.h"

static cdo_status relu_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    float *slope = &layer->operation.negative_slope;
    CDO_TRY(cdo_option_float(layer, cdo_msg_child(layer->proto, "relu_param"), "negative_slope",
                             slope, err));
    /* Under a slope below 0, y does not tell the sign of x. */
    layer->traits |= *slope < 0 ? CDO_READS_INPUTS : CDO_READS_OUTPUTS;
    layer->operation.kind = CDO_OP_RELU;
    return CDO_OK;
}

static void relu_forward(const cdo_layer *layer, cdo_map run)
{
    float slope = layer->operation.negative_slope;
    if (slope == 0) /* apart, since 0 * -infinity is NaN */
        for (int64_t i = 0; i < run.count; i++)
            run.y[i] = run.x[i] < 0 ? 0 : run.x[i];
    else
        for (int64_t i = 0; i < run.count; i++)
            run.y[i] = run.x[i] < 0 ? slope * run.x[i] : run.x[i];
}

static void relu_backward(const cdo_layer *layer, cdo_map run)
{
    float slope = layer->operation.negative_slope;
    const float *sign = slope < 0 ? run.x : run.y;
    for (int64_t i = 0; i < run.count; i++)
        run.dx[i] = run.dy[i] * (sign[i] > 0 ? 1 : slope);
}

const cdo_layer_type cdo_layer_relu = {
    .name = "ReLU",
    .summary = "x where x > 0, and `negative_slope` * x elsewhere.",
    .options = "relu_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE,
    .setup = relu_setup,
    .map_forward = relu_forward,
    .map_backward = relu_backward,
};
