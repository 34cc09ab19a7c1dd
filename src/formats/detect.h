/* Telling a dialect from what a file holds. */
#ifndef CDO_FORMATS_DETECT_H
#define CDO_FORMATS_DETECT_H

#include "base/log.h"
#include "formats/node.h"

/* The dialects that a layer of this type can come from. */
unsigned cdo_dialects_of_type(const char *type, int bottom_count);
/* Those of `possible` that agree with the clue; all of them if none does. */
unsigned cdo_dialects_narrow(unsigned possible, unsigned clue);
/* The plainest of several. */
cdo_dialect cdo_dialects_choose(unsigned possible);

/* The dialect of an upgraded net or solver, with the nets inside it. Notes a choice that stays
 * open and changes the result. */
cdo_dialect cdo_dialect_detect(const cdo_node *root, cdo_dialect of_weights, const cdo_log *log);

#endif
