#include "base/shape.h"

int64_t cdo_shape_span(const cdo_shape *shape, int from, int to)
{
    int64_t count = 1;
    for (int axis = from; axis < to && axis < shape->rank; axis++)
        count = cdo_size_mul(count, shape->dim[axis]);
    return count;
}

int64_t cdo_shape_count(const cdo_shape *shape)
{
    return cdo_shape_span(shape, 0, shape->rank);
}

int64_t cdo_shape_bytes(const cdo_shape *shape)
{
    return cdo_size_mul(cdo_shape_count(shape), sizeof(float));
}

int64_t cdo_shape_dim(const cdo_shape *shape, int axis)
{
    return axis < shape->rank ? shape->dim[axis] : 1;
}

bool cdo_shape_equal(const cdo_shape *a, const cdo_shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dim[axis] != b->dim[axis])
            return false;
    return true;
}

bool cdo_shape_valid(const cdo_shape *shape)
{
    if (shape->rank < 0 || shape->rank > CDO_MAX_RANK)
        return false;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dim[axis] < 0)
            return false;
        count = cdo_size_mul(count, cdo_max(shape->dim[axis], 1));
    }
    return count <= CDO_MAX_COUNT;
}

cdo_phrase cdo_shape_text(const cdo_shape *shape)
{
    cdo_phrase phrase = {""};
    if (shape->rank == 0)
        cdo_phrase_add(&phrase, "a scalar");
    for (int axis = 0; axis < shape->rank; axis++)
        cdo_phrase_add(&phrase, "%s%" PRId64, axis ? " x " : "", shape->dim[axis]);
    return phrase;
}
