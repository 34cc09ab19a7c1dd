/* NdPooling, from the ports of C3D: the maximum or the mean of each window of N x C x D x H x W
 * clips, or of N x C x H x W images. Windows are placed as in Pooling. */
#include "layers/vision/pooler.h"
#include "layers/vision/window.h"

enum { AXES = 3 };

/* An image is a clip of one frame. Axis 0 of each cdo_pooling is used, for one axis of the clip. */
typedef struct nd_pooling {
    bool average, global;
    int rank;
    cdo_pooling along[AXES];
} nd_pooling;

static cdo_status nd_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    nd_pooling *self = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "pooling_param");
    if (cdo_msg_enum_is(options, "pool", "STOCHASTIC"))
        return cdo_layer_fail_at(layer, cdo_msg_place(options, "pool"), err,
                                 "pool is STOCHASTIC; use MAX or AVE");
    CDO_TRY(cdo_check_rank(layer, in, 0, 4, 2 + AXES, err));
    self->average = cdo_msg_enum_is(options, "pool", "AVE");
    self->global = cdo_msg_bool(options, "global_pooling");
    self->rank = in->rank;
    int64_t kernel[AXES] = {1, 1, 1}, stride[AXES] = {1, 1, 1}, pad[AXES] = {0};
    int axes = in->rank - 2, first = AXES - axes;
    if (!self->global) {
        CDO_TRY(
            cdo_axis_setting_read(layer, options, &cdo_kernel_setting, axes, kernel + first, err));
        CDO_TRY(
            cdo_axis_setting_read(layer, options, &cdo_stride_setting, axes, stride + first, err));
        CDO_TRY(cdo_axis_setting_read(layer, options, &cdo_pad_setting, axes, pad + first, err));
    }
    for (int i = 0; i < AXES; i++) {
        if (pad[i] >= kernel[i])
            return cdo_layer_fail(layer, err, "the pad is %s; it must be less than the kernel, %s",
                                  cdo_sizes_text(pad + first, axes).text,
                                  cdo_sizes_text(kernel + first, axes).text);
        self->along[i] =
            (cdo_pooling){.kernel = {kernel[i]}, .stride = {stride[i]}, .pad = {pad[i]}};
    }
    return CDO_OK;
}

/* Of frames (0), rows or columns. */
static int64_t clip_size(const cdo_shape *shape, int axis)
{
    int at = shape->rank - AXES + axis;
    return at < 2 ? 1 : shape->dim[at];
}

static cdo_pooling window_along(const nd_pooling *self, const cdo_shape *in, int axis)
{
    cdo_pooling window = self->along[axis];
    if (self->global)
        window.kernel[0] = clip_size(in, axis);
    return window;
}

static cdo_status nd_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                           cdo_error *err)
{
    const nd_pooling *self = layer->state;
    CDO_TRY(cdo_check_rank(layer, in, 0, self->rank, self->rank, err));
    int axes = in->rank - 2;
    int64_t kernel[AXES], pad[AXES];
    bool empty = false;
    *out = *in;
    for (int i = 0; i < axes; i++) {
        cdo_pooling window = window_along(self, in, AXES - axes + i);
        kernel[i] = window.kernel[0];
        pad[i] = window.pad[0];
        out->dim[2 + i] = cdo_pooler_windows(&window, 0, in->dim[2 + i], false);
        empty = empty || out->dim[2 + i] < 1;
    }
    return empty ? cdo_refuse_small_input(layer, in, axes, kernel, pad, err) : CDO_OK;
}

/* A window's part inside the clip, and the size of its part inside the padded clip. */
typedef struct block {
    cdo_span span[AXES];
    int64_t size[AXES]; /* of the clip */
    int64_t padded_count;
} block;

static block block_at(const cdo_call *call, int64_t index)
{
    const cdo_shape *in = &call->x->shape;
    block b = {.padded_count = 1};
    for (int axis = AXES - 1; axis >= 0; axis--) {
        cdo_pooling window = window_along(call->layer->state, in, axis);
        int64_t windows = clip_size(&call->y->shape, axis);
        b.size[axis] = clip_size(in, axis);
        b.span[axis] = cdo_pooler_cut(&window, 0, index % windows, b.size[axis], &b.padded_count);
        index /= windows;
    }
    return b;
}

/* Gives the window's sum, or its first maximum. With `dx`, adds `share` to the values that made it.
 */
static float visit(const block *b, bool average, const float *x, float *dx, float share)
{
    double sum = 0;
    int64_t best = -1;
    for (int64_t d = b->span[0].begin; d < b->span[0].end; d++)
        for (int64_t h = b->span[1].begin; h < b->span[1].end; h++)
            for (int64_t w = b->span[2].begin; w < b->span[2].end; w++) {
                int64_t at = (d * b->size[1] + h) * b->size[2] + w;
                sum += x[at];
                best = best < 0 || x[at] > x[best] ? at : best;
                if (dx && average)
                    dx[at] += share;
            }
    if (average || best < 0)
        return (float)sum;
    if (dx)
        dx[best] += share;
    return x[best];
}

static void visit_clips(const cdo_call *call, cdo_span clips, bool backward)
{
    bool average = ((const nd_pooling *)call->layer->state)->average;
    int64_t in = cdo_shape_span(&call->x->shape, 2, CDO_MAX_RANK);
    int64_t out = cdo_shape_span(&call->y->shape, 2, CDO_MAX_RANK);
    for (int64_t clip = clips.begin; clip < clips.end; clip++)
        for (int64_t i = 0; i < out; i++) {
            block b = block_at(call, i);
            float divisor = average ? b.padded_count : 1;
            const float *x = call->x->data + clip * in;
            if (backward)
                visit(&b, average, x, call->dx->data + clip * in,
                      call->dy->data[clip * out + i] / divisor);
            else
                call->y->data[clip * out + i] = visit(&b, average, x, NULL, 0) / divisor;
        }
}

static void pool_clips(void *context, cdo_span clips, int thread)
{
    (void)thread;
    visit_clips(context, clips, false);
}

static void unpool_clips(void *context, cdo_span clips, int thread)
{
    (void)thread;
    visit_clips(context, clips, true);
}

static void for_each_clip(const cdo_call *call, cdo_loop_body *body)
{
    cdo_fold fold = cdo_fold_axes(&call->x->shape, 0, 2);
    cdo_parallel_for(call->threads, fold.extent, cdo_grain(4 * fold.inner), body, (void *)call);
}

static cdo_status nd_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    for_each_clip(call, pool_clips);
    return CDO_OK;
}

static void nd_backward(const cdo_call *call)
{
    if (call->dx->data)
        for_each_clip(call, unpool_clips);
}

const cdo_layer_type cdo_layer_nd_pooling = {
    .name = "NdPooling",
    .summary = "Takes the maximum or the mean of each window of a clip (C3D).",
    .options = "pooling_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .state_size = sizeof(nd_pooling),
    .setup = nd_setup,
    .shape = nd_shape,
    .forward = nd_forward,
    .backward = nd_backward,
};
