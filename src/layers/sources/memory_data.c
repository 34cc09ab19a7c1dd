/* MemoryData: images and labels that the calling program supplies, as it does an Input's. */
#include "layers/options.h"

static cdo_status memory_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                               cdo_error *err)
{
    (void)in;
    static const char *const axes[] = {"batch_size", "channels", "height", "width"};
    cdo_msg options = cdo_msg_child(layer->proto, "memory_data_param");
    out[0] = (cdo_shape){.rank = CDO_COUNT_OF(axes)};
    for (int axis = 0; axis < out[0].rank; axis++)
        CDO_TRY(cdo_option_positive(layer, options, axes[axis], &out[0].dim[axis], err));
    out[1] = CDO_SHAPE(out[0].dim[0]);
    return CDO_OK;
}

const cdo_layer_type cdo_layer_memory_data = {
    .name = "MemoryData",
    .summary = "Images and labels that the caller fills.",
    .options = "memory_data_param",
    .tops = {2, 2},
    .traits = CDO_FED,
    .shape = memory_shape,
};
