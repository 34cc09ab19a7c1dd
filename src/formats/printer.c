/* Printing a tree as prototxt. */
#include "formats/prototxt.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

cdo_phrase cdo_real_text(double value, bool wide)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), host = uselocale(plain);
    cdo_phrase text = {"nan"};
    for (int digits = 6; digits <= 17 && !isnan(value); digits++) {
        text = (cdo_phrase){""};
        cdo_phrase_add(&text, "%.*g", digits, value);
        double again = strtod(text.text, NULL);
        if (wide ? again == value : (float)again == (float)value)
            break;
    }
    uselocale(host);
    if (plain)
        freelocale(plain);
    return text;
}

/* Strings keep their UTF-8, which protobuf reads back as it is. */
static void print_string(cdo_writer *writer, const cdo_value *value, bool binary)
{
    cdo_writer_printf(writer, "\"");
    for (int64_t i = 0; i < value->size; i++) {
        uint8_t c = (uint8_t)value->text[i];
        if (c < ' ' || c == 0x7f || (binary && c > 0x7f))
            cdo_writer_printf(writer, "\\%03o", c);
        else
            cdo_writer_printf(writer, "%s%c", c == '"' || c == '\\' ? "\\" : "", c);
    }
    cdo_writer_printf(writer, "\"");
}

static void print_scalar(cdo_writer *writer, const cdo_field *field, const cdo_value *value)
{
    if (cdo_field_is_integer(field))
        cdo_writer_printf(writer, "%" PRId64, value->integer);
    else if (cdo_field_is_real(field))
        cdo_writer_printf(writer, "%s",
                          cdo_real_text(value->real, field->kind == CDO_FIELD_DOUBLE).text);
    else if (cdo_field_is_text(field))
        print_string(writer, value, field->kind == CDO_FIELD_BYTES);
    else if (field->kind == CDO_FIELD_BOOL)
        cdo_writer_printf(writer, "%s", value->integer ? "true" : "false");
    else
        cdo_writer_printf(writer, "%s", value->text);
}

static void print_node(cdo_writer *writer, const cdo_node *node, cdo_dialect dialect, int indent)
{
    for (const cdo_entry *entry = NULL; (entry = cdo_node_next_entry(node, entry, dialect));) {
        const cdo_field *field = entry->field;
        for (int i = 0; i < entry->count; i++) {
            cdo_writer_printf(writer, "%*s%s%s", indent, "", field->name,
                              field->block ? " {\n" : ": ");
            if (field->block) {
                print_node(writer, entry->values[i].node, dialect, indent + 2);
                cdo_writer_printf(writer, "%*s}", indent, "");
            } else {
                print_scalar(writer, field, &entry->values[i]);
            }
            cdo_writer_printf(writer, "\n");
        }
    }
}

void cdo_prototxt_print(cdo_writer *writer, const cdo_node *root, cdo_dialect dialect)
{
    print_node(writer, root, dialect, 0);
}
