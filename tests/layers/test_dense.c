/* InnerProduct and Embed. */
#include "support/checker.h"

#include <math.h>

#define PRODUCT(options) UNARY("InnerProduct", "inner_product_param { " options " }")
#define EMBED(options) UNARY("Embed", "embed_param { " options " }")

static void inner_product(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 3, 2, 3, 5) PRODUCT("num_output: 7"),
         .expected = {{"y", .shape = "3 x 7"}, {"it:0", .shape = "7 x 30"}}},
        {INPUT("x", 1, 19) PRODUCT("num_output: 1 bias_term: false")},
        {INPUT("x", 2, 3, 5) PRODUCT("num_output: 4 axis: -1 transpose: true"),
         .expected = {{"y", .shape = "2 x 3 x 4"}, {"it:0", .shape = "5 x 4"}}},
        {INPUT("x", 2, 3) PRODUCT("num_output: 4 axis: 0"), .expected = {{"y", .shape = "4"}}},
        {INPUT("x", 1, 2) PRODUCT("num_output: 2"),
         .given = {{"x", VALUES(1, 10)}, {"it:0", VALUES(1, 2, 3, 4)}, {"it:1", VALUES(100, 200)}},
         .expected = {{"y", VALUES(121, 243)}}},
    };
    assert_cases(cases);
    const net_case large[] = {{INPUT("x", 13, 131) PRODUCT("num_output: 67")}};
    assert_backends_agree(large);
}

static void embed(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 4, 3) EMBED("num_output: 7 input_dim: 5"), .given = {{"x", .classes = 5}},
         .expected = {{"y", .shape = "4 x 3 x 7"}}},
        {INPUT("x", 3) EMBED("num_output: 2 input_dim: 2 bias_term: false"),
         .given = {{"x", VALUES(1, 0, 1)}, {"it:0", VALUES(1, 2, 3, 4)}},
         .expected = {{"y", VALUES(3, 4, 1, 2, 3, 4)}}},
    };
    assert_cases(cases);
    const net_case large[] = {
        {INPUT("x", 30, 10) EMBED("num_output: 200 input_dim: 9"), .given = {{"x", .classes = 9}}}};
    assert_backends_agree(large);
}

static void refusals(void **state)
{
    (void)state;
#define TOKENS INPUT("x", 2) EMBED("num_output: 2 input_dim: 5")
    const refusal_case cases[] = {
        {INPUT("x", 2, 3) PRODUCT("num_output: 0"), {"\"it\"", "num_output is 0"}},
        {INPUT("x", 2) PRODUCT("num_output: 1"), {"axis is 1"}},
        {INPUT("x", 1, 100000, 100000) PRODUCT("num_output: 2000000000"), {"past the limit"}},
        {INPUT("x", 2) EMBED("num_output: 2"), {"input_dim is not set"}},
        {TOKENS, {"holds 5 at position 1", "from 0 to 4"}, .given = {{"x", VALUES(0, 5)}}},
        {TOKENS, {"holds -0.5"}, .given = {{"x", VALUES(-0.5f, 0)}}},
        {TOKENS, {"holds inf"}, .given = {{"x", VALUES(INFINITY, 0)}}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inner_product),
        cmocka_unit_test(embed),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
