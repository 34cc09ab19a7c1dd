/* Crop: cuts bottom 0, from `axis` on, to the shape of bottom 1, whose values are not read. */
#include "layers/options.h"

#include <string.h>

typedef struct crop {
    int axis, rank;
    int64_t offsets[CDO_MAX_RANK];
} crop;

static cdo_status crop_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "crop_param");
    crop *c = layer->state;
    CDO_TRY(cdo_option_axis(layer, options, "axis", in, &c->axis, err));
    c->rank = in->rank;
    int count = cdo_msg_count(options, "offset");
    if (count > 1 && count != c->rank - c->axis)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, "offset"), err,
                                 "offset is given %d times, but %d axes are cropped; give it once, "
                                 "or once for each",
                                 count, c->rank - c->axis);
    for (int i = c->axis; count > 0 && i < c->rank; i++)
        c->offsets[i] = cdo_msg_int_at(options, "offset", count > 1 ? i - c->axis : 0);
    if (c->axis > 0)
        layer->traits |= CDO_PER_SAMPLE;
    return CDO_OK;
}

static cdo_status crop_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                             cdo_error *err)
{
    const crop *c = layer->state;
    CDO_TRY(cdo_check_rank(layer, in, 0, c->rank, c->rank, err));
    CDO_TRY(cdo_check_rank(layer, in, 1, c->rank, CDO_MAX_RANK, err));
    *out = in[0];
    for (int i = c->axis; i < c->rank; i++) {
        out->dim[i] = in[1].dim[i];
        if (c->offsets[i] + out->dim[i] > in[0].dim[i])
            return cdo_layer_fail(layer, err,
                                  "%s does not fit inside %s on axis %d at offset %" PRId64
                                  "; lower the offset, or check the order of the bottoms",
                                  cdo_bottom_text(layer, in, 1).text,
                                  cdo_bottom_text(layer, in, 0).text, i, c->offsets[i]);
    }
    return CDO_OK;
}

/* Where a row of the top, along its last axis, begins in the bottom. */
static int64_t row_source(const cdo_call *call, int64_t row)
{
    const crop *c = call->layer->state;
    const int64_t *in = call->x->shape.dim, *out = call->y->shape.dim;
    int64_t source = c->offsets[c->rank - 1], pitch = in[c->rank - 1];
    for (int i = c->rank - 2; i >= 0; i--) {
        source += (row % out[i] + c->offsets[i]) * pitch;
        row /= out[i];
        pitch *= in[i];
    }
    return source;
}

static int64_t row_width(const cdo_call *call)
{
    return call->y->shape.dim[call->y->shape.rank - 1];
}

static void forward_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    int64_t width = row_width(call);
    for (int64_t row = rows.begin; row < rows.end; row++)
        memcpy(call->y->data + row * width, call->x->data + row_source(call, row),
               (size_t)width * sizeof(float));
}

static void backward_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    int64_t width = row_width(call);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *dy = call->dy->data + row * width;
        float *dx = call->dx->data + row_source(call, row);
        for (int64_t i = 0; i < width; i++)
            dx[i] += dy[i];
    }
}

static void for_rows(const cdo_call *call, cdo_loop_body *body)
{
    int64_t width = row_width(call);
    if (width > 0)
        cdo_parallel_for(call->threads, cdo_shape_count(&call->y->shape) / width, cdo_grain(width),
                         body, (void *)call);
}

static cdo_status crop_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    for_rows(call, forward_rows);
    return CDO_OK;
}

static void crop_backward(const cdo_call *call)
{
    if (call->dx->data)
        for_rows(call, backward_rows);
}

const cdo_layer_type cdo_layer_crop = {
    .name = "Crop",
    .summary = "Cuts the first bottom to the shape of the second, from `axis` on.",
    .options = "crop_param",
    .bottoms = {2, 2},
    .tops = {1, 1},
    .fixed_bottoms = CDO_BIT(1),
    .state_size = sizeof(crop),
    .setup = crop_setup,
    .shape = crop_shape,
    .forward = crop_forward,
    .backward = crop_backward,
};
