/* Applying --set and --remap to a tree. Making them is in document.h. */
#ifndef CDO_FORMATS_OVERRIDES_H
#define CDO_FORMATS_OVERRIDES_H

#include "formats/document.h"
#include "formats/node.h"

struct cdo_overrides {
    cdo_pool pool;
    int set_count, remap_count;
    struct cdo_set *sets;
    struct cdo_remap *remaps;
};

/* `overrides` may be NULL in each of these. */

/* The --set flags that name a field of this solver or net itself. */
cdo_status cdo_overrides_set_fields(cdo_overrides *overrides, cdo_pool *pool, cdo_node *root,
                                    cdo_error *err);
/* Those that name its layers. */
cdo_status cdo_overrides_set_layers(cdo_overrides *overrides, cdo_pool *pool, cdo_node *net,
                                    cdo_error *err);
/* Every path in the tree. */
cdo_status cdo_overrides_remap_paths(const cdo_overrides *overrides, cdo_pool *pool, cdo_node *root,
                                     cdo_error *err);

#endif
