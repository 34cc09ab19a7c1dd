/* AbsVal: y = |x|, with slope 0 at 0. */
#include "layers/layer.h"

#include <math.h>

static void absval_forward(const cdo_layer *layer, cdo_map run)
{
    (void)layer;
    for (int64_t i = 0; i < run.count; i++)
        run.y[i] = fabsf(run.x[i]);
}

static void absval_backward(const cdo_layer *layer, cdo_map run)
{
    (void)layer;
    for (int64_t i = 0; i < run.count; i++)
        run.dx[i] = run.dy[i] * (float)((run.x[i] > 0) - (run.x[i] < 0));
}

const cdo_layer_type cdo_layer_absval = {
    .name = "AbsVal",
    .summary = "The absolute value.",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .map_forward = absval_forward,
    .map_backward = absval_backward,
};
