/* What the layers that pool over regions share. Bottom 0 is N x C x H x W maps, and bottom 1 has a
 * row for each region: its image, then left, top, right and bottom in that image's pixels. */
#ifndef CDO_LAYERS_DETECTION_REGIONS_H
#define CDO_LAYERS_DETECTION_REGIONS_H

#include "layers/options.h"

enum { CDO_REGION_ROW = 5 };

cdo_status cdo_regions_check_shapes(const cdo_layer *layer, const cdo_shape *in, cdo_error *err);
/* Refuses an image that is not in the batch, and a corner that is not a finite number. */
cdo_status cdo_regions_check_values(const cdo_call *call, cdo_error *err);

/* The cells of an axis of `size` that [from, to) touches. */
cdo_span cdo_cells_touched(float from, float to, int64_t size);

#endif
