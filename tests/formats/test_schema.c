/* The rules that the hand-kept schema tables must follow. */
#include "formats/schema.h"
#include "support/testing.h"

#include <string.h>

static void check_pair(const cdo_message_type *type, const cdo_field *early, const cdo_field *late)
{
    bool share_dialect = early->dialects & late->dialects & CDO_ALL_DIALECTS;
    if (strcmp(early->name, late->name) != 0) {
        if (share_dialect && early->number == late->number)
            fail_now("%s: %s and %s share a number", type->name, early->name, late->name);
        return;
    }
    if (share_dialect || early->kind != late->kind || early->block != late->block ||
        early->path != late->path)
        fail_now("%s.%s: its rows overlap or disagree", type->name, late->name);
    if (strcmp(late[-1].name, late->name) != 0)
        fail_now("%s.%s: its rows are not together", type->name, late->name);
    if (late->repeated && !cdo_schema_find(type, late->name)->repeated)
        fail_now("%s.%s: the repeated row must come first", type->name, late->name);
}

/* Returns the number of rows seen. The limit on depth is what bounds the parser's recursion. */
static int check_message(const cdo_message_type *type, int depth)
{
    assert_true(depth < 8);
    int rows = type->count;
    for (int i = 0; i < type->count; i++) {
        const cdo_field *row = &type->fields[i];
        assert_true(row->dialects != 0 && row->number > 0);
        if (row->enumeration && !cdo_enum_by_name(row->enumeration, cdo_field_default_text(row)))
            fail_now("%s.%s: its default is not among its values", type->name, row->name);
        for (int j = 0; j < i; j++)
            check_pair(type, &type->fields[j], row);
        if (row->block)
            rows += check_message(row->block, depth + 1);
    }
    return rows;
}

static void tables_are_consistent(void **state)
{
    (void)state;
    assert_true(check_message(&cdo_schema_solver, 0) > 1000);
}

static void numbers_follow_the_dialect(void **state)
{
    (void)state;
    const cdo_field *scale = cdo_schema_find(&cdo_schema_layer, "scale_param");
    assert_int_equal(cdo_schema_row_for(&cdo_schema_layer, scale, CDO_BVLC)->number, 142);
    assert_int_equal(cdo_schema_row_for(&cdo_schema_layer, scale, CDO_ACTION)->number, 160);
    assert_ptr_equal(cdo_schema_row_for(&cdo_schema_layer, scale, CDO_SEGNET), scale);
}

static void dialects_have_names(void **state)
{
    (void)state;
    cdo_error err;
    cdo_dialect parsed;
    for (unsigned dialect = 1; dialect < CDO_ALL_DIALECTS; dialect <<= 1) {
        assert_ok(cdo_dialect_parse(cdo_dialect_name(dialect), &parsed, &err));
        assert_int_equal(parsed, dialect);
    }
    assert_refused(cdo_dialect_parse("intel", &parsed, &err), "intel", "bvlc", "ssd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tables_are_consistent),
                                       cmocka_unit_test(numbers_follow_the_dialect),
                                       cmocka_unit_test(dialects_have_names)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
