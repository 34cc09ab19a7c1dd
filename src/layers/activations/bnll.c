/* BNLL, or softplus: y = log(1 + exp(x)), and dx = dy * (1 - exp(-y)). */
#include "layers/exponential.h"
#include "layers/layer.h"

static void bnll_forward(const cdo_layer *layer, cdo_map run)
{
    (void)layer;
    for (int64_t i = 0; i < run.count; i++)
        run.y[i] = cdo_softplus(run.x[i]);
}

static void bnll_backward(const cdo_layer *layer, cdo_map run)
{
    (void)layer;
    for (int64_t i = 0; i < run.count; i++)
        run.dx[i] = run.dy[i] * -cdo_expm1(-run.y[i]);
}

const cdo_layer_type cdo_layer_bnll = {
    .name = "BNLL",
    .summary = "log(1 + exp(x)).",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_OUTPUTS,
    .map_forward = bnll_forward,
    .map_backward = bnll_backward,
};
