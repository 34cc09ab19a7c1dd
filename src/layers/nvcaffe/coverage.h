/* DetectNet's target: a grid whose cells near the middle of a box describe that box.
 *
 *   0       1
 *   1 to 4  the box's left, top, right and bottom, from the cell's corner
 *   5, 6    1 / width, 1 / height
 *   7       the cell's area over that of the coverage rectangle
 *   8 on    1 in the channel of the box's class */
#ifndef CDO_LAYERS_NVCAFFE_COVERAGE_H
#define CDO_LAYERS_NVCAFFE_COVERAGE_H

#include "layers/nvcaffe/labels.h"

typedef struct cdo_coverage {
    int64_t image[2], cells[2]; /* x, y */
    int64_t stride, channels;
    float scale, min_side, max_side; /* of the coverage rectangle */
    bool normalizes, crops;
    cdo_class_map classes;
} cdo_coverage;

cdo_status cdo_coverage_read(const cdo_layer *layer, cdo_coverage *coverage, cdo_error *err);
/* Overwrites the cells that an object covers, in the grid of one image. */
void cdo_coverage_draw(const cdo_coverage *coverage, cdo_object object, float *grid);

#endif
