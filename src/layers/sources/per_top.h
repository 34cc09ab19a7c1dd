/* Repeated options that are written once for all tops, or once for each. */
#ifndef CDO_LAYERS_SOURCES_PER_TOP_H
#define CDO_LAYERS_SOURCES_PER_TOP_H

#include "layers/layer.h"

/* Which value of `field` applies to `top`. Refuses any other number of values. */
static inline cdo_status cdo_value_for_top(const cdo_layer *layer, cdo_msg options,
                                           const char *field, int top, int *index, cdo_error *err)
{
    int count = cdo_msg_count(options, field);
    if (count != 1 && count != layer->top_count)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                 "%s is given %d times for %d tops; give it once, or once per top",
                                 field, count, layer->top_count);
    *index = count == 1 ? 0 : top;
    return CDO_OK;
}

static inline cdo_status cdo_shape_for_top(const cdo_layer *layer, cdo_msg options, int top,
                                           cdo_shape *shape, cdo_error *err)
{
    int index;
    CDO_TRY(cdo_value_for_top(layer, options, "shape", top, &index, err));
    return cdo_msg_shape(cdo_msg_child_at(options, "shape", index), shape, err);
}

#endif
