/* Bringing old nets and solvers to the current format, as Caffe does on loading them. */
#ifndef CDO_FORMATS_UPGRADE_H
#define CDO_FORMATS_UPGRADE_H

#include "base/log.h"
#include "formats/node.h"

/* V0 and V1 `layers` become `layer`. */
cdo_status cdo_upgrade_layers(cdo_pool *pool, cdo_node *net, const cdo_log *log, cdo_error *err);
/* `input` and its shapes become a first layer, of type Input, named "input". */
cdo_status cdo_upgrade_inputs(cdo_pool *pool, cdo_node *net, cdo_error *err);
/* A BatchNorm with three `param` blocks has their multipliers zeroed. */
cdo_status cdo_upgrade_batch_norm(cdo_pool *pool, cdo_node *net, cdo_dialect dialect,
                                  cdo_error *err);
/* `solver_type` becomes `type`, and replaces it. */
cdo_status cdo_upgrade_solver_type(cdo_pool *pool, cdo_node *solver, cdo_error *err);
/* The same, but refuses a solver that has both. */
cdo_status cdo_upgrade_solver(cdo_pool *pool, cdo_node *solver, cdo_error *err);

/* Today's name for a V0 type ("conv") or a V1 type ("CONVOLUTION"), or NULL. */
const char *cdo_upgrade_type_name(const char *old_name);

#endif
