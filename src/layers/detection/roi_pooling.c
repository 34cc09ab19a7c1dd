/* ROIPooling, from Fast R-CNN: each region, rounded to whole cells of the maps, is cut into
 * pooled_h x pooled_w bins, and each bin gives its maximum, or 0 if it lies outside the maps. The
 * top is R x C x pooled_h x pooled_w. See regions.h for the bottoms. */
#include "layers/detection/regions.h"

#include <float.h>
#include <math.h>

typedef struct roi_pooling {
    int64_t rows, columns;
    float scale;
} roi_pooling;

static cdo_status roi_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    roi_pooling *self = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "roi_pooling_param");
    CDO_TRY(cdo_option_positive(layer, options, "pooled_h", &self->rows, err));
    CDO_TRY(cdo_option_positive(layer, options, "pooled_w", &self->columns, err));
    return cdo_option_float_in(layer, options, "spatial_scale", FLT_MIN, INFINITY, &self->scale,
                               err);
}

static cdo_status roi_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                            cdo_error *err)
{
    const roi_pooling *self = layer->state;
    CDO_TRY(cdo_regions_check_shapes(layer, in, err));
    out[0] = CDO_SHAPE(in[1].dim[0], in[0].dim[1], self->rows, self->columns);
    return CDO_OK;
}

/* Saves where in bottom 0 each maximum was, or -1. */
static cdo_workspace roi_workspace(const cdo_layer *layer, const cdo_shape *in,
                                   const cdo_shape *out)
{
    (void)layer;
    (void)in;
    return (cdo_workspace){.saved_bytes = cdo_shape_count(out) * (int64_t)sizeof(int64_t)};
}

/* Along one axis. The float arithmetic is the original's, whose rounding settles the edges. */
static cdo_span bin_cells(float first, float last, int64_t bin, int64_t bins, int64_t size)
{
    float length = fmaxf(last - first + 1, 1) / bins;
    return cdo_cells_touched(first + floorf(bin * length), first + ceilf((bin + 1) * length), size);
}

/* Of one bin in the plane that starts at `plane`. The first of equal values wins. */
static int64_t find_maximum(const float *x, int64_t plane, int64_t width, cdo_span rows,
                            cdo_span columns)
{
    if (rows.begin >= rows.end || columns.begin >= columns.end)
        return -1;
    int64_t best = plane + rows.begin * width + columns.begin;
    float most = x[best];
    for (int64_t row = rows.begin; row < rows.end; row++)
        for (int64_t column = columns.begin; column < columns.end; column++) {
            int64_t at = plane + row * width + column;
            best = x[at] > most ? at : best;
            most = x[at] > most ? x[at] : most;
        }
    return best;
}

static void pool_region(const cdo_call *call, int64_t region, cdo_span channels)
{
    const roi_pooling *self = call->layer->state;
    const int64_t *dim = call->x[0].shape.dim;
    const float *x = call->x[0].data, *row = call->x[1].data + region * CDO_REGION_ROW;
    float left = roundf(row[1] * self->scale), top = roundf(row[2] * self->scale);
    float right = roundf(row[3] * self->scale), bottom = roundf(row[4] * self->scale);
    int64_t image = (int64_t)row[0], bins = self->rows * self->columns, *sources = call->saved;
    for (int64_t bin = 0; bin < bins; bin++) {
        cdo_span rows = bin_cells(top, bottom, bin / self->columns, self->rows, dim[2]);
        cdo_span columns = bin_cells(left, right, bin % self->columns, self->columns, dim[3]);
        for (int64_t c = channels.begin; c < channels.end; c++) {
            int64_t plane = (image * dim[1] + c) * dim[2] * dim[3];
            int64_t source = find_maximum(x, plane, dim[3], rows, columns);
            int64_t at = (region * dim[1] + c) * bins + bin;
            call->y[0].data[at] = source < 0 ? 0 : x[source];
            if (sources)
                sources[at] = source;
        }
    }
}

static void pool_channels(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    for (int64_t region = 0; region < call->x[1].shape.dim[0]; region++)
        pool_region(call, region, span);
}

static void unpool_channels(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    const int64_t *sources = call->saved;
    cdo_fold fold = cdo_fold_at(&call->dy[0].shape, 1);
    for (int64_t region = 0; region < fold.outer; region++)
        for (int64_t at = (region * fold.extent + span.begin) * fold.inner;
             at < (region * fold.extent + span.end) * fold.inner; at++)
            if (sources[at] >= 0)
                call->dx[0].data[sources[at]] += call->dy[0].data[at];
}

/* Few enough to stay in cache while every region passes, and enough to repay placing a bin. */
enum { CHANNELS_AT_ONCE = 16 };

static cdo_status roi_forward(const cdo_call *call, cdo_error *err)
{
    CDO_TRY(cdo_regions_check_values(call, err));
    cdo_parallel_for(call->threads, call->x[0].shape.dim[1], CHANNELS_AT_ONCE, pool_channels,
                     (void *)call);
    return CDO_OK;
}

static void roi_backward(const cdo_call *call)
{
    if (call->dx[0].data)
        cdo_parallel_for(call->threads, call->dy[0].shape.dim[1], CHANNELS_AT_ONCE, unpool_channels,
                         (void *)call);
}

const cdo_layer_type cdo_layer_roi_pooling = {
    .name = "ROIPooling",
    .summary = "Max-pools each region of the maps to a fixed size (Fast R-CNN).",
    .options = "roi_pooling_param",
    .bottoms = {2, 2},
    .tops = {1, 1},
    .fixed_bottoms = CDO_BIT(1),
    .state_size = sizeof(roi_pooling),
    .setup = roi_setup,
    .shape = roi_shape,
    .workspace = roi_workspace,
    .forward = roi_forward,
    .backward = roi_backward,
};
