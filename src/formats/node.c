#include "formats/node.h"

#include <assert.h>
#include <string.h>

cdo_status cdo_node_create(cdo_pool *pool, const cdo_message_type *type, cdo_place place,
                           cdo_node **node, cdo_error *err)
{
    CDO_TRY(CDO_NEW(pool, *node, 1, err));
    **node = (cdo_node){.type = type, .place = place};
    return CDO_OK;
}

cdo_msg cdo_node_message(const cdo_node *node, cdo_dialect dialect)
{
    return (cdo_msg){node->type, node, node->place, dialect};
}

static cdo_entry *find_entry(const cdo_node *node, const char *name)
{
    for (int i = 0; node && i < node->entry_count; i++)
        if (strcmp(node->entries[i].field->name, name) == 0)
            return &node->entries[i];
    return NULL;
}

int cdo_node_count(const cdo_node *node, const char *name)
{
    const cdo_entry *entry = find_entry(node, name);
    return entry ? entry->count : 0;
}

cdo_value *cdo_node_value(const cdo_node *node, const char *name, int index)
{
    const cdo_entry *entry = find_entry(node, name);
    return entry && index >= 0 && index < entry->count ? &entry->values[index] : NULL;
}

cdo_node *cdo_node_block(const cdo_node *node, const char *name, int index)
{
    const cdo_value *value = cdo_node_value(node, name, index);
    return value ? value->node : NULL;
}

const char *cdo_node_text(const cdo_node *node, const char *name)
{
    const cdo_value *value = cdo_node_value(node, name, 0);
    return value ? value->text : "";
}

cdo_status cdo_node_add(cdo_pool *pool, cdo_node *node, const char *name, cdo_value value,
                        cdo_error *err)
{
    cdo_entry *entry = find_entry(node, name);
    if (!entry) {
        CDO_TRY(CDO_GROW(pool, node->entries, node->entry_count, err));
        entry = &node->entries[node->entry_count++];
        *entry = (cdo_entry){.field = cdo_schema_find(node->type, name)};
        assert(entry->field);
    }
    CDO_TRY(CDO_GROW(pool, entry->values, entry->count, err));
    entry->values[entry->count++] = value;
    return CDO_OK;
}

void cdo_node_clear(cdo_node *node, const char *name)
{
    cdo_entry *entry = find_entry(node, name);
    if (entry)
        *entry = (cdo_entry){.field = entry->field};
}

cdo_status cdo_node_set(cdo_pool *pool, cdo_node *node, const char *name, cdo_value value,
                        cdo_error *err)
{
    cdo_node_clear(node, name);
    return cdo_node_add(pool, node, name, value, err);
}

cdo_status cdo_node_need_block(cdo_pool *pool, cdo_node *node, const char *name, int index,
                               cdo_place place, cdo_node **block, cdo_error *err)
{
    *block = cdo_node_block(node, name, index);
    while (!*block || cdo_node_count(node, name) <= index) {
        CDO_TRY(cdo_node_create(pool, cdo_schema_find(node->type, name)->block, place, block, err));
        CDO_TRY(cdo_node_add(pool, node, name, (cdo_value){.node = *block, .place = place}, err));
    }
    return CDO_OK;
}

/* Fields of different forks may share a number, so the position breaks ties. */
static int64_t sort_key(const cdo_node *node, const cdo_entry *entry, cdo_dialect dialect)
{
    int64_t number = cdo_schema_row_for(node->type, entry->field, dialect)->number;
    return number * node->entry_count + (entry - node->entries);
}

const cdo_entry *cdo_node_next_entry(const cdo_node *node, const cdo_entry *last,
                                     cdo_dialect dialect)
{
    const cdo_entry *next = NULL;
    int64_t after = last ? sort_key(node, last, dialect) : -1, best = INT64_MAX;
    for (int i = 0; i < node->entry_count; i++) {
        int64_t key = sort_key(node, &node->entries[i], dialect);
        if (node->entries[i].count && key > after && key < best) {
            next = &node->entries[i];
            best = key;
        }
    }
    return next;
}

cdo_value cdo_text_value(const char *text, cdo_place place)
{
    return (cdo_value){.text = text, .size = (int64_t)strlen(text), .place = place};
}
