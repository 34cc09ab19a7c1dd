/* RNN: h = tanh(its one gate), and the result is tanh(W_o h + b_o). See recurrent.h for the blobs.
 * The gate's activation is h, so the gates on the tape serve as the h of every step. */
#include "layers/recurrent/affine.h"
#include "layers/recurrent/recurrent.h"

static void cell_forward(const cdo_step *step)
{
    cdo_tanh_forward(step->gates, step->hidden);
}

static void cell_backward(const cdo_step *step)
{
    cdo_tanh_backward(step->gates, step->dh, step->d_gates, step->hidden);
}

static const cdo_cell rnn_cell = {.gates = 1, .forward = cell_forward, .backward = cell_backward};

static cdo_status rnn_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    const cdo_recurrent *self = layer->state;
    CDO_TRY(cdo_recurrent_setup(layer, &rnn_cell, in, err));
    return cdo_recurrent_add_weights(layer, self->hidden, self->hidden, true, err);
}

/* The gradient of h comes after the recurrence's own scratch. */
static cdo_workspace rnn_workspace(const cdo_layer *layer, const cdo_shape *in,
                                   const cdo_shape *out)
{
    cdo_workspace workspace = cdo_recurrent_workspace(layer, in, out);
    workspace.scratch_bytes += cdo_shape_bytes(&out[0]);
    return workspace;
}

static cdo_affine output_map(const cdo_call *call)
{
    const cdo_recurrent *self = call->layer->state;
    return (cdo_affine){call, self->w_h + 1, cdo_shape_span(&call->y[0].shape, 0, 2)};
}

static void squash(void *context, cdo_span span, int thread)
{
    (void)thread;
    cdo_tanh_forward((float *)context + span.begin, span.end - span.begin);
}

static cdo_status rnn_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    float *h = cdo_recurrent_gates(call), *y = call->y[0].data;
    cdo_recurrent_forward(call, h);
    cdo_affine_start(output_map(call), y);
    cdo_affine_add(output_map(call), h, y);
    cdo_parallel_for(call->threads, cdo_shape_count(&call->y[0].shape), cdo_grain(CDO_GATE_COST),
                     squash, y);
    return CDO_OK;
}

static void rnn_backward(const cdo_call *call)
{
    const cdo_tensor *y = &call->y[0];
    cdo_affine map = output_map(call);
    int64_t own_bytes = cdo_recurrent_workspace(call->layer, NULL, &y->shape).scratch_bytes;
    /* d_output is dead by the time that the recurrence takes the scratch. */
    float *d_output = call->scratch, *dh = d_output + own_bytes / (int64_t)sizeof(float);
    cdo_tanh_backward(y->data, call->dy[0].data, d_output, cdo_shape_count(&y->shape));
    cdo_affine_weight_gradient(map, cdo_recurrent_gates(call), d_output);
    cdo_affine_bias_gradient(map, d_output);
    cdo_affine_input_gradient(map, d_output, dh, false);
    cdo_recurrent_backward(call, dh);
}

const cdo_layer_type cdo_layer_rnn = {
    .name = "RNN",
    .summary = "A plain recurrent net with tanh, over steps x streams x values.",
    .options = "recurrent_param",
    .bottoms = {2, 4},
    .tops = {1, 2},
    .traits = CDO_READS_INPUTS | CDO_READS_OUTPUTS | CDO_MULTIPLIES,
    .state_size = sizeof(cdo_recurrent),
    .setup = rnn_setup,
    .shape = cdo_recurrent_shape,
    .workspace = rnn_workspace,
    .forward = rnn_forward,
    .backward = rnn_backward,
};
