/* BatchNorm, without scale or shift. Its blobs are decaying sums of the batches' means and unbiased
 * variances, and the matching sum of weights by which to divide them. */
#include "layers/normalization/normalize.h"

#include <math.h>

enum { MEAN_SUM, VARIANCE_SUM, WEIGHT };

typedef struct batch_norm {
    float fraction; /* of the sums that each batch keeps */
} batch_norm;

static void load(const cdo_layer *layer, const cdo_tensor *w, float *mean, float *variance)
{
    (void)layer;
    float weight = w[WEIGHT].data[0], factor = weight == 0 ? 0 : 1 / weight;
    for (int64_t c = 0, channels = cdo_shape_count(&w->shape); c < channels; c++) {
        mean[c] = factor * w[MEAN_SUM].data[c];
        variance[c] = factor * w[VARIANCE_SUM].data[c];
    }
}

static void record(const cdo_layer *layer, const cdo_tensor *w, const float *mean,
                   const float *variance, int64_t count)
{
    float fraction = ((const batch_norm *)layer->state)->fraction;
    float unbias = count > 1 ? (float)count / (float)(count - 1) : 1;
    for (int64_t c = 0, channels = cdo_shape_count(&w->shape); c < channels; c++) {
        w[MEAN_SUM].data[c] = fraction * w[MEAN_SUM].data[c] + mean[c];
        w[VARIANCE_SUM].data[c] = fraction * w[VARIANCE_SUM].data[c] + unbias * variance[c];
    }
    w[WEIGHT].data[0] = fraction * w[WEIGHT].data[0] + 1;
}

static cdo_status batch_norm_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "batch_norm_param");
    if (options.dialect == CDO_NVCAFFE || cdo_msg_bool(options, "scale_bias") ||
        cdo_msg_has(options, "scale_filler") || cdo_msg_has(options, "bias_filler"))
        return cdo_layer_fail_at(layer, options.place, err,
                                 "NVIDIA's BatchNorm, with scale and bias built in, is not "
                                 "supported; use a plain BatchNorm and a Scale layer");
    batch_norm *b = layer->state;
    bool stored = cdo_msg_has(options, "use_global_stats")
                      ? cdo_msg_bool(options, "use_global_stats")
                      : layer->phase == CDO_TEST;
    cdo_normalize n = {.statistics = stored ? CDO_STORED_STATISTICS : CDO_BATCH_STATISTICS,
                       .scale = -1,
                       .shift = -1,
                       .load = load,
                       .record = record};
    CDO_TRY(cdo_option_float_in(layer, options, "eps", 0, INFINITY, &n.eps, err));
    if (options.dialect == CDO_NVCAFFE17)
        n.eps = fmaxf(n.eps, 1e-5f);
    CDO_TRY(
        cdo_option_float_in(layer, options, "moving_average_fraction", 0, 1, &b->fraction, err));
    CDO_TRY(cdo_normalize_describe(layer, in, n, err));
    for (int i = MEAN_SUM; i <= WEIGHT; i++)
        CDO_TRY(cdo_layer_add_statistic(layer, CDO_SHAPE(i == WEIGHT ? 1 : cdo_shape_dim(in, 1)), 0,
                                        err));
    return CDO_OK;
}

const cdo_layer_type cdo_layer_batch_norm = {
    .name = "BatchNorm",
    .summary = "Gives each channel mean 0 and variance 1, by the batch's statistics in TRAIN and "
               "the stored ones in TEST.",
    .options = "batch_norm_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .state_size = sizeof(batch_norm),
    .setup = batch_norm_setup,
    CDO_NORMALIZE_KERNELS,
};
