/* Every message and field of Caffe and its forks, as tables. The rows are in schema/. */
#ifndef CDO_FORMATS_SCHEMA_H
#define CDO_FORMATS_SCHEMA_H

#include "base/size.h"
#include "formats/dialect.h"

typedef enum cdo_field_kind {
    CDO_FIELD_INT32,
    CDO_FIELD_INT64,
    CDO_FIELD_UINT32,
    CDO_FIELD_FLOAT,
    CDO_FIELD_DOUBLE,
    CDO_FIELD_BOOL,
    CDO_FIELD_STRING,
    CDO_FIELD_BYTES,
    CDO_FIELD_ENUM,
    CDO_FIELD_BLOCK
} cdo_field_kind;

typedef struct cdo_enum_value {
    const char *name;
    int number;
} cdo_enum_value;

typedef struct cdo_enum_type {
    const cdo_enum_value *values;
    int count;
} cdo_enum_type;

typedef struct cdo_field {
    const char *name;
    int number;
    cdo_field_kind kind;
    unsigned dialects;
    bool repeated, packed, required;
    bool path;                /* --remap applies */
    bool takes_fraction_zero; /* an integer that some forks declare a float: 2.0 is allowed */
    double value;             /* the default of a number or a bool */
    const char *text;         /* that of a string or an enum; NULL for "" or the first value */
    const cdo_enum_type *enumeration;
    const struct cdo_message_type *block;
} cdo_field;

typedef struct cdo_message_type {
    const char *name;
    const cdo_field *fields;
    int count;
} cdo_message_type;

extern const cdo_message_type cdo_schema_solver, cdo_schema_net, cdo_schema_layer,
    cdo_schema_v1_layer, cdo_schema_blob_proto;

static inline bool cdo_field_is_integer(const cdo_field *field)
{
    return field->kind == CDO_FIELD_INT32 || field->kind == CDO_FIELD_INT64 ||
           field->kind == CDO_FIELD_UINT32;
}

static inline bool cdo_field_is_real(const cdo_field *field)
{
    return field->kind == CDO_FIELD_FLOAT || field->kind == CDO_FIELD_DOUBLE;
}

static inline bool cdo_field_is_text(const cdo_field *field)
{
    return field->kind == CDO_FIELD_STRING || field->kind == CDO_FIELD_BYTES;
}

/* The first row of that name, which stands for the field in every dialect, or NULL. */
const cdo_field *cdo_schema_find(const cdo_message_type *type, const char *name);
/* The row that gives a field's number and default in one dialect, or else its first row. */
const cdo_field *cdo_schema_row_for(const cdo_message_type *type, const cdo_field *field,
                                    cdo_dialect dialect);
/* The default of a string or an enum. */
const char *cdo_field_default_text(const cdo_field *field);

const cdo_enum_value *cdo_enum_by_name(const cdo_enum_type *type, const char *name);
const cdo_enum_value *cdo_enum_by_number(const cdo_enum_type *type, int64_t number);

#endif
