/* Interp, the one-bottom Upsample and Crop. */
#include "support/checker.h"

#include <math.h>

#define INTERP(options) UNARY("Interp", "interp_param { " options " }")
#define UPSAMPLE(options) UNARY("Upsample", "upsample_param { " options " }")
#define CROP(options) BINARY("Crop", "like", "crop_param { " options " }")
#define IMAGE INPUT("x", 2, 3, 5, 7)

static void interp(void **state)
{
    (void)state;
    const net_case cases[] = {
        {IMAGE INTERP("zoom_factor: 2"), .expected = {{"y", .shape = "2 x 3 x 9 x 13"}}},
        {IMAGE INTERP("shrink_factor: 3"), .expected = {{"y", .shape = "2 x 3 x 2 x 3"}}},
        {IMAGE INTERP("shrink_factor: 2 zoom_factor: 3"),
         .expected = {{"y", .shape = "2 x 3 x 7 x 10"}}},
        {IMAGE INTERP("zoom_factor: 1 height: 2 width: 2"),
         .expected = {{"y", .shape = "2 x 3 x 5 x 7"}}},
        {IMAGE INTERP("height: 1 width: 11 pad_end: -1")},
        {INPUT("x", 1, 2, 1, 1) INTERP("height: 3 width: 4")},
        {IMAGE INPUT("like", 2, 1, 4, 9) BINARY("Interp", "like", ""),
         .expected = {{"y", .shape = "2 x 3 x 4 x 9"}}},
    };
    assert_cases(cases);
}

/* Bilinear resizing is a sum over all pixels, weighted by a tent around the sampled point. */
static void interp_matches_tent_weights(void **state)
{
    (void)state;
    enum { HEIGHT = 6, WIDTH = 8, ROWS = 7, COLUMNS = 4 };
    net_case spec = {.net = INPUT("x", 1, 1, 6, 8)
                         INTERP("height: 7 width: 4 pad_beg: -1 pad_end: -2")};
    fixture f;
    cdo_error err;
    assert_ok(fixture_run(&f, &spec, "reference", 1, &err));
    const float *x = fixture_values(&f, "x");
    float want[ROWS][COLUMNS] = {{0}};
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < COLUMNS; c++)
            for (int h = 0; h < HEIGHT; h++)
                for (int w = 0; w < WIDTH; w++)
                    want[r][c] +=
                        (float)(x[h * WIDTH + w] * fmax(0, 1 - fabs(1 + r * 2.0 / 6 - h)) *
                                fmax(0, 1 - fabs(1 + c * 4.0 / 3 - w)));
    assert_close("y", fixture_values(&f, "y"), (const float *)want, ROWS * COLUMNS, 1e-6);
    fixture_close(&f);
}

static void upsample(void **state)
{
    (void)state;
    const net_case cases[] = {
        {IMAGE UPSAMPLE("scale: 3"), .expected = {{"y", .shape = "2 x 3 x 15 x 21"}}},
        {IMAGE UPSAMPLE("scale: 1")},
        {INPUT("x", 2, 2) UPSAMPLE("scale: 2"), .given = {{"x", VALUES(1, 2, 3, 4)}},
         .expected = {{"y", VALUES(1, 1, 2, 2, 1, 1, 2, 2, 3, 3, 4, 4, 3, 3, 4, 4)}}},
    };
    assert_cases(cases);
}

static void crop(void **state)
{
    (void)state;
    const net_case cases[] = {
        {IMAGE INPUT("like", 2, 9, 3, 4) CROP("offset: 2"),
         .expected = {{"y", .shape = "2 x 3 x 3 x 4"}}},
        {IMAGE INPUT("like", 1, 2, 5, 3) CROP("axis: 0 offset: [1, 1, 0, 3]")},
        {INPUT("x", 1, 1, 3, 3) INPUT("like", 1, 1, 2, 1) CROP("offset: [1, 2]"),
         .given = {{"x", VALUES(1, 2, 3, 4, 5, 6, 7, 8, 9)}}, .expected = {{"y", VALUES(6, 9)}}},
    };
    assert_cases(cases);
}

static void on_threads(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3, 20, 21) INTERP("zoom_factor: 3")},
        {INPUT("x", 2, 3, 40, 41) UPSAMPLE("scale: 2")},
        {INPUT("x", 2, 3, 90, 91) INPUT("like", 1, 1, 80, 81) CROP("offset: 3")},
    };
    assert_backends_agree(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {IMAGE INTERP("height: 3"), {"\"it\"", "size is not set"}},
        {IMAGE INTERP("zoom_factor: 0"), {"zoom_factor is 0"}},
        {IMAGE INTERP("zoom_factor: 2 pad_beg: 1"), {"pad_beg is 1", "at most 0"}},
        {IMAGE INTERP("zoom_factor: 2 pad_end: -5"), {"no pixels left"}},
        {IMAGE INTERP("zoom_factor: 2147483647"), {"past the limit"}},
        {IMAGE UPSAMPLE("scale: 0"), {"scale is 0"}},
        {IMAGE UPSAMPLE("upsample_h: 9 upsample_w: 9"), {"upsample_h", "second bottom"}},
        {IMAGE INPUT("like", 2, 3, 4, 4) CROP("offset: 2"),
         {"2 x 3 x 4 x 4", "2 x 3 x 5 x 7", "axis 2"}},
        {IMAGE INPUT("like", 2, 3, 4, 4) CROP("offset: [0, 0, 0]"), {"3 times", "2 axes"}},
        {IMAGE INPUT("like", 2, 3) CROP(""), {"\"like\"", "at least 4"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interp),     cmocka_unit_test(interp_matches_tent_weights),
        cmocka_unit_test(upsample),   cmocka_unit_test(crop),
        cmocka_unit_test(on_threads), cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
