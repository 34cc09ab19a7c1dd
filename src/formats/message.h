/* Reading a parsed protobuf message by field name.
 *
 * Names, types and defaults come from the schema. Any dialect's field can be read in any dialect;
 * asking for a field that no dialect has, or for the wrong type, is our own bug and asserts. A
 * field that was not written gives its default (0, false or "" where the schema has none). The
 * plain getters give the last value of a repeated field. */
#ifndef CDO_FORMATS_MESSAGE_H
#define CDO_FORMATS_MESSAGE_H

#include "base/error.h"
#include "base/shape.h"
#include "formats/dialect.h"

#include <stdbool.h>

/* A handle, passed by value, that is valid while its document lives. */
typedef struct cdo_msg {
    const struct cdo_message_type *type;
    const struct cdo_node *node; /* NULL for a block that was not written */
    cdo_place place;             /* of the block, or else of the nearest block around it */
    cdo_dialect dialect;         /* chooses among defaults */
} cdo_msg;

bool cdo_msg_has(cdo_msg msg, const char *field);
int cdo_msg_count(cdo_msg msg, const char *field);

int64_t cdo_msg_int(cdo_msg msg, const char *field);
float cdo_msg_float(cdo_msg msg, const char *field);
bool cdo_msg_bool(cdo_msg msg, const char *field);
const char *cdo_msg_string(cdo_msg msg, const char *field);
/* The value's name, such as "MAX". */
const char *cdo_msg_enum(cdo_msg msg, const char *field);
bool cdo_msg_enum_is(cdo_msg msg, const char *field, const char *name);
/* A block that was not written reads as all defaults. */
cdo_msg cdo_msg_child(cdo_msg msg, const char *field);
/* Where the field was written, or else where its message was. */
cdo_place cdo_msg_place(cdo_msg msg, const char *field);

/* Value `index` of a repeated field, in constant time. */
int64_t cdo_msg_int_at(cdo_msg msg, const char *field, int index);
float cdo_msg_float_at(cdo_msg msg, const char *field, int index);
bool cdo_msg_bool_at(cdo_msg msg, const char *field, int index);
const char *cdo_msg_string_at(cdo_msg msg, const char *field, int index);
const char *cdo_msg_enum_at(cdo_msg msg, const char *field, int index);
cdo_msg cdo_msg_child_at(cdo_msg msg, const char *field, int index);
cdo_place cdo_msg_place_at(cdo_msg msg, const char *field, int index);

/* Reads a BlobShape, and refuses one that cdo_shape_valid would. */
cdo_status cdo_msg_shape(cdo_msg blob_shape, cdo_shape *shape, cdo_error *err);

#endif
