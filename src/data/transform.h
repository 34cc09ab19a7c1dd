/* Caffe's transform: crop, mirror, then (value - mean) * scale.
 *
 * It comes in two halves. A loading thread cuts the window out and keeps it in its stored type, a
 * quarter of the size for 8-bit images. The forward pass then makes floats, straight into the top.
 */
#ifndef CDO_DATA_TRANSFORM_H
#define CDO_DATA_TRANSFORM_H

#include "base/random.h"
#include "data/image.h"
#include "formats/message.h"

/* Each is its own size in bytes. */
typedef enum cdo_value_type { CDO_UINT8 = 1, CDO_UINT16 = 2, CDO_FLOAT32 = 4 } cdo_value_type;

/* Values that lie elsewhere: planar, or with the channels of a pixel together. */
typedef struct cdo_view {
    const void *data;
    cdo_value_type type;
    int64_t channels, height, width;
    bool interleaved;
} cdo_view;

cdo_view cdo_view_of_image(const cdo_image *image);
cdo_view cdo_view_of_mask(const cdo_image *mask);
float cdo_view_value(const cdo_view *view, int64_t index);
cdo_shape cdo_view_shape(const cdo_view *view);

/* Refuses the first NaN or infinity, by its index. */
cdo_status cdo_check_finite(const float *values, int64_t count, cdo_error *err);

enum { CDO_MAX_SCALE_RATIOS = 16 };

typedef struct cdo_transform {
    float scale;
    int64_t crop_height, crop_width; /* 0 for no crop */
    bool random_crop, mirror;
    /* `mean` is an image from a file, or else `mean_count` values: none, one, or one a channel. */
    float *mean;
    int mean_count;
    const char *mean_file;
    cdo_shape mean_shape; /* channels x height x width */
    bool mean_after_crop; /* the mean image fits the result, and is not cut or mirrored */

    /* The video forks' additions. */
    bool mean_repeats; /* the mean values go round the channels */
    bool is_flow;      /* mirroring also turns v into 255 - v in the even channels */
    int fixed_places;  /* how many a random crop chooses from; 0 for anywhere */
    /* The sides of a random window, as shares of the shorter side. A height and a width are at most
     * `max_distort` places apart in this list. */
    int ratio_count;
    float ratios[CDO_MAX_SCALE_RATIOS];
    int64_t max_distort;
} cdo_transform;

/* From a TransformationParameter. Release the transform whether this succeeds or not. */
cdo_status cdo_transform_read(cdo_transform *transform, cdo_msg options, bool training,
                              cdo_error *err);
cdo_status cdo_transform_read_mean(cdo_transform *transform, const char *path, cdo_error *err);
/* Then adds fix_crop, multi_scale, is_flow and their kin. */
cdo_status cdo_transform_read_crops(cdo_transform *transform, cdo_msg options, cdo_error *err);
void cdo_transform_release(cdo_transform *transform);

/* Refuses a view that is smaller than the crop or does not fit the mean. */
cdo_status cdo_transform_check(const cdo_transform *transform, const cdo_view *view,
                               cdo_error *err);

typedef struct cdo_cut {
    cdo_rectangle window;
    bool mirrored;
} cdo_cut;

cdo_cut cdo_transform_choose(const cdo_transform *transform, const cdo_view *view,
                             cdo_random stream);

/* That choice's window, for a random crop. */
cdo_rectangle cdo_transform_random_window(const cdo_transform *transform, const cdo_view *view,
                                          cdo_random stream);

/* Start from {0}, and reuse it. */
typedef struct cdo_rescaler {
    cdo_image plane;
    cdo_buffer result;
} cdo_rescaler;

/* With multi_scale, resizes the cut's window to the crop. The view and the cut then describe the
 * rescaler's result, so a mean image is read from its top left corner, as in the fork. */
cdo_status cdo_transform_rescale(const cdo_transform *transform, cdo_view *view, cdo_cut *cut,
                                 cdo_rescaler *rescaler, cdo_error *err);

/* A window of a view, planar and already mirrored. Start from {0}, and reuse it. */
typedef struct cdo_piece {
    cdo_buffer values;
    cdo_value_type type;
    int64_t channels;
    cdo_cut cut;
} cdo_piece;

cdo_status cdo_piece_cut(cdo_piece *piece, const cdo_view *view, cdo_cut cut, cdo_error *err);
/* Writes one channel as floats. A NULL transform leaves the values as they are. */
void cdo_piece_emit(const cdo_piece *piece, int64_t channel, const cdo_transform *transform,
                    float *plane);

#endif
