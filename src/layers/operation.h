/* The arithmetic that a back end may speed up or fuse, in terms that hold for every dialect.
 *
 * A layer whose work is one of these operations describes it in `layer->operation` during setup.
 * Back ends read that description and never the layer's options, so a fork's variant or alias gets
 * the fast kernels by describing itself. The layer's own kernels remain the definition. */
#ifndef CDO_LAYERS_OPERATION_H
#define CDO_LAYERS_OPERATION_H

#include "layers/call.h"

typedef enum cdo_operation_kind {
    CDO_OP_OTHER,
    CDO_OP_CONVOLUTION,
    CDO_OP_INNER_PRODUCT,
    CDO_OP_POOLING,
    CDO_OP_UNPOOLING, /* SegNet's Upsample: values and a mask */
    CDO_OP_RELU,
    CDO_OP_DROPOUT,
    CDO_OP_LRN,
    CDO_OP_NORMALIZE,
    CDO_OP_SUM,     /* of all bottoms, with no coefficients */
    CDO_OP_CONCAT,  /* along axis 1 */
    CDO_OP_SOFTMAX, /* along axis 1 */
    CDO_OP_SOFTMAX_LOSS
} cdo_operation_kind;

enum { CDO_MAX_SPATIAL = CDO_MAX_RANK - 1 };

/* Bottom i gives top i. Parameter 0 is outputs x inputs/groups x kernel, or for a transposed
 * convolution inputs x outputs/groups x kernel. Parameter 1, if any, is the bias. */
typedef struct cdo_convolution {
    bool transposed;
    int axis, spatial; /* the channel axis, and how many follow it */
    int64_t outputs, groups;
    int64_t kernel[CDO_MAX_SPATIAL], stride[CDO_MAX_SPATIAL];
    int64_t pad[CDO_MAX_SPATIAL], dilation[CDO_MAX_SPATIAL];
} cdo_convolution;

/* Parameter 0 is outputs x inputs, or the reverse if transposed. Parameter 1, if any, is the bias.
 */
typedef struct cdo_inner_product {
    int axis;
    int64_t outputs, inputs;
    bool transposed;
} cdo_inner_product;

/* Over height and width. A second top is the mask. The top's shape settles the rounding. */
typedef struct cdo_pooling {
    bool average, global; /* a global window is the whole input, whatever `kernel` says */
    int64_t kernel[2], stride[2], pad[2];
} cdo_pooling;

/* Across channels: y = x * (k + alpha / size * the window's sum of squares) ^ -beta. */
typedef struct cdo_lrn {
    int64_t size;
    float alpha, beta, k;
} cdo_lrn;

/* Per channel (axis 1): y = scale * (x - mean) / sqrt(variance + eps) + shift, where each part is
 * optional. That covers BatchNorm, the forks' BN, and Scale and Bias with one value a channel. */
typedef struct cdo_normalize {
    enum { CDO_NO_STATISTICS, CDO_BATCH_STATISTICS, CDO_STORED_STATISTICS } statistics;
    float eps;
    int scale, shift; /* which parameters; -1 for none */
    /* For stored statistics: works out each channel's mean and variance from the parameters. */
    void (*load)(const struct cdo_layer *layer, const cdo_tensor *w, float *mean, float *variance);
    /* For batch statistics, optional: moves the running ones, given the batch's mean and biased
     * variance over `count` values a channel. */
    void (*record)(const cdo_call *call, const float *mean, const float *variance, int64_t count);
} cdo_normalize;

/* Scores along axis 1 and labels, one top:
 * loss = -sum(weight[label] * log(max(p[label], FLT_MIN))) / divisor. */
typedef struct cdo_softmax_loss {
    bool has_ignore;
    int64_t ignore;
    const float *class_weights; /* NULL for all 1 */
    /* Refuses a label that is no class, and otherwise gives the divisor, which is at least 1. */
    cdo_status (*check_labels)(const struct cdo_layer *layer, const cdo_shape *scores,
                               const float *labels, double *divisor, cdo_error *err);
} cdo_softmax_loss;

typedef struct cdo_operation {
    cdo_operation_kind kind;
    union {
        cdo_convolution convolution;
        cdo_inner_product inner_product;
        cdo_pooling pooling;
        float negative_slope; /* ReLU */
        /* Dropout keeps a value if cdo_random_uniform(call->random, i) >= ratio, where i counts
         * through the whole batch by sample, then pixel, then channel. */
        float dropout_ratio;
        cdo_lrn lrn;
        cdo_normalize normalize;
        cdo_softmax_loss softmax_loss;
    };
} cdo_operation;

#endif
