#include "formats/schema.h"

#include <string.h>

const cdo_field *cdo_schema_find(const cdo_message_type *type, const char *name)
{
    for (int i = 0; i < type->count; i++)
        if (type->fields[i].name[0] == name[0] && strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    return NULL;
}

const cdo_field *cdo_schema_row_for(const cdo_message_type *type, const cdo_field *field,
                                    cdo_dialect dialect)
{
    const cdo_field *end = type->fields + type->count;
    for (const cdo_field *row = field; row < end && strcmp(row->name, field->name) == 0; row++)
        if (row->dialects & dialect)
            return row;
    return field;
}

const char *cdo_field_default_text(const cdo_field *field)
{
    if (field->text)
        return field->text;
    return field->enumeration ? field->enumeration->values[0].name : "";
}

const cdo_enum_value *cdo_enum_by_name(const cdo_enum_type *type, const char *name)
{
    for (int i = 0; i < type->count; i++)
        if (strcmp(type->values[i].name, name) == 0)
            return &type->values[i];
    return NULL;
}

const cdo_enum_value *cdo_enum_by_number(const cdo_enum_type *type, int64_t number)
{
    for (int i = 0; i < type->count; i++)
        if (type->values[i].number == number)
            return &type->values[i];
    return NULL;
}
