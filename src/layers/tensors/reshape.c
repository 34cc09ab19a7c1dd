/* Reshape: `num_axes` axes from `axis` on give way to `shape`, in which 0 copies the bottom's size
 * at that position and one -1 takes whatever is left. */
#include "layers/options.h"

typedef struct reshape {
    cdo_shape wanted; /* as written, with its 0s and -1 */
} reshape;

/* The axes of the bottom that are replaced. */
static cdo_status find_replaced(const cdo_layer *layer, const cdo_shape *in, int *first, int *end,
                                cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "reshape_param");
    int rank = in[0].rank;
    int64_t axis, count;
    CDO_TRY(cdo_option_int(layer, options, "axis", -rank - 1, rank, &axis, err));
    *first = (int)(axis < 0 ? axis + rank + 1 : axis);
    CDO_TRY(cdo_option_int(layer, options, "num_axes", -1, rank - *first, &count, err));
    *end = count < 0 ? rank : *first + (int)count;
    return CDO_OK;
}

static cdo_status reshape_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_shape *wanted = &((reshape *)layer->state)->wanted;
    cdo_msg shape = cdo_msg_child(cdo_msg_child(layer->proto, "reshape_param"), "shape");
    int rank = cdo_msg_count(shape, "dim"), open = 0, first, end;
    if (rank > CDO_MAX_RANK)
        return cdo_layer_fail_at(layer, shape.place, err, "shape has %d axes; the limit is %d",
                                 rank, CDO_MAX_RANK);
    for (int i = 0; i < rank; i++) {
        int64_t dim = wanted->dim[wanted->rank++] = cdo_msg_int_at(shape, "dim", i);
        open += dim == -1;
        if (dim < -1 || open > 1)
            return cdo_layer_fail_at(layer, cdo_msg_place_at(shape, "dim", i), err,
                                     "dim is %" PRId64 "; each must be a size, or 0 to copy the "
                                     "bottom's, and only one may be -1",
                                     dim);
    }
    CDO_TRY(find_replaced(layer, in, &first, &end, err));
    if (first > 0 || (end > 0 && rank > 0 && wanted->dim[0] == 0))
        layer->traits |= CDO_PER_SAMPLE;
    return CDO_OK;
}

/* What -1 stands for. Copied axes cancel out first, so that an empty batch still has an answer. */
static int64_t open_size(const cdo_shape *wanted, const cdo_shape *in, int first, int end)
{
    int64_t given = 1, taken = 1;
    for (int axis = first; axis < end; axis++)
        if (axis - first >= wanted->rank || wanted->dim[axis - first] != 0)
            given *= in->dim[axis];
    for (int i = 0; i < wanted->rank; i++) {
        if (wanted->dim[i] > 0)
            taken = cdo_size_mul(taken, wanted->dim[i]);
        else if (wanted->dim[i] == 0 && first + i >= end)
            taken = cdo_size_mul(taken, cdo_shape_dim(in, first + i));
    }
    return given / cdo_max(taken, 1);
}

static cdo_status reshape_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                cdo_error *err)
{
    const cdo_shape *wanted = &((const reshape *)layer->state)->wanted;
    int first, end;
    CDO_TRY(find_replaced(layer, in, &first, &end, err));
    int rank = in[0].rank - (end - first) + wanted->rank;
    if (rank > CDO_MAX_RANK)
        return cdo_layer_fail(layer, err, "%s would get %d axes; the limit is %d",
                              cdo_bottom_text(layer, in, 0).text, rank, CDO_MAX_RANK);
    cdo_shape *top = &out[0];
    *top = in[0];
    top->rank = first;
    for (int i = 0; i < wanted->rank; i++) {
        int64_t dim = wanted->dim[i];
        if (dim == 0 && first + i >= in[0].rank)
            return cdo_layer_fail(layer, err,
                                  "dim 0 copies axis %d, which %s lacks; write the size instead",
                                  first + i, cdo_bottom_text(layer, in, 0).text);
        if (dim <= 0)
            dim = dim == 0 ? in[0].dim[first + i] : open_size(wanted, &in[0], first, end);
        top->dim[top->rank++] = dim;
    }
    for (int axis = end; axis < in[0].rank; axis++)
        top->dim[top->rank++] = in[0].dim[axis];
    if (cdo_shape_count(top) == cdo_shape_count(&in[0]))
        return CDO_OK;

    for (int i = 0; i < wanted->rank; i++)
        if (wanted->dim[i] < 0)
            top->dim[first + i] = -1;
    return cdo_layer_fail(layer, err,
                          "the %" PRId64 " values of %s cannot take the shape %s; change "
                          "reshape_param or the size of the input",
                          cdo_shape_count(&in[0]), cdo_bottom_text(layer, in, 0).text,
                          cdo_shape_text(top).text);
}

const cdo_layer_type cdo_layer_reshape = {
    .name = "Reshape",
    .summary = "The same values under another shape.",
    .options = "reshape_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_COPIES,
    .state_size = sizeof(reshape),
    .setup = reshape_setup,
    .shape = reshape_shape,
};
