/* What a kernel is given: the tensors of one step, with their addresses. */
#ifndef CDO_LAYERS_CALL_H
#define CDO_LAYERS_CALL_H

#include "base/random.h"
#include "base/shape.h"
#include "base/threads.h"

/* Think of every blob as samples x channels x pixels: axis 0, axis 1, and all further axes. */
typedef enum cdo_layout {
    CDO_PLAIN,        /* Caffe's order, dense. The only layout that a layer's own kernels see. */
    CDO_CHANNELS_LAST /* a row of channels for each pixel of each sample, `pitch` floats apart */
} cdo_layout;

typedef struct cdo_tensor {
    float *data; /* NULL for a gradient that nobody needs */
    cdo_shape shape;
    cdo_layout layout;
    int64_t pitch;
    bool accumulate; /* for a back end's kernels: add to this gradient, do not overwrite it */
} cdo_tensor;

/* c = a * b, or c += a * b, with c being m x n and the sum running over k. All are row-major with
 * the given row pitch; a transposed operand is stored k x m, or n x k. */
typedef struct cdo_product {
    int64_t m, n, k;
    const float *a, *b;
    float *c;
    int64_t a_pitch, b_pitch, c_pitch;
    bool a_transposed, b_transposed, accumulate;
} cdo_product;

typedef struct cdo_call cdo_call;

struct cdo_call {
    const struct cdo_layer *layer;
    int input_count, output_count, param_count;
    cdo_tensor *x, *y, *w;    /* bottoms, tops, parameters */
    cdo_tensor *dx, *dy, *dw; /* their gradients, in backward */

    void *saved;   /* written by forward for backward; NULL if no backward follows */
    void *scratch; /* for this call alone, not cleared */
    void *carried; /* lasts from pass to pass, and starts as zeros */

    int64_t pass;         /* how many forward passes of this net came before */
    cdo_random random;    /* the stream of this layer in this pass */
    int64_t first_sample; /* where these tensors start within the batch */
    bool repeat;          /* this forward call has run before: leave running statistics alone */
    cdo_threads *threads;

    /* The back end's matrix product, on all threads, for layers that declare CDO_MULTIPLIES. */
    void (*multiply)(const cdo_call *call, const cdo_product *product);

    const struct cdo_kernel *kernel; /* for the back end */
    void *product_scratch;           /* for `multiply` */
    struct cdo_update *update;       /* set if the kernel is to update w[0] in place of dw[0] */
};

#endif
