/* MVN: y = (x - mean) / (deviation + eps), over each plane or each sample. Backward is Caffe's,
 * which treats eps as part of the deviation: dx = (dy - mean(dy) - y * mean(dy * y)) / divisor. */
#include "layers/options.h"
#include "layers/sums.h"

#include <math.h>

typedef struct mvn {
    int axis; /* statistics run from here on */
    bool divides;
    float eps;
} mvn;

static cdo_status mvn_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_msg options = cdo_msg_child(layer->proto, "mvn_param");
    mvn *m = layer->state;
    m->axis = cdo_msg_bool(options, "across_channels") ? 1 : 2;
    m->divides = cdo_msg_bool(options, "normalize_variance");
    if (m->divides)
        layer->traits |= CDO_READS_OUTPUTS;
    return cdo_option_float_in(layer, options, "eps", 0, INFINITY, &m->eps, err);
}

/* As in Caffe, the top has four axes even if the bottom has fewer. */
static cdo_status mvn_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                            cdo_error *err)
{
    *out = (cdo_shape){.rank = 4};
    for (int axis = 0; axis < 4; axis++)
        out->dim[axis] = cdo_shape_dim(in, axis);
    return cdo_check_rank(layer, in, 0, 1, 4, err);
}

static cdo_fold rows_of(const cdo_layer *layer, const cdo_shape *shape)
{
    return cdo_fold_axes(shape, ((const mvn *)layer->state)->axis, 4);
}

/* One over each row's divisor. */
static cdo_workspace mvn_workspace(const cdo_layer *layer, const cdo_shape *in,
                                   const cdo_shape *out)
{
    (void)out;
    return (cdo_workspace){.saved_bytes = rows_of(layer, in).outer * (int64_t)sizeof(float)};
}

static void forward_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    const mvn *m = call->layer->state;
    int64_t size = rows_of(call->layer, &call->x->shape).extent;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *x = call->x->data + row * size;
        float *y = call->y->data + row * size;
        float mean = (float)(cdo_sum(x, size) / (double)size), factor = 1;
        if (m->divides)
            factor = (float)(1 / (sqrt(cdo_centred_dot(x, mean, x, mean, size) / (double)size) +
                                  m->eps));
        for (int64_t i = 0; i < size; i++)
            y[i] = (x[i] - mean) * factor;
        if (call->saved)
            ((float *)call->saved)[row] = factor;
    }
}

static void backward_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    int64_t size = rows_of(call->layer, &call->x->shape).extent;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *dy = call->dy->data + row * size;
        float *dx = call->dx->data + row * size, factor = ((const float *)call->saved)[row];
        float offset = (float)(cdo_sum(dy, size) / (double)size);
        for (int64_t i = 0; i < size; i++)
            dx[i] += (dy[i] - offset) * factor;
        if (!((const mvn *)call->layer->state)->divides)
            continue;
        const float *y = call->y->data + row * size;
        float tilt = (float)(cdo_dot(dy, y, size) / (double)size * factor);
        for (int64_t i = 0; i < size; i++)
            dx[i] -= y[i] * tilt;
    }
}

static void for_rows(const cdo_call *call, cdo_loop_body *body)
{
    cdo_fold rows = rows_of(call->layer, &call->x->shape);
    if (rows.extent > 0)
        cdo_parallel_for(call->threads, rows.outer, cdo_grain(2 * rows.extent), body, (void *)call);
}

static cdo_status mvn_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    for_rows(call, forward_rows);
    return CDO_OK;
}

static void mvn_backward(const cdo_call *call)
{
    if (call->dx->data)
        for_rows(call, backward_rows);
}

const cdo_layer_type cdo_layer_mvn = {
    .name = "MVN",
    .summary = "Gives each plane, or each sample, mean 0 and optionally variance 1.",
    .options = "mvn_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE,
    .state_size = sizeof(mvn),
    .setup = mvn_setup,
    .shape = mvn_shape,
    .workspace = mvn_workspace,
    .forward = mvn_forward,
    .backward = mvn_backward,
};
