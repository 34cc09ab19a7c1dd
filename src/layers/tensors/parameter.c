/* Parameter: the top is a blob of weights, which starts as zeros. */
#include "layers/layer.h"
#include "layers/tensors/moves.h"

static cdo_status parameter_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_shape shape;
    cdo_msg options = cdo_msg_child(layer->proto, "parameter_param");
    CDO_TRY(cdo_msg_shape(cdo_msg_child(options, "shape"), &shape, err));
    return cdo_layer_add_param(layer, shape, cdo_filler_constant(0), err);
}

static cdo_status parameter_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                  cdo_error *err)
{
    (void)in;
    (void)err;
    out[0] = layer->params[0].shape;
    return CDO_OK;
}

static cdo_status parameter_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    cdo_values_move(call->threads, call->w[0].data, call->y[0].data,
                    cdo_shape_count(&call->y[0].shape), false);
    return CDO_OK;
}

static void parameter_backward(const cdo_call *call)
{
    if (call->dw[0].data)
        cdo_values_move(call->threads, call->dy[0].data, call->dw[0].data,
                        cdo_shape_count(&call->dy[0].shape), true);
}

const cdo_layer_type cdo_layer_parameter = {
    .name = "Parameter",
    .summary = "A blob of weights as a top.",
    .options = "parameter_param",
    .tops = {1, 1},
    .setup = parameter_setup,
    .shape = parameter_shape,
    .forward = parameter_forward,
    .backward = parameter_backward,
};
