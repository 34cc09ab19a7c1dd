/* y = x W' + bias on the back end's matrix product, for `rows` rows, where W is a parameter of
 * outputs x inputs and the bias, if any, is the parameter after it. */
#ifndef CDO_LAYERS_RECURRENT_AFFINE_H
#define CDO_LAYERS_RECURRENT_AFFINE_H

#include "layers/call.h"

typedef struct cdo_affine {
    const cdo_call *call;
    int param;
    int64_t rows;
} cdo_affine;

/* y = bias in every row, and y += x W'. */
void cdo_affine_start(cdo_affine map, float *y);
void cdo_affine_add(cdo_affine map, const float *x, float *y);

/* dx = dy W, or dx += dy W. These three do nothing for a gradient whose data is NULL. */
void cdo_affine_input_gradient(cdo_affine map, const float *dy, float *dx, bool add);
/* dW += dy' x */
void cdo_affine_weight_gradient(cdo_affine map, const float *x, const float *dy);
void cdo_affine_bias_gradient(cdo_affine map, const float *dy);

/* sum += each of the rows of `length` values. */
void cdo_add_rows(cdo_threads *threads, const float *rows, int64_t count, int64_t length,
                  float *sum);

#endif
