/* Protobuf's text format, read into a tree by the schema's tables and printed from one. */
#ifndef CDO_FORMATS_PROTOTXT_H
#define CDO_FORMATS_PROTOTXT_H

#include "base/file.h"
#include "formats/node.h"

enum { CDO_TEXT_LIMIT_BYTES = 64 << 20, CDO_TEXT_LIMIT_VALUES = 1 << 20 };

/* `name` stands for the file in every place. A NULL `type`
 * takes a net or a solver, whichever the text is. */
cdo_status cdo_prototxt_parse(cdo_pool *pool, const cdo_message_type *type, const char *name,
                              const char *text, int64_t size, cdo_node **root, cdo_error *err);

/* The same from a file, which is refused for what it is if it holds no text. */
cdo_status cdo_prototxt_load(cdo_pool *pool, const cdo_message_type *type, const char *path,
                             cdo_node **root, cdo_error *err);

/* Adds to a field of `node` what would follow its name in a file: a value, a block or a list. All
 * of it is placed at `place`, which has no line. */
cdo_status cdo_prototxt_parse_field(cdo_pool *pool, cdo_node *node, const cdo_field *field,
                                    const char *text, cdo_place place, cdo_error *err);

/* Prints as protobuf does: a field to a line, in the order of the dialect's numbers. */
void cdo_prototxt_print(cdo_writer *writer, const cdo_node *root, cdo_dialect dialect);
/* The fewest digits that read back as the same float, or with `wide`, the same double. */
cdo_phrase cdo_real_text(double value, bool wide);

/* What to add to a message that `type` has no field `name`: the fork it comes from, the block it
 * belongs in, or a near match. Starts with "; ". */
cdo_phrase cdo_unknown_field_advice(const cdo_message_type *type, const char *name);

#endif
