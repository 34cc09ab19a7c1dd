/* DetectNet's random changes to a training image. */
#ifndef CDO_LAYERS_NVCAFFE_AUGMENT_H
#define CDO_LAYERS_NVCAFFE_AUGMENT_H

#include "layers/nvcaffe/warp.h"
#include "layers/options.h"

typedef struct cdo_augmentation {
    float hue_prob, desaturation_prob, flip_prob, scale_prob, rotation_prob, crop_prob;
    float max_hue_degrees, max_desaturation, min_scale, max_scale, max_degrees;
    int64_t shift[2];
} cdo_augmentation;

/* A change in HSV. {0} is none. */
typedef struct cdo_tint {
    float hue_degrees, desaturation;
} cdo_tint;

cdo_status cdo_augmentation_read(const cdo_layer *layer, cdo_augmentation *options, cdo_error *err);

/* Both take the stream of one image. */
cdo_tint cdo_augmentation_tint(const cdo_augmentation *options, cdo_random stream);
cdo_warp cdo_augmentation_warp(const cdo_augmentation *options, cdo_random stream,
                               const int64_t from[2], const int64_t to[2]);

/* Changes `count` pixels of planar BGR in place; the planes are `pitch` apart. */
void cdo_tint_apply(cdo_tint tint, float *pixels, int64_t count, int64_t pitch);

#endif
