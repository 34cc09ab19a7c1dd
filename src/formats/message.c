#include "formats/message.h"

#include "formats/node.h"

#include <assert.h>
#include <string.h>

enum { LAST = -1 };

typedef struct lookup {
    const cdo_field *row;   /* the dialect's own */
    const cdo_value *value; /* NULL if it was not written */
} lookup;

static lookup look_up(cdo_msg msg, const char *name, int index)
{
    const cdo_field *field = cdo_schema_find(msg.type, name);
    assert(field);
    int count = cdo_node_count(msg.node, name);
    assert(index >= LAST && index < cdo_max(count, 1));
    return (lookup){cdo_schema_row_for(msg.type, field, msg.dialect),
                    cdo_node_value(msg.node, name, index == LAST ? count - 1 : index)};
}

bool cdo_msg_has(cdo_msg msg, const char *field)
{
    return cdo_msg_count(msg, field) > 0;
}

int cdo_msg_count(cdo_msg msg, const char *field)
{
    assert(cdo_schema_find(msg.type, field));
    return cdo_node_count(msg.node, field);
}

int64_t cdo_msg_int_at(cdo_msg msg, const char *field, int index)
{
    lookup found = look_up(msg, field, index);
    assert(cdo_field_is_integer(found.row));
    return found.value ? found.value->integer : (int64_t)found.row->value;
}

float cdo_msg_float_at(cdo_msg msg, const char *field, int index)
{
    lookup found = look_up(msg, field, index);
    if (found.row->takes_fraction_zero)
        return (float)cdo_msg_int_at(msg, field, index);
    assert(cdo_field_is_real(found.row));
    return (float)(found.value ? found.value->real : found.row->value);
}

bool cdo_msg_bool_at(cdo_msg msg, const char *field, int index)
{
    lookup found = look_up(msg, field, index);
    assert(found.row->kind == CDO_FIELD_BOOL);
    return found.value ? found.value->integer != 0 : found.row->value != 0;
}

const char *cdo_msg_string_at(cdo_msg msg, const char *field, int index)
{
    lookup found = look_up(msg, field, index);
    assert(cdo_field_is_text(found.row));
    return found.value ? found.value->text : cdo_field_default_text(found.row);
}

const char *cdo_msg_enum_at(cdo_msg msg, const char *field, int index)
{
    lookup found = look_up(msg, field, index);
    assert(found.row->kind == CDO_FIELD_ENUM);
    return found.value ? found.value->text : cdo_field_default_text(found.row);
}

cdo_msg cdo_msg_child_at(cdo_msg msg, const char *field, int index)
{
    lookup found = look_up(msg, field, index);
    assert(found.row->kind == CDO_FIELD_BLOCK);
    if (found.value)
        return cdo_node_message(found.value->node, msg.dialect);
    return (cdo_msg){found.row->block, NULL, msg.place, msg.dialect};
}

cdo_place cdo_msg_place_at(cdo_msg msg, const char *field, int index)
{
    assert(cdo_schema_find(msg.type, field));
    const cdo_value *value = cdo_node_value(msg.node, field, index);
    return value ? value->place : msg.place;
}

int64_t cdo_msg_int(cdo_msg msg, const char *field)
{
    return cdo_msg_int_at(msg, field, LAST);
}

float cdo_msg_float(cdo_msg msg, const char *field)
{
    return cdo_msg_float_at(msg, field, LAST);
}

bool cdo_msg_bool(cdo_msg msg, const char *field)
{
    return cdo_msg_bool_at(msg, field, LAST);
}

const char *cdo_msg_string(cdo_msg msg, const char *field)
{
    return cdo_msg_string_at(msg, field, LAST);
}

const char *cdo_msg_enum(cdo_msg msg, const char *field)
{
    return cdo_msg_enum_at(msg, field, LAST);
}

bool cdo_msg_enum_is(cdo_msg msg, const char *field, const char *name)
{
    const char *value = cdo_msg_enum(msg, field);
    assert(cdo_enum_by_name(cdo_schema_find(msg.type, field)->enumeration, name));
    return strcmp(value, name) == 0;
}

cdo_msg cdo_msg_child(cdo_msg msg, const char *field)
{
    return cdo_msg_child_at(msg, field, LAST);
}

cdo_place cdo_msg_place(cdo_msg msg, const char *field)
{
    return cdo_msg_place_at(msg, field, cdo_msg_count(msg, field) - 1);
}

cdo_status cdo_msg_shape(cdo_msg blob_shape, cdo_shape *shape, cdo_error *err)
{
    int rank = cdo_msg_count(blob_shape, "dim");
    if (rank > CDO_MAX_RANK)
        return cdo_fail_at(err, blob_shape.place, "this shape has %d axes; use at most %d", rank,
                           CDO_MAX_RANK);
    *shape = (cdo_shape){.rank = rank};
    for (int i = 0; i < rank; i++) {
        shape->dim[i] = cdo_msg_int_at(blob_shape, "dim", i);
        if (shape->dim[i] < 0)
            return cdo_fail_at(err, cdo_msg_place_at(blob_shape, "dim", i),
                               "dim is %" PRId64 "; write the size of the axis, 0 or more",
                               shape->dim[i]);
    }
    if (!cdo_shape_valid(shape))
        return cdo_fail_at(err, blob_shape.place,
                           "the shape %s has more than the %" PRId64
                           " values that a blob may hold; make it smaller",
                           cdo_shape_text(shape).text, CDO_MAX_COUNT);
    return CDO_OK;
}
