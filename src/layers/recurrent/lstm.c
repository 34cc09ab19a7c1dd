/* LSTM: the result is the h of every step. See recurrent.h for the blobs, and gates.h for the cell.
 */
#include "layers/recurrent/recurrent.h"

static const cdo_cell lstm_cell = {
    .gates = 4, .has_c = true, .forward = cdo_lstm_forward, .backward = cdo_lstm_backward};

static cdo_status lstm_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    return cdo_recurrent_setup(layer, &lstm_cell, in, err);
}

static cdo_status lstm_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    cdo_recurrent_forward(call, call->y[0].data);
    return CDO_OK;
}

static void lstm_backward(const cdo_call *call)
{
    cdo_recurrent_backward(call, call->dy[0].data);
}

const cdo_layer_type cdo_layer_lstm = {
    .name = "LSTM",
    .summary = "A long short-term memory over steps x streams x values.",
    .options = "recurrent_param",
    .bottoms = {2, 5},
    .tops = {1, 3},
    .traits = CDO_READS_INPUTS | CDO_MULTIPLIES,
    .state_size = sizeof(cdo_recurrent),
    .setup = lstm_setup,
    .shape = cdo_recurrent_shape,
    .workspace = cdo_recurrent_workspace,
    .forward = lstm_forward,
    .backward = lstm_backward,
};
