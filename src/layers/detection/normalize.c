/* Normalize, from SSD: y = scale * x / sqrt(eps + the sum of squares), over the channels of each
 * pixel, or over the whole sample. The scale is learnt, for each channel or once for all. The layer
 * of this name in the action recognition fork has no scale. */
#include "layers/options.h"

#include <math.h>
#include <string.h>

typedef struct normalize {
    bool whole_sample, shared_scale;
    float eps;
} normalize;

static cdo_status normalize_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    normalize *self = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "norm_param");
    self->whole_sample = cdo_msg_bool(options, "across_spatial");
    self->shared_scale = cdo_msg_bool(options, "channel_shared");
    CDO_TRY(cdo_option_float_in(layer, options, "eps", 0, INFINITY, &self->eps, err));
    if (layer->proto.dialect == CDO_ACTION && !cdo_msg_has(layer->proto, "norm_param"))
        return CDO_OK;
    cdo_shape shape = self->shared_scale ? CDO_SCALAR : CDO_SHAPE(cdo_shape_dim(&in[0], 1));
    return cdo_option_add_param(layer, options, "scale_filler", 1, shape, err);
}

static cdo_status normalize_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                  cdo_error *err)
{
    const normalize *self = layer->state;
    CDO_TRY(cdo_check_rank(layer, in, 0, 2, CDO_MAX_RANK, err));
    if (!self->shared_scale)
        CDO_TRY(cdo_check_extent(layer, in, 0, 1, layer->params[0].shape.dim[0], err));
    out[0] = in[0];
    return CDO_OK;
}

/* One value for each pixel: forward's 1 / norm, and backward's sums. */
static cdo_workspace normalize_workspace(const cdo_layer *layer, const cdo_shape *in,
                                         const cdo_shape *out)
{
    (void)layer;
    (void)out;
    cdo_fold fold = cdo_fold_at(&in[0], 1);
    int64_t bytes = fold.outer * fold.inner * (int64_t)sizeof(float);
    return (cdo_workspace){.saved_bytes = bytes, .scratch_bytes = bytes};
}

static float scale_of(const cdo_call *call, int64_t channel)
{
    const normalize *self = call->layer->state;
    return call->param_count ? call->w[0].data[self->shared_scale ? 0 : channel] : 1;
}

/* For each pixel of a sample, the sum of a * b over all that share its norm. */
static void sum_products(const cdo_call *call, const float *a, const float *b, bool scaled,
                         float *sums)
{
    cdo_fold fold = cdo_fold_at(&call->x[0].shape, 1);
    memset(sums, 0, fold.inner * sizeof *sums);
    for (int64_t c = 0; c < fold.extent; c++, a += fold.inner, b += fold.inner) {
        float factor = scaled ? scale_of(call, c) : 1;
        for (int64_t p = 0; p < fold.inner; p++)
            sums[p] += factor * a[p] * b[p];
    }
    if (!((const normalize *)call->layer->state)->whole_sample)
        return;
    double total = 0;
    for (int64_t p = 0; p < fold.inner; p++)
        total += sums[p];
    for (int64_t p = 0; p < fold.inner; p++)
        sums[p] = total;
}

static void forward_samples(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    float eps = ((const normalize *)call->layer->state)->eps;
    cdo_fold fold = cdo_fold_at(&call->x[0].shape, 1);
    for (int64_t n = span.begin; n < span.end; n++) {
        const float *x = call->x[0].data + n * fold.extent * fold.inner;
        float *y = call->y[0].data + n * fold.extent * fold.inner;
        float *inverse = (float *)(call->saved ? call->saved : call->scratch) + n * fold.inner;
        sum_products(call, x, x, false, inverse);
        for (int64_t p = 0; p < fold.inner; p++)
            inverse[p] = 1 / sqrtf(inverse[p] + eps);
        for (int64_t c = 0; c < fold.extent; c++, x += fold.inner, y += fold.inner) {
            float scale = scale_of(call, c);
            for (int64_t p = 0; p < fold.inner; p++)
                y[p] = scale * x[p] * inverse[p];
        }
    }
}

/* With g = scale * dy: dx = (g - x * sum(g * x) / norm^2) / norm. */
static void backward_samples(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    cdo_fold fold = cdo_fold_at(&call->x[0].shape, 1);
    for (int64_t n = span.begin; n < span.end; n++) {
        int64_t at = n * fold.extent * fold.inner;
        const float *inverse = (const float *)call->saved + n * fold.inner;
        float *sums = (float *)call->scratch + n * fold.inner;
        sum_products(call, call->dy[0].data + at, call->x[0].data + at, true, sums);
        for (int64_t c = 0; c < fold.extent; c++, at += fold.inner) {
            const float *x = call->x[0].data + at, *dy = call->dy[0].data + at;
            float *dx = call->dx[0].data + at, scale = scale_of(call, c);
            for (int64_t p = 0; p < fold.inner; p++)
                dx[p] += (scale * dy[p] - x[p] * inverse[p] * sums[p] * inverse[p]) * inverse[p];
        }
    }
}

static void add_scale_gradient(const cdo_call *call)
{
    const normalize *self = call->layer->state;
    cdo_fold fold = cdo_fold_at(&call->x[0].shape, 1);
    for (int64_t plane = 0; plane < fold.outer * fold.extent; plane++) {
        const float *x = call->x[0].data + plane * fold.inner;
        const float *dy = call->dy[0].data + plane * fold.inner;
        const float *inverse = (const float *)call->saved + plane / fold.extent * fold.inner;
        double sum = 0;
        for (int64_t p = 0; p < fold.inner; p++)
            sum += dy[p] * x[p] * inverse[p];
        call->dw[0].data[self->shared_scale ? 0 : plane % fold.extent] += sum;
    }
}

static void for_each_sample(const cdo_call *call, cdo_loop_body *body)
{
    cdo_fold fold = cdo_fold_at(&call->x[0].shape, 0);
    if (fold.inner > 0)
        cdo_parallel_for(call->threads, fold.extent, cdo_grain(2 * fold.inner), body, (void *)call);
}

static cdo_status normalize_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    for_each_sample(call, forward_samples);
    return CDO_OK;
}

static void normalize_backward(const cdo_call *call)
{
    if (call->dx[0].data)
        for_each_sample(call, backward_samples);
    if (call->param_count && call->dw[0].data)
        add_scale_gradient(call);
}

const cdo_layer_type cdo_layer_normalize = {
    .name = "Normalize",
    .summary = "Scales each pixel's channels, or each sample, to a learnt length (SSD).",
    .options = "norm_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .state_size = sizeof(normalize),
    .setup = normalize_setup,
    .shape = normalize_shape,
    .workspace = normalize_workspace,
    .forward = normalize_forward,
    .backward = normalize_backward,
};
