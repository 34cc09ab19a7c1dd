/* How DetectNet moves an image and its boxes: flip, scale, rotate, then crop. The pixels are
 * resampled once for all four, with OpenCV's bicubic filter. */
#ifndef CDO_LAYERS_NVCAFFE_WARP_H
#define CDO_LAYERS_NVCAFFE_WARP_H

#include "base/threads.h"

/* Every pair is x, then y. */
typedef struct cdo_warp {
    int64_t from[2], to[2]; /* the sizes before and after */
    bool flip;
    double scaled[2]; /* the size after scaling */
    double sine, cosine;
    double canvas[2]; /* the size after rotating */
    double offset[2]; /* of the crop, on the canvas */
} cdo_warp;

typedef struct cdo_rect {
    float start[2], size[2];
} cdo_rect;

/* A plain resize, for the caller to adjust. */
cdo_warp cdo_warp_stretch(const int64_t from[2], const int64_t to[2]);
/* Turns the scaled image clockwise, and makes the canvas just hold it. */
void cdo_warp_rotate(cdo_warp *warp, double degrees);

/* A rotation moves a box's centre and keeps its size. */
cdo_rect cdo_warp_box(const cdo_warp *warp, cdo_rect box);

int64_t cdo_warp_scratch_bytes(const cdo_warp *warp);
/* Whatever comes from outside the image is 0. */
void cdo_warp_planes(const cdo_warp *warp, int64_t planes, const float *from, float *to,
                     void *scratch, cdo_threads *threads);

#endif
