#include "layers/nvcaffe/coverage.h"

#include <float.h>
#include <math.h>

enum { X, Y };
enum { FIRST_CLASS_CHANNEL = 8 };

cdo_status cdo_coverage_read(const cdo_layer *layer, cdo_coverage *coverage, cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "detectnet_groundtruth_param");
    bool at_least = cdo_msg_enum_is(options, "gridbox_type", "GRIDBOX_MIN");
    *coverage =
        (cdo_coverage){.min_side = at_least ? (float)cdo_msg_int(options, "min_cvg_len") : 0,
                       .max_side = at_least ? INFINITY : (float)cdo_msg_int(options, "max_cvg_len"),
                       .normalizes = cdo_msg_bool(options, "obj_norm"),
                       .crops = cdo_msg_bool(options, "crop_bboxes")};
    CDO_TRY(cdo_option_positive(layer, options, "image_size_x", &coverage->image[X], err));
    CDO_TRY(cdo_option_positive(layer, options, "image_size_y", &coverage->image[Y], err));
    CDO_TRY(cdo_option_int(layer, options, "stride", 1,
                           cdo_min(coverage->image[X], coverage->image[Y]), &coverage->stride,
                           err));
    CDO_TRY(cdo_option_float_in(layer, options, "scale_cvg", 0, INFINITY, &coverage->scale, err));
    CDO_TRY(cdo_class_map_read(layer, options, &coverage->classes, err));
    coverage->channels = FIRST_CLASS_CHANNEL + coverage->classes.channel_count;
    for (int axis = X; axis <= Y; axis++)
        coverage->cells[axis] = llrint((double)coverage->image[axis] / (double)coverage->stride);
    return CDO_OK;
}

/* Along one axis, the part of a rectangle that lies in [low, high]. Its size may be negative. */
static void clip(cdo_rect *rect, int axis, float low, float high)
{
    float end = fminf(rect->start[axis] + rect->size[axis], high);
    rect->start[axis] = fmaxf(rect->start[axis], low);
    rect->size[axis] = end - rect->start[axis];
}

static float area(cdo_rect rect)
{
    return rect.size[X] > 0 && rect.size[Y] > 0 ? rect.size[X] * rect.size[Y] : 0;
}

static cdo_rect core_of(const cdo_coverage *coverage, cdo_rect box)
{
    cdo_rect core;
    for (int axis = X; axis <= Y; axis++) {
        float side = box.size[axis], scaled = coverage->scale * side;
        core.size[axis] = isinf(coverage->max_side) ? fminf(side, fmaxf(coverage->min_side, scaled))
                                                    : fminf(coverage->max_side, scaled);
        core.start[axis] = box.start[axis] + side / 2 - core.size[axis] / 2;
    }
    return core;
}

static cdo_span cells_under(const cdo_coverage *coverage, cdo_rect core, int axis)
{
    double stride = (double)coverage->stride, cells = (double)coverage->cells[axis];
    double begin = floor(core.start[axis] / stride);
    double end = ceil(((double)core.start[axis] + core.size[axis]) / stride);
    return (cdo_span){(int64_t)fmin(fmax(begin, 0), cells), (int64_t)fmin(fmax(end, 0), cells)};
}

void cdo_coverage_draw(const cdo_coverage *coverage, cdo_object object, float *grid)
{
    cdo_rect box = object.box;
    for (int axis = X; coverage->crops && axis <= Y; axis++)
        clip(&box, axis, 0, (float)coverage->image[axis]);
    int64_t channel = cdo_class_map_find(&coverage->classes, object.label);
    if (channel < 0 || area(box) < FLT_EPSILON)
        return;
    cdo_rect core = core_of(coverage, box);
    cdo_span columns = cells_under(coverage, core, X), rows = cells_under(coverage, core, Y);
    float stride = (float)coverage->stride;
    int64_t plane = coverage->cells[X] * coverage->cells[Y];
    for (int64_t row = rows.begin; row < rows.end; row++)
        for (int64_t column = columns.begin; column < columns.end; column++) {
            float left = (float)column * stride, top = (float)row * stride;
            cdo_rect part = core;
            clip(&part, X, left, left + stride);
            clip(&part, Y, top, top + stride);
            if (area(part) / (stride * stride) <= FLT_EPSILON)
                continue;
            float share = stride * stride / area(core);
            const float values[FIRST_CLASS_CHANNEL] = {1,
                                                       box.start[X] - left,
                                                       box.start[Y] - top,
                                                       box.start[X] + box.size[X] - left,
                                                       box.start[Y] + box.size[Y] - top,
                                                       1 / box.size[X],
                                                       1 / box.size[Y],
                                                       coverage->normalizes ? share
                                                                            : fmaxf(share, 1)};
            float *cell = grid + row * coverage->cells[X] + column;
            for (int64_t c = 0; c < coverage->channels; c++)
                cell[c * plane] = c < FIRST_CLASS_CHANNEL
                                      ? values[c]
                                      : (float)(c - FIRST_CLASS_CHANNEL == channel);
        }
}
