/* Boxes, and the suppression of those that overlap a better one. */
#ifndef CDO_LAYERS_DETECTION_BOXES_H
#define CDO_LAYERS_DETECTION_BOXES_H

#include "base/size.h"

typedef struct cdo_box {
    float left, top, right, bottom;
} cdo_box;

static inline cdo_box cdo_box_around(float x, float y, float width, float height)
{
    return (cdo_box){x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

static inline cdo_box cdo_box_load(const float *from)
{
    return (cdo_box){from[0], from[1], from[2], from[3]};
}

static inline void cdo_box_store(cdo_box box, float *to)
{
    to[0] = box.left;
    to[1] = box.top;
    to[2] = box.right;
    to[3] = box.bottom;
}

/* Moves the centre by shift[0] widths and shift[1] heights, and multiplies the sides by
 * exp(shift[2]) and exp(shift[3]). */
cdo_box cdo_box_adjust(cdo_box box, const float *shift);

/* Into [0, right] x [0, bottom]. */
cdo_box cdo_box_clip(cdo_box box, float right, float bottom);

/* Whether the intersection over union with any of `others` exceeds `limit`. A box is
 * right - left + `edge` wide: edge is 1 for pixel numbers, and 0 for fractions of an image. */
bool cdo_box_overlaps(cdo_box box, const cdo_box *others, int64_t count, float edge, float limit);

#endif
