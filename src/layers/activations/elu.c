/* ELU: y = x if x > 0, else alpha * (exp(x) - 1). NVIDIA's `lambda` scales both, for SELU. */
#include "layers/exponential.h"
#include "layers/options.h"

typedef struct elu {
    float alpha, lambda;
} elu;

static cdo_status elu_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_msg options = cdo_msg_child(layer->proto, "elu_param");
    elu *e = layer->state;
    CDO_TRY(cdo_option_float(layer, options, "alpha", &e->alpha, err));
    CDO_TRY(cdo_option_float(layer, options, "lambda", &e->lambda, err));
    if (e->alpha < 0 || e->lambda <= 0) /* then y does not tell the sign of x */
        layer->traits |= CDO_READS_INPUTS;
    return CDO_OK;
}

static void elu_forward(const cdo_layer *layer, cdo_map run)
{
    elu e = *(const elu *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.y[i] = e.lambda * (run.x[i] > 0 ? run.x[i] : e.alpha * cdo_expm1(run.x[i]));
}

static void elu_backward(const cdo_layer *layer, cdo_map run)
{
    elu e = *(const elu *)layer->state;
    const float *sign = layer->traits & CDO_READS_INPUTS ? run.x : run.y;
    for (int64_t i = 0; i < run.count; i++) {
        float curved = e.lambda * e.alpha + run.y[i];
        run.dx[i] = run.dy[i] * (sign[i] > 0 ? e.lambda : curved);
    }
}

const cdo_layer_type cdo_layer_elu = {
    .name = "ELU",
    .summary = "x where x > 0, and `alpha` * (exp(x) - 1) elsewhere.",
    .options = "elu_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_OUTPUTS,
    .state_size = sizeof(elu),
    .setup = elu_setup,
    .map_forward = elu_forward,
    .map_backward = elu_backward,
};
