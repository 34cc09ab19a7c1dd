/* What RNN and LSTM share: a cell run over T steps of N streams, with H hidden values each.
 *
 *   bottoms     x (T x N x ...), cont (T x N), an optional static input (N x ...), and with
 *               expose_hidden the first state: h, then any c, each 1 x N x H
 *   tops        the result (T x N x H), and with expose_hidden the last state
 *   parameters  W_x, bias, W_static if there is a static input, W_h, then the cell's own
 *
 * The gates of step t take W_x x[t] + bias + W_static static + W_h (cont[t] * h[t - 1]). Only the
 * last term has to wait for the step before, so the rest, and each weight gradient, is one large
 * product over all steps. A state that is not exposed carries over to the next batch. As in Caffe,
 * no gradient crosses from batch to batch, or through an exposed state. */
#ifndef CDO_LAYERS_RECURRENT_RECURRENT_H
#define CDO_LAYERS_RECURRENT_RECURRENT_H

#include "layers/options.h"
#include "layers/recurrent/gates.h"

typedef struct cdo_cell {
    int gates;
    bool has_c;
    void (*forward)(const cdo_step *step);
    void (*backward)(const cdo_step *step);
} cdo_cell;

/* The layer's state. */
typedef struct cdo_recurrent {
    const cdo_cell *cell;
    int64_t hidden;
    bool exposed, has_static;
    int w_h; /* which parameter that is */
} cdo_recurrent;

cdo_status cdo_recurrent_setup(cdo_layer *layer, const cdo_cell *cell, const cdo_shape *in,
                               cdo_error *err);
/* Declares an outputs x inputs matrix, and optionally its bias, with the layer's fillers. */
cdo_status cdo_recurrent_add_weights(cdo_layer *layer, int64_t outputs, int64_t inputs, bool bias,
                                     cdo_error *err);
cdo_status cdo_recurrent_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                               cdo_error *err);
cdo_workspace cdo_recurrent_workspace(const cdo_layer *layer, const cdo_shape *in,
                                      const cdo_shape *out);

/* Where the gates of all steps are kept, from forward until the end of backward. */
float *cdo_recurrent_gates(const cdo_call *call);
/* Writes the h of every step, and the last state. */
void cdo_recurrent_forward(const cdo_call *call, float *h);
/* Takes the gradient that reaches each step's h from outside the recurrence. */
void cdo_recurrent_backward(const cdo_call *call, const float *dh);

#endif
