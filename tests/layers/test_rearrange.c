/* Tile, Permute and ShuffleChannel. */
#include "support/checker.h"

#define TILE(options) UNARY("Tile", "tile_param { " options " }")
#define PERMUTE(order) UNARY("Permute", "permute_param { order: [" order "] }")
#define SHUFFLE(group) UNARY("ShuffleChannel", "shuffle_channel_param { group: " #group " }")
#define SIX                                                                                        \
    {                                                                                              \
        "x", VALUES(1, 2, 3, 4, 5, 6)                                                              \
    }

static void values_move(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3) TILE("tiles: 2"), .given = {SIX},
         .expected = {{"y", VALUES(1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6), .shape = "2 x 6"}}},
        {.net = INPUT("x", 2, 3, 2) TILE("tiles: 3 axis: 0")},
        {INPUT("x", 1, 2, 3) PERMUTE("0, 2"), .given = {SIX},
         .expected = {{"y", VALUES(1, 4, 2, 5, 3, 6), .shape = "1 x 3 x 2"}}},
        {.net = INPUT("x", 2, 3, 4, 2) PERMUTE("0, 2, 3, 1")},
        {.net = INPUT("x", 2, 3) PERMUTE("0, 1")},
        {INPUT("x", 1, 6, 1, 1) SHUFFLE(2), .given = {SIX},
         .expected = {{"y", VALUES(1, 4, 2, 5, 3, 6), .shape = "1 x 6 x 1 x 1"}}},
        {.net = INPUT("x", 2, 6, 2, 3) SHUFFLE(3)},
    };
    assert_cases(cases);
}

static void check_order(const int *order)
{
    cdo_error err;
    cdo_phrase net = {INPUT("x", 5, 1, 37, 401)};
    cdo_phrase_add(&net, PERMUTE("%d, %d, %d, %d"), order[0], order[1], order[2], order[3]);
    net_case spec = {.net = net.text, .forward_only = true};
    fixture f;
    assert_ok(fixture_run(&f, &spec, NULL, 3, &err));
    cdo_tensor x = fixture_find(&f, "x"), y = fixture_find(&f, "y");
    const int64_t *dim = x.shape.dim;
    for (int64_t i = 0; i < cdo_shape_count(&x.shape); i++) {
        int64_t at[4] = {i / dim[3] / dim[2] / dim[1], i / dim[3] / dim[2] % dim[1],
                         i / dim[3] % dim[2], i % dim[3]};
        int64_t moved = 0;
        for (int axis = 0; axis < 4; axis++)
            moved = moved * y.shape.dim[axis] + at[order[axis]];
        if (y.data[moved] != x.data[i])
            fail_now("value %" PRId64 " went astray in %s", i, net.text);
    }
    fixture_close(&f);
}

static void permute_takes_every_order(void **state)
{
    (void)state;
    for (int code = 0; code < 256; code++) {
        int order[4] = {code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6};
        if ((1 << order[0] | 1 << order[1] | 1 << order[2] | 1 << order[3]) == 15)
            check_order(order);
    }
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUT("x", 2, 3) TILE(""), .mentions = {"\"it\"", "tiles is not set"}},
        {INPUT("x", 2, 3) TILE("tiles: -1"), .mentions = {"tiles is -1"}},
        {INPUT("x", 2, 100000) TILE("tiles: 2000000000"), .mentions = {"\"it\"", "limit"}},
        {INPUT("x", 2, 3) PERMUTE("2"), .mentions = {"order is 2", "2 x 3"}},
        {INPUT("x", 2, 3) PERMUTE("1, 1"), .mentions = {"order is 1", "only once"}},
        {INPUT("x", 2, 6, 1, 1) SHUFFLE(4), .mentions = {"group is 4", "6 channels"}},
        {INPUT("x", 2, 6, 1, 1) SHUFFLE(0), .mentions = {"group is 0"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_move),
        cmocka_unit_test(permute_takes_every_order),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
