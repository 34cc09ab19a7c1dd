/* Whole messages in protobuf's binary format, by the numbers of one dialect. */
#ifndef CDO_FORMATS_BINARY_H
#define CDO_FORMATS_BINARY_H

#include "formats/node.h"
#include "formats/wire.h"

/* Blobs, and fields that do not read as the dialect's, stay encoded in `unread`, so nothing is lost
 * and weights are not copied. The tree points into `data`, and to `name` in its places. */
cdo_status cdo_binary_parse(cdo_pool *pool, const cdo_message_type *type, cdo_dialect dialect,
                            const char *name, const uint8_t *data, int64_t size, cdo_node **root,
                            cdo_error *err);
void cdo_binary_write(cdo_sink *sink, const cdo_node *node, cdo_dialect dialect);

#endif
