/* Permute, from SSD: axis i of the top is axis order[i] of the bottom. Axes that `order` leaves out
 * follow in their old order. */
#include "layers/options.h"
#include "layers/tensors/moves.h"

typedef struct permute {
    int rank, order[CDO_MAX_RANK], inverse[CDO_MAX_RANK];
} permute;

static void append_axis(permute *self, int axis)
{
    self->inverse[axis] = self->rank;
    self->order[self->rank++] = axis;
}

static cdo_status permute_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    permute *self = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "permute_param");
    bool named[CDO_MAX_RANK] = {false}, moves = false;
    for (int i = 0; i < cdo_msg_count(options, "order"); i++) {
        int64_t axis = cdo_msg_int_at(options, "order", i);
        if (axis < 0 || axis >= in[0].rank || named[axis])
            return cdo_layer_fail_at(layer, cdo_msg_place_at(options, "order", i), err,
                                     "order is %" PRId64 "; for %s it must be below %d, and name "
                                     "each axis only once",
                                     axis, cdo_bottom_text(layer, in, 0).text, in[0].rank);
        named[axis] = true;
        moves = moves || axis != i;
        append_axis(self, (int)axis);
    }
    for (int axis = 0; axis < in[0].rank; axis++)
        if (!named[axis])
            append_axis(self, axis);
    if (!moves)
        layer->traits |= CDO_COPIES;
    if (self->order[0] == 0)
        layer->traits |= CDO_PER_SAMPLE;
    return CDO_OK;
}

static cdo_status permute_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                cdo_error *err)
{
    const permute *self = layer->state;
    CDO_TRY(cdo_check_rank(layer, in, 0, self->rank, self->rank, err));
    out[0] = in[0];
    for (int i = 0; i < self->rank; i++)
        out[0].dim[i] = in[0].dim[self->order[i]];
    return CDO_OK;
}

static cdo_status permute_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    const permute *self = call->layer->state;
    cdo_axes_reorder(call->threads, call->x[0].data, &call->x[0].shape, self->order,
                     call->y[0].data, false);
    return CDO_OK;
}

static void permute_backward(const cdo_call *call)
{
    const permute *self = call->layer->state;
    if (call->dx[0].data)
        cdo_axes_reorder(call->threads, call->dy[0].data, &call->dy[0].shape, self->inverse,
                         call->dx[0].data, true);
}

const cdo_layer_type cdo_layer_permute = {
    .name = "Permute",
    .summary = "Reorders the axes (SSD).",
    .options = "permute_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .state_size = sizeof(permute),
    .setup = permute_setup,
    .shape = permute_shape,
    .forward = permute_forward,
    .backward = permute_backward,
};
