/* SegNet's BN: a scale and a shift, with no running statistics. LEARN normalises by the batch in
 * either phase; INFERENCE expects the statistics to have been folded into the two blobs. */
#include "layers/normalization/normalize.h"

static cdo_status segnet_bn_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "bn_param");
    bool learns = cdo_msg_enum_is(options, "bn_mode", "LEARN");
    if (!learns && layer->top_count > 1)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, "bn_mode"), err,
                                 "bn_mode is INFERENCE, which measures no mean or variance; "
                                 "remove the top \"%s\" or use LEARN",
                                 cdo_msg_string_at(layer->proto, "top", 1));
    cdo_normalize n = {.statistics = learns ? CDO_BATCH_STATISTICS : CDO_NO_STATISTICS,
                       .eps = learns ? 1e-9f : 0,
                       .scale = 0,
                       .shift = 1};
    CDO_TRY(cdo_normalize_describe(layer, in, n, err));
    /* Without a filler even the scale starts at 0, as in the fork. */
    cdo_shape shape = CDO_SHAPE(1, cdo_shape_dim(in, 1), 1, 1);
    CDO_TRY(cdo_option_add_param(layer, options, "scale_filler", 0, shape, err));
    return cdo_option_add_param(layer, options, "shift_filler", 0, shape, err);
}

const cdo_layer_type cdo_layer_segnet_bn = {
    .name = "BN",
    .dialects = CDO_SEGNET,
    .summary = "Batch normalisation with a scale and a shift and no running statistics; further "
               "tops get the batch's mean and variance.",
    .options = "bn_param",
    .bottoms = {1, 1},
    .tops = {1, 3},
    .fixed_tops = CDO_BITS_FROM(1),
    .setup = segnet_bn_setup,
    CDO_NORMALIZE_KERNELS,
};
