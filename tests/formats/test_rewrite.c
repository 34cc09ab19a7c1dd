/* Whole messages through the printer and the binary format, and the upgrade tools on top. */
#include "base/random.h"
#include "formats/binary.h"
#include "formats/prototxt.h"
#include "formats/rewrite.h"
#include "support/documents.h"

#include <string.h>

#define BYTES(literal) literal, sizeof(literal) - 1

typedef struct generator {
    cdo_pool pool;
    cdo_random random;
    uint64_t draws;
    cdo_dialect dialect;
} generator;

static int64_t draw(generator *g, int64_t limit)
{
    return cdo_random_below(g->random, g->draws++, limit);
}

static cdo_node *random_node(generator *g, const cdo_message_type *type);

static cdo_value random_value(generator *g, const cdo_field *row)
{
    static const char *const texts[] = {"", "plain", "\"quoted\" \\ 'too' #", "é\n\t\0011\x7f\xff"};
    uint64_t bits = cdo_random_bits(g->random, g->draws++);
    float narrow;
    cdo_value value = {.integer = (int64_t)bits}; /* as a double, these bits are any number too */
    memcpy(&narrow, &bits, sizeof narrow);
    if (row->block)
        value.node = random_node(g, row->block);
    else if (row->enumeration)
        value.text = row->enumeration->values[draw(g, row->enumeration->count)].name;
    else if (cdo_field_is_text(row))
        value = cdo_text_value(texts[draw(g, CDO_COUNT_OF(texts))], (cdo_place){0});
    else if (row->kind == CDO_FIELD_FLOAT)
        value.real = narrow;
    else if (row->kind == CDO_FIELD_BOOL)
        value.integer = draw(g, 2);
    else if (row->kind == CDO_FIELD_INT32 || row->kind == CDO_FIELD_UINT32)
        value.integer =
            row->kind == CDO_FIELD_INT32 ? (int64_t)(int32_t)bits : (int64_t)(uint32_t)bits;
    return value;
}

/* Blobs are left out, since the binary reader keeps them encoded. */
static cdo_node *random_node(generator *g, const cdo_message_type *type)
{
    cdo_error err;
    cdo_node *node;
    assert_ok(cdo_node_create(&g->pool, type, (cdo_place){0}, &node, &err));
    for (int i = 0; i < type->count; i++) {
        const cdo_field *row = &type->fields[i];
        if (!(row->dialects & g->dialect) || row->block == &cdo_schema_blob_proto)
            continue;
        for (int64_t count = row->required ? 1 : draw(g, row->repeated ? 3 : 2); count > 0; count--)
            assert_ok(cdo_node_add(&g->pool, node, row->name, random_value(g, row), &err));
    }
    return node;
}

static void random_messages_round_trip(void **state)
{
    (void)state;
    for (uint64_t trial = 0; trial < 42; trial++) {
        cdo_error err;
        generator g = {.random = {trial}, .dialect = (cdo_dialect)(1 << trial % 7)};
        const cdo_message_type *type = trial % 2 ? &cdo_schema_solver : &cdo_schema_layer;
        cdo_node *want = random_node(&g, type), *got;

        cdo_writer *writer;
        assert_ok(cdo_writer_open("text", &writer, &err));
        cdo_prototxt_print(writer, want, g.dialect);
        assert_ok(cdo_writer_commit(writer, &err));
        assert_ok(cdo_prototxt_load(&g.pool, type, "text", &got, &err));
        assert_same_message(cdo_node_message(got, g.dialect), cdo_node_message(want, g.dialect));

        cdo_sink counter = {0}, sink = {0};
        cdo_binary_write(&counter, want, g.dialect);
        assert_ok(CDO_NEW(&g.pool, sink.memory, counter.size, &err));
        cdo_binary_write(&sink, want, g.dialect);
        assert_ok(cdo_binary_parse(&g.pool, type, g.dialect, "binary", sink.memory, sink.size, &got,
                                   &err));
        assert_same_message(cdo_node_message(got, g.dialect), cdo_node_message(want, g.dialect));
        cdo_pool_release(&g.pool);
    }
}

static void assert_rewrites(cdo_rewrite_kind kind, const char *old, size_t old_size,
                            const char *want, size_t want_size)
{
    cdo_error err;
    cdo_file file;
    write_bytes("file", old, (int64_t)old_size);
    assert_ok(cdo_rewrite(kind, "file", "file", CDO_DIALECT_DETECT, NULL, &err));
    assert_ok(cdo_file_open(&file, "file", CDO_HUGE, &err));
    assert_int_equal(file.size, want_size);
    assert_memory_equal(file.data, want, want_size);
    cdo_file_close(&file);
}

static void text_is_upgraded(void **state)
{
    (void)state;
    assert_rewrites(CDO_NET_TEXT,
                    BYTES("input: 'x' layers { blobs_lr: 0.1 type: RELU name: 'r' } name: 'n'"),
                    BYTES("name: \"n\"\n"
                          "layer {\n  name: \"input\"\n  type: \"Input\"\n  top: \"x\"\n}\n"
                          "layer {\n  name: \"r\"\n  type: \"ReLU\"\n"
                          "  param {\n    lr_mult: 0.1\n  }\n}\n"));
    assert_rewrites(CDO_SOLVER_TEXT, BYTES("solver_type: NESTEROV solver_mode: CPU"),
                    BYTES("solver_mode: CPU\ntype: \"Nesterov\"\n"));
    /* These forks have neither Input layers nor `type`. */
    assert_rewrites(CDO_NET_TEXT, BYTES("input: 'x' layer { type: 'BN' }"),
                    BYTES("input: \"x\"\nlayer {\n  type: \"BN\"\n}\n"));
    assert_rewrites(CDO_SOLVER_TEXT, BYTES("solver_type: SGD richness: 1"),
                    BYTES("solver_type: SGD\nrichness: 1\n"));
}

#define BLOB "\x0a\x2a\x04\0\0\x80\x3f\x3a\x02\x08\x01"

static cdo_status rewrite_binary(const char *path, cdo_error *err)
{
    return cdo_rewrite(CDO_NET_BINARY, path, "/dev/null", CDO_DIALECT_DETECT, NULL, err);
}

static void binary_is_upgraded(void **state)
{
    (void)state;
    /* layers { name, type: LRN, blobs, blobs_lr: 2, lrn_param { local_size: 3, a fork's field 9 } }
     */
    static const char old[] =
        "\x0a\x01n\x12\x1d\x22\x01p\x28\x0f\x32" BLOB "\x3d\0\0\0\x40\x92\x01\x04\x08\x03\x48\x07";
    assert_rewrites(CDO_NET_BINARY, BYTES(old),
                    BYTES("\x0a\x01n\xa2\x06\x22\x0a\x01p\x12\x03LRN\x32\x05\x1d\0\0\0\x40\x3a" BLOB
                          "\xb2\x07\x04\x08\x03\x48\x07"));
    write_bytes("old", BYTES(old));
    assert_int_equal(sweep_damage("old", rewrite_binary, 2000), 0);
    sweep_allocations("old", rewrite_binary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(random_messages_round_trip),
                                       scratch_test(text_is_upgraded),
                                       scratch_test(binary_is_upgraded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
