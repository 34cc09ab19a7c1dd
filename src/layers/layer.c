#include "layers/layer.h"

cdo_status cdo_layer_add_param(cdo_layer *layer, cdo_shape shape, cdo_filler filler, cdo_error *err)
{
    if (!cdo_shape_valid(&shape))
        return cdo_layer_fail(layer, err,
                              "parameter %d would be %s, past the limit of %" PRId64
                              " values; check the layer's sizes and its input's",
                              layer->param_count, cdo_shape_text(&shape).text, CDO_MAX_COUNT);
    cdo_pool *pool = layer->context->pool;
    cdo_param *param;
    CDO_TRY(CDO_NEW(pool, param, 1, err));
    CDO_TRY(CDO_GROW(pool, layer->params, layer->param_count, err));
    *param = (cdo_param){.shape = shape,
                         .filler = filler,
                         .lr_mult = 1,
                         .decay_mult = 1,
                         .owner = layer,
                         .index = layer->param_count};
    layer->params[layer->param_count++] = (cdo_param_slot){.param = param, .shape = shape};
    return CDO_OK;
}

cdo_status cdo_layer_add_statistic(cdo_layer *layer, cdo_shape shape, float value, cdo_error *err)
{
    CDO_TRY(cdo_layer_add_param(layer, shape, cdo_filler_constant(value), err));
    cdo_param *param = layer->params[layer->param_count - 1].param;
    param->statistic = true;
    param->lr_mult = param->decay_mult = 0;
    return CDO_OK;
}

cdo_status cdo_layer_blame(const cdo_layer *layer, cdo_place place, cdo_error *err)
{
    return cdo_error_prefix(err, place, "layer \"%s\" (%s)", layer->name, layer->type->name);
}

const char *cdo_layer_bottom_name(const cdo_layer *layer, int index)
{
    return cdo_msg_string_at(layer->proto, "bottom", index);
}
