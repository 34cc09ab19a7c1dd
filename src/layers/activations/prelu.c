/* PReLU: a ReLU whose negative slope is learned, for each channel or for all. */
#include "layers/options.h"
#include "layers/sums.h"

static bool is_shared(const cdo_layer *layer)
{
    return layer->params[0].shape.rank == 0;
}

static cdo_status prelu_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "prelu_param");
    cdo_shape slopes =
        cdo_msg_bool(options, "channel_shared") ? CDO_SCALAR : CDO_SHAPE(cdo_shape_dim(in, 1));
    return cdo_option_add_param(layer, options, "filler", 0.25f, slopes, err);
}

static cdo_status prelu_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                              cdo_error *err)
{
    *out = *in;
    CDO_TRY(cdo_check_rank(layer, in, 0, 2, CDO_MAX_RANK, err));
    return is_shared(layer) ? CDO_OK
                            : cdo_check_extent(layer, in, 0, 1, layer->params[0].shape.dim[0], err);
}

/* Each channel's part of the slopes' gradient. */
static cdo_workspace prelu_workspace(const cdo_layer *layer, const cdo_shape *in,
                                     const cdo_shape *out)
{
    (void)layer, (void)out;
    return (cdo_workspace){.scratch_bytes = in->dim[1] * (int64_t)sizeof(double)};
}

static int64_t slope_index(const cdo_call *call, int64_t channel)
{
    return is_shared(call->layer) ? 0 : channel;
}

static void forward_planes(void *context, cdo_span planes, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    cdo_fold fold = cdo_fold_at(&call->x->shape, 1);
    const float *x = call->x->data;
    float *y = call->y->data;
    for (int64_t plane = planes.begin; plane < planes.end; plane++) {
        float slope = call->w->data[slope_index(call, plane % fold.extent)];
        for (int64_t i = plane * fold.inner; i < (plane + 1) * fold.inner; i++)
            y[i] = x[i] * (x[i] > 0 ? 1 : slope);
    }
}

/* The sum of min(x, 0) * dy. */
static double negative_dot(const float *x, const float *dy, int64_t count)
{
    enum { CHUNK = 256 };
    float products[CHUNK];
    double sum = 0;
    for (int64_t start = 0; start < count; start += CHUNK) {
        int64_t size = cdo_min(CHUNK, count - start);
        for (int64_t i = 0; i < size; i++)
            products[i] = dy[start + i] * (x[start + i] < 0 ? x[start + i] : 0);
        sum += cdo_sum(products, size);
    }
    return sum;
}

static void backward_channels(void *context, cdo_span channels, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    cdo_fold fold = cdo_fold_at(&call->x->shape, 1);
    const float *x = call->x->data, *dy = call->dy->data;
    float *dx = call->dx->data;
    for (int64_t c = channels.begin; c < channels.end; c++) {
        float slope = call->w->data[slope_index(call, c)];
        double sum = 0;
        for (int64_t n = 0; n < fold.outer; n++) {
            int64_t begin = (n * fold.extent + c) * fold.inner, end = begin + fold.inner;
            if (call->dw->data)
                sum += negative_dot(x + begin, dy + begin, fold.inner);
            for (int64_t i = begin; dx && i < end; i++)
                dx[i] += dy[i] * (x[i] > 0 ? 1 : slope);
        }
        ((double *)call->scratch)[c] = sum;
    }
}

static cdo_status prelu_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    cdo_fold fold = cdo_fold_at(&call->x->shape, 1);
    cdo_parallel_for(call->threads, fold.outer * fold.extent, cdo_grain(fold.inner), forward_planes,
                     (void *)call);
    return CDO_OK;
}

static void prelu_backward(const cdo_call *call)
{
    cdo_fold fold = cdo_fold_at(&call->x->shape, 1);
    cdo_parallel_for(call->threads, fold.extent, cdo_grain(fold.outer * fold.inner),
                     backward_channels, (void *)call);
    for (int64_t c = 0; call->dw->data && c < fold.extent; c++)
        call->dw->data[slope_index(call, c)] += (float)((const double *)call->scratch)[c];
}

const cdo_layer_type cdo_layer_prelu = {
    .name = "PReLU",
    .summary = "A ReLU with a learned negative slope for each channel, or one for all.",
    .options = "prelu_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .setup = prelu_setup,
    .shape = prelu_shape,
    .workspace = prelu_workspace,
    .forward = prelu_forward,
    .backward = prelu_backward,
};
