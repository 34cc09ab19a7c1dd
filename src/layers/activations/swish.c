/* Swish: y = x * s, where s = sigmoid(beta * x), and dx = dy * s * (1 + beta * x * (1 - s)). */
#include "layers/exponential.h"
#include "layers/options.h"

static cdo_status swish_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    return cdo_option_float(layer, cdo_msg_child(layer->proto, "swish_param"), "beta", layer->state,
                            err);
}

static void swish_forward(const cdo_layer *layer, cdo_map run)
{
    float beta = *(const float *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.y[i] = run.x[i] * cdo_sigmoid(beta * run.x[i]);
}

static void swish_backward(const cdo_layer *layer, cdo_map run)
{
    float beta = *(const float *)layer->state;
    for (int64_t i = 0; i < run.count; i++) {
        float s = cdo_sigmoid(beta * run.x[i]);
        run.dx[i] = run.dy[i] * s * (1 + beta * run.x[i] * (1 - s));
    }
}

const cdo_layer_type cdo_layer_swish = {
    .name = "Swish",
    .summary = "x * sigmoid(`beta` * x).",
    .options = "swish_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .state_size = sizeof(float),
    .setup = swish_setup,
    .map_forward = swish_forward,
    .map_backward = swish_backward,
};
