/* A message in memory, as the readers build it and the upgrades and overrides edit it. Everyone
 * else reads it through message.h. All of a tree lives in one pool. */
#ifndef CDO_FORMATS_NODE_H
#define CDO_FORMATS_NODE_H

#include "base/memory.h"
#include "formats/message.h"
#include "formats/schema.h"

typedef struct cdo_node cdo_node;

typedef struct cdo_value {
    union {
        int64_t integer; /* a bool too */
        double real;
        const char *text; /* a string, bytes, or an enum value's name */
        cdo_node *node;
    };
    int64_t size; /* of a string or bytes, which also have a terminator */
    cdo_place place;
} cdo_value;

/* The values of one field. */
typedef struct cdo_entry {
    const cdo_field *field; /* as cdo_schema_find gives it */
    int count;
    cdo_value *values;
} cdo_entry;

struct cdo_node {
    const cdo_message_type *type;
    cdo_place place;
    int entry_count;
    cdo_entry *entries; /* in the order of first appearance; adding a field may move them */
    /* Encoded fields that the binary reader passed over, for the binary writer to put back. */
    const uint8_t *unread;
    int64_t unread_bytes;
};

cdo_status cdo_node_create(cdo_pool *pool, const cdo_message_type *type, cdo_place place,
                           cdo_node **node, cdo_error *err);
cdo_msg cdo_node_message(const cdo_node *node, cdo_dialect dialect);

/* In all of these, `name` must be a field of the node's type. A NULL node reads as empty. */
int cdo_node_count(const cdo_node *node, const char *name);
/* NULL past the last value. */
cdo_value *cdo_node_value(const cdo_node *node, const char *name, int index);
cdo_node *cdo_node_block(const cdo_node *node, const char *name, int index);
/* The first value of a string or enum field, or "". */
const char *cdo_node_text(const cdo_node *node, const char *name);

cdo_status cdo_node_add(cdo_pool *pool, cdo_node *node, const char *name, cdo_value value,
                        cdo_error *err);
/* Makes `value` the only one. */
cdo_status cdo_node_set(cdo_pool *pool, cdo_node *node, const char *name, cdo_value value,
                        cdo_error *err);
void cdo_node_clear(cdo_node *node, const char *name);
/* Block `index` of a field, made at `place`, with any before it, if it is missing. */
cdo_status cdo_node_need_block(cdo_pool *pool, cdo_node *node, const char *name, int index,
                               cdo_place place, cdo_node **block, cdo_error *err);

/* For the writers: the written field that follows `last` (NULL at first) in the order of the
 * dialect's numbers, or NULL. */
const cdo_entry *cdo_node_next_entry(const cdo_node *node, const cdo_entry *last,
                                     cdo_dialect dialect);

/* Keeps the pointer. */
cdo_value cdo_text_value(const char *text, cdo_place place);

#endif
