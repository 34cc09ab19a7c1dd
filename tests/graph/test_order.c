/* Cases in which fusion or sharing could change what a net means. */
#include "support/checker.h"

#include <string.h>

#define STATISTICS "param { name: 'm' } param { name: 'v' } param { name: 'n' } "

static void fusion_keeps_the_meaning(void **state)
{
    (void)state;
    const net_case cases[] = {
        /* The sum's other input has a shape that depends on the data. */
        {INPUT("x", 2, 3, 2, 2) INPUT("keep", 2)
             NAMED("kept", "Filter", "bottom: 'x' bottom: 'keep' top: 'kept'")
                 NAMED("scaled", "Scale", "bottom: 'x' top: 'scaled'")
                     NAMED("sum", "Eltwise", "bottom: 'kept' bottom: 'scaled' top: 'y'"),
         .given = {{"keep", VALUES(1, 1), .fixed = true}}},
        /* "second" reads the statistics that "first" has just moved. */
        {INPUT("x", 4, 3, 4, 4) NAMED("first", "BatchNorm", "bottom: 'x' top: 'first' " STATISTICS)
             NAMED("second", "BatchNorm",
                   "bottom: 'x' top: 'second' batch_norm_param { use_global_stats: true "
                   "} " STATISTICS) NAMED("bent", "TanH", "bottom: 'second' top: 'bent'")
                 NAMED("sum", "Eltwise", "bottom: 'bent' bottom: 'first' top: 'y'")},
    };
    assert_backends_agree(cases);
}

static void repeated_names_pair_off_in_order(void **state)
{
    (void)state;
    const char *text = INPUT("x", 4, 3) NAMED(
        "ip", "InnerProduct", "bottom: 'x' top: 'a' inner_product_param { num_output: 3 }")
        NAMED("ip", "InnerProduct", "bottom: 'a' top: 'b' inner_product_param { num_output: 3 }");
    cdo_error err;
    cdo_document *document;
    cdo_net *train, *test;
    assert_ok(cdo_document_parse_net("net", text, (int64_t)strlen(text), &(cdo_load_options){0},
                                     &document, &err));
    cdo_msg proto = cdo_document_root(document);
    assert_ok(cdo_net_create(proto, &(cdo_net_options){0}, &train, &err));
    assert_ok(cdo_net_create(proto, &(cdo_net_options){.phase = CDO_TEST, .shares_with = train},
                             &test, &err));
    for (int i = 1; i <= 2; i++)
        assert_ptr_equal(test->layers[i].params[0].param, train->layers[i].params[0].param);
    cdo_net_destroy(test);
    cdo_net_destroy(train);
    cdo_document_destroy(document);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(fusion_keeps_the_meaning),
                                       cmocka_unit_test(repeated_names_pair_off_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
