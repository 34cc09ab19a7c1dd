#include "formats/binary.h"

#include <string.h>

enum { MOST_VALUES = 1 << 22 };

typedef struct reader {
    cdo_pool *pool;
    cdo_dialect dialect;
    cdo_place place;
    int64_t value_count;
    cdo_error *err;
} reader;

static int wire_type(const cdo_field *row)
{
    if (cdo_field_is_real(row))
        return row->kind == CDO_FIELD_FLOAT ? CDO_FIXED32 : CDO_FIXED64;
    return cdo_field_is_text(row) || row->block ? CDO_DELIMITED : CDO_VARINT;
}

static bool is_well_formed(const uint8_t *data, int64_t size)
{
    cdo_wire wire = cdo_wire_over(data, size);
    for (cdo_wire_field field; cdo_wire_next(&wire, &field);)
        continue;
    return !wire.fault;
}

/* Takes one number from a field's payload, which may hold a packed run of them. */
static bool take_number(const cdo_field *row, cdo_wire *run, cdo_value *value)
{
    if (cdo_field_is_real(row)) {
        float narrow;
        bool wide = row->kind == CDO_FIELD_DOUBLE;
        size_t size = wide ? sizeof value->real : sizeof narrow;
        if (run->end - run->at < (ptrdiff_t)size)
            return false;
        memcpy(wide ? (void *)&value->real : (void *)&narrow, run->at, size);
        if (!wide)
            value->real = narrow;
        run->at += size;
        return true;
    }
    uint64_t bits;
    if (!cdo_wire_varint(run, &bits))
        return false;
    if (!row->enumeration) {
        value->integer = (int64_t)bits;
        return true;
    }
    const cdo_enum_value *choice = cdo_enum_by_number(row->enumeration, (int64_t)bits);
    value->text = choice ? choice->name : NULL;
    return choice != NULL;
}

/* The dialect's row for a field, if the field reads as that. */
static const cdo_field *row_of(const reader *r, const cdo_message_type *type,
                               const cdo_wire_field *field)
{
    const cdo_field *row = type->fields, *end = row + type->count;
    while (row < end && !(row->number == field->number && row->dialects & r->dialect))
        row++;
    if (row == end ||
        (field->type != wire_type(row) && !(row->repeated && field->type == CDO_DELIMITED)))
        return NULL;
    if (wire_type(row) == CDO_DELIMITED)
        return !row->block || is_well_formed(field->data, field->size) ? row : NULL;
    cdo_value value;
    for (cdo_wire run = cdo_wire_over(field->data, field->size); run.at < run.end;)
        if (!take_number(row, &run, &value))
            return NULL;
    return row;
}

/* As in protobuf, the last value of a field that is not repeated wins. */
static cdo_status store(reader *r, cdo_node *node, const cdo_field *row, cdo_value value)
{
    if (++r->value_count > MOST_VALUES)
        return cdo_fail_at(r->err, r->place,
                           "it has over %d settings, which is the limit; check that it is a net",
                           MOST_VALUES);
    return (row->repeated ? cdo_node_add : cdo_node_set)(r->pool, node, row->name, value, r->err);
}

static cdo_status read_message(reader *r, cdo_node *node, const uint8_t *data, int64_t size);

static cdo_status read_field(reader *r, cdo_node *node, const cdo_field *row,
                             const cdo_wire_field *field)
{
    cdo_value value = {.place = r->place};
    if (row->block) {
        value.node = row->repeated ? NULL : cdo_node_block(node, row->name, 0); /* blocks merge */
        if (!value.node)
            CDO_TRY(cdo_node_create(r->pool, row->block, r->place, &value.node, r->err));
        CDO_TRY(read_message(r, value.node, field->data, field->size));
        return store(r, node, row, value);
    }
    if (cdo_field_is_text(row)) {
        char *text;
        CDO_TRY(CDO_NEW(r->pool, text, field->size + 1, r->err));
        value.text = memcpy(text, field->data, (size_t)field->size);
        value.size = field->size;
        return store(r, node, row, value);
    }
    for (cdo_wire run = cdo_wire_over(field->data, field->size); take_number(row, &run, &value);)
        CDO_TRY(store(r, node, row, value));
    return CDO_OK;
}

