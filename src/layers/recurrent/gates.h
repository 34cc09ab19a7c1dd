/* The arithmetic of one step of one stream, written so that it vectorises. */
#ifndef CDO_LAYERS_RECURRENT_GATES_H
#define CDO_LAYERS_RECURRENT_GATES_H

#include "base/size.h"

/* Roughly how many plain operations one gate costs, for sharing out work. */
enum { CDO_GATE_COST = 16 };

/* Each pointer is to `hidden` values, or for gates to that many of each gate in turn. */
typedef struct cdo_step {
    int64_t hidden;
    float cont; /* 0 where a sequence starts, else 1 */
    float *gates;
    const float *c_before;
    float *c, *h;

    /* Backward overwrites d_gates, and turns the gradient of c into that of c_before. */
    const float *dh;
    float *dc, *d_gates;
} cdo_step;

/* Takes the gates' inputs and leaves their activations: input i, forget f, output o, candidate g.
 * c = cont * f * c_before + i * g, and h = o * tanh(c). */
void cdo_lstm_forward(const cdo_step *step);
void cdo_lstm_backward(const cdo_step *step);

/* values = tanh(values) */
void cdo_tanh_forward(float *values, int64_t count);
/* dx = dy * (1 - y * y) */
void cdo_tanh_backward(const float *y, const float *dy, float *dx, int64_t count);

#endif
