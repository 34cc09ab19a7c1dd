/* Every layer type, by name. */
#ifndef CDO_LAYERS_REGISTRY_H
#define CDO_LAYERS_REGISTRY_H

#include "layers/layer.h"

/* The type that a LayerParameter means in its dialect. An unknown one is refused by name and line,
 * with a near match or the fork it comes from. */
cdo_status cdo_layer_type_find(cdo_msg proto, const cdo_layer_type **type, cdo_error *err);

int cdo_layer_type_count(void);
const cdo_layer_type *cdo_layer_type_at(int index);

#endif