static void copy_unread(const reader *r, cdo_sink *sink, const cdo_message_type *type,
                        const uint8_t *data, int64_t size)
{
    cdo_wire wire = cdo_wire_over(data, size);
    for (cdo_wire_field field; cdo_wire_next(&wire, &field); data = wire.at)
        if (!row_of(r, type, &field))
            cdo_sink_bytes(sink, data, wire.at - data);
}

static cdo_status read_message(reader *r, cdo_node *node, const uint8_t *data, int64_t size)
{
    cdo_sink counter = {0}, kept = {0};
    if (node->type == &cdo_schema_blob_proto) {
        node->unread = data;
        node->unread_bytes = size;
        return CDO_OK;
    }
    copy_unread(r, &counter, node->type, data, size);
    if (counter.size && !node->unread) {
        CDO_TRY(CDO_NEW(r->pool, kept.memory, counter.size, r->err));
        copy_unread(r, &kept, node->type, data, size);
        node->unread = kept.memory;
        node->unread_bytes = kept.size;
    }
    cdo_wire wire = cdo_wire_over(data, size);
    for (cdo_wire_field field; cdo_wire_next(&wire, &field);) {
        const cdo_field *row = row_of(r, node->type, &field);
        if (row)
            CDO_TRY(read_field(r, node, row, &field));
    }
    return CDO_OK;
}

cdo_status cdo_binary_parse(cdo_pool *pool, const cdo_message_type *type, cdo_dialect dialect,
                            const char *name, const uint8_t *data, int64_t size, cdo_node **root,
                            cdo_error *err)
{
    reader r = {.pool = pool, .dialect = dialect, .place = {.file = name}, .err = err};
    if (!is_well_formed(data, size))
        return cdo_fail_at(err, r.place, "it is cut off or damaged; download or copy it again");
    CDO_TRY(cdo_node_create(pool, type, r.place, root, err));
    return read_message(&r, *root, data, size);
}

static void put_payload(cdo_sink *sink, const cdo_field *row, const cdo_value *value,
                        cdo_dialect dialect)
{
    if (row->block)
        cdo_binary_write(sink, value->node, dialect);
    else if (cdo_field_is_text(row))
        cdo_sink_bytes(sink, value->text, value->size);
    else if (row->kind == CDO_FIELD_FLOAT)
        cdo_sink_bytes(sink, &(float){(float)value->real}, sizeof(float));
    else if (row->kind == CDO_FIELD_DOUBLE)
        cdo_sink_bytes(sink, &value->real, sizeof(double));
    else if (row->enumeration)
        cdo_sink_varint(sink, (uint64_t)cdo_enum_by_name(row->enumeration, value->text)->number);
    else
        cdo_sink_varint(sink, (uint64_t)value->integer);
}

/* One tag, and `count` values after it. */
static void put_run(cdo_sink *sink, const cdo_field *row, const cdo_value *values, int count,
                    cdo_dialect dialect)
{
    if (row->packed || wire_type(row) == CDO_DELIMITED) {
        cdo_sink counter = {0};
        for (int i = 0; i < count; i++)
            put_payload(&counter, row, &values[i], dialect);
        cdo_sink_begin_block(sink, row->number, counter.size);
    } else {
        cdo_sink_tag(sink, row->number, wire_type(row));
    }
    for (int i = 0; i < count; i++)
        put_payload(sink, row, &values[i], dialect);
}

void cdo_binary_write(cdo_sink *sink, const cdo_node *node, cdo_dialect dialect)
{
    for (const cdo_entry *entry = NULL; (entry = cdo_node_next_entry(node, entry, dialect));) {
        const cdo_field *row = cdo_schema_row_for(node->type, entry->field, dialect);
        int run = row->packed ? entry->count : 1;
        for (int i = 0; i < entry->count; i += run)
            put_run(sink, row, &entry->values[i], run, dialect);
    }
    cdo_sink_bytes(sink, node->unread, node->unread_bytes);
}
