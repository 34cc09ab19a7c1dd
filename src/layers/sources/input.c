/* Input: tops that the caller fills. One with no declared shape is empty until it is given one. */
#include "layers/sources/per_top.h"

static cdo_status input_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                              cdo_error *err)
{
    (void)in;
    cdo_msg options = cdo_msg_child(layer->proto, "input_param");
    for (int top = 0; top < layer->top_count; top++) {
        out[top] = CDO_SHAPE(0);
        if (cdo_msg_has(options, "shape"))
            CDO_TRY(cdo_shape_for_top(layer, options, top, &out[top], err));
    }
    return CDO_OK;
}

const cdo_layer_type cdo_layer_input = {
    .name = "Input",
    .summary = "Blobs that the caller fills.",
    .options = "input_param",
    .tops = {1, CDO_ANY_NUMBER},
    .traits = CDO_FED,
    .shape = input_shape,
};
