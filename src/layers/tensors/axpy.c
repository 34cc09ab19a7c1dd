/* Axpy, from SENet: top = a * x + y, where `a` has one value for each channel of each sample. */
#include "layers/options.h"

enum { A, X, Y };

static cdo_status axpy_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                             cdo_error *err)
{
    CDO_TRY(cdo_check_rank(layer, in, A, 2, CDO_MAX_RANK, err));
    CDO_TRY(cdo_check_rank(layer, in, X, 2, CDO_MAX_RANK, err));
    if (in[A].dim[0] != in[X].dim[0] || in[A].dim[1] != in[X].dim[1] ||
        cdo_shape_span(&in[A], 2, CDO_MAX_RANK) != 1)
        return cdo_refuse_pair(layer, in, A, X,
                               "agree on axes 0 and 1, and the first must be 1 on any others", err);
    CDO_TRY(cdo_check_same_shape(layer, in, X, Y, err));
    out[0] = in[X];
    return CDO_OK;
}

static int64_t plane_size(const cdo_call *call)
{
    return cdo_shape_span(&call->x[X].shape, 2, CDO_MAX_RANK);
}

static void forward_planes(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    const float *x = call->x[X].data, *y = call->x[Y].data;
    float *top = call->y[0].data;
    int64_t size = plane_size(call);
    for (int64_t plane = span.begin; plane < span.end; plane++) {
        float a = call->x[A].data[plane];
        for (int64_t i = plane * size; i < (plane + 1) * size; i++)
            top[i] = a * x[i] + y[i];
    }
}

static void backward_planes(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    const float *x = call->x[X].data, *d_top = call->dy[0].data;
    float *da = call->dx[A].data, *dx = call->dx[X].data, *dy = call->dx[Y].data;
    int64_t size = plane_size(call);
    for (int64_t plane = span.begin; plane < span.end; plane++) {
        int64_t begin = plane * size, end = begin + size;
        float a = call->x[A].data[plane];
        if (da) {
            double sum = 0;
            for (int64_t i = begin; i < end; i++)
                sum += d_top[i] * x[i];
            da[plane] += sum;
        }
        if (dx)
            for (int64_t i = begin; i < end; i++)
                dx[i] += a * d_top[i];
        if (dy)
            for (int64_t i = begin; i < end; i++)
                dy[i] += d_top[i];
    }
}

static void for_each_plane(const cdo_call *call, cdo_loop_body *body)
{
    cdo_parallel_for(call->threads, cdo_shape_count(&call->x[A].shape), cdo_grain(plane_size(call)),
                     body, (void *)call);
}

static cdo_status axpy_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    for_each_plane(call, forward_planes);
    return CDO_OK;
}

static void axpy_backward(const cdo_call *call)
{
    for_each_plane(call, backward_planes);
}

const cdo_layer_type cdo_layer_axpy = {
    .name = "Axpy",
    .summary = "a * x + y, with one factor for each channel of each sample (SENet).",
    .bottoms = {3, 3},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .shape = axpy_shape,
    .forward = axpy_forward,
    .backward = axpy_backward,
};
