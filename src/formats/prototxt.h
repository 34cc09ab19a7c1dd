/* Protobuf's text format, read into a tree by the schema's tables. */
#ifndef CDO_FORMATS_PROTOTXT_H
#define CDO_FORMATS_PROTOTXT_H

#include "formats/node.h"

enum { CDO_TEXT_LIMIT_BYTES = 64 << 20, CDO_TEXT_LIMIT_VALUES = 1 << 20 };

/* `name` stands for the file in every place, so it must live as long as `pool`. */
cdo_status cdo_prototxt_parse(cdo_pool *pool, const cdo_message_type *type, const char *name,
                              const char *text, int64_t size, cdo_node **root, cdo_error *err);

/* Adds to a field of `node` what would follow its name in a file: a value, a block or a list. All
 * of it is placed at `place`, which has no line. */
cdo_status cdo_prototxt_parse_field(cdo_pool *pool, cdo_node *node, const cdo_field *field,
                                    const char *text, cdo_place place, cdo_error *err);

/* What to add to a message that `type` has no field `name`: the fork it comes from, the block it
 * belongs in, or a near match. Starts with "; ". */
cdo_phrase cdo_unknown_field_advice(const cdo_message_type *type, const char *name);

#endif
