/* Rewriting an old file in the current format, as Caffe's upgrade_* tools do. `to` may be `from`.
 * Comments are lost, as they are there. */
#ifndef CDO_FORMATS_REWRITE_H
#define CDO_FORMATS_REWRITE_H

#include "base/log.h"
#include "formats/dialect.h"

typedef enum cdo_rewrite_kind { CDO_NET_TEXT, CDO_NET_BINARY, CDO_SOLVER_TEXT } cdo_rewrite_kind;

/* `dialect` may be CDO_DIALECT_DETECT. What that dialect could not read back is left as it was. */
cdo_status cdo_rewrite(cdo_rewrite_kind kind, const char *from, const char *to, cdo_dialect dialect,
                       const cdo_log *log, cdo_error *err);

#endif
