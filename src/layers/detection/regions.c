#include "layers/detection/regions.h"

#include <math.h>

cdo_status cdo_regions_check_shapes(const cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    CDO_TRY(cdo_check_rank(layer, in, 0, 4, 4, err));
    if (cdo_shape_span(&in[1], 1, CDO_MAX_RANK) != CDO_REGION_ROW)
        return cdo_layer_fail(layer, err,
                              "%s must have 5 values for each region: its image, then left, top, "
                              "right and bottom",
                              cdo_bottom_text(layer, in, 1).text);
    return CDO_OK;
}

cdo_status cdo_regions_check_values(const cdo_call *call, cdo_error *err)
{
    const char *name = cdo_layer_bottom_name(call->layer, 1);
    int64_t images = call->x[0].shape.dim[0];
    for (int64_t region = 0; region < call->x[1].shape.dim[0]; region++) {
        const float *row = call->x[1].data + region * CDO_REGION_ROW;
        if (cdo_index_of(row[0], images) < 0)
            return cdo_layer_fail(call->layer, err,
                                  "region %" PRId64 " of bottom \"%s\" is in image %.9g; the first "
                                  "value of a region must be from 0 to %" PRId64,
                                  region, name, row[0], images - 1);
        for (int i = 1; i < CDO_REGION_ROW; i++)
            if (!isfinite(row[i]))
                return cdo_layer_fail(call->layer, err,
                                      "region %" PRId64 " of bottom \"%s\" has a corner at %g; "
                                      "corners must be finite numbers",
                                      region, name, row[i]);
    }
    return CDO_OK;
}

static int64_t within(float edge, int64_t size)
{
    return edge > 0 ? (edge < (double)size ? (int64_t)edge : size) : 0;
}

cdo_span cdo_cells_touched(float from, float to, int64_t size)
{
    return (cdo_span){within(floorf(from), size), within(ceilf(to), size)};
}
