/* ROIPooling, PSROIPooling and SmoothL1Loss. */
#include "support/checker.h"

#include <math.h>

#define ROI(options) BINARY("ROIPooling", "rois", "roi_pooling_param { " options " }")
#define PSROI(options) BINARY("PSROIPooling", "rois", "psroi_pooling_param { " options " }")
#define SMOOTH(rest) BINARY("SmoothL1Loss", "b", rest)
#define HALVES "pooled_h: 2 pooled_w: 2 spatial_scale: 0.5"
#define TWELVE                                                                                     \
    {                                                                                              \
        "x", VALUES(1, 9, 2, 3, 4, 5, 12, 6, 11, 7, 8, 10)                                         \
    }
#define REGIONS                                                                                    \
    {                                                                                              \
        "rois", VALUES(1, 0, 0, 7, 5, 0, 2, 1, 5, 9, 1, 3, 3, 3, 3)                                \
    }

static void roi_pooling_takes_maxima(void **state)
{
    (void)state;
    const net_case cases[] = {
        /* The whole map; one cell; a region whose right half is outside; one that is far away. */
        {INPUT("x", 1, 1, 3, 4) INPUT("rois", 4, 5) ROI(HALVES),
         .given = {TWELVE,
                   {"rois", VALUES(0, 0, 0, 6, 4, 0, 1, 1, 0, 0, 0, 4, 0, 10, 2, 0, 1e30, -3e38,
                                   3e38, -1e30)}},
         .expected = {{"y", VALUES(9, 12, 11, 12, 5, 5, 5, 5, 3, 0, 12, 0, 0, 0, 0, 0),
                       .shape = "4 x 1 x 2 x 2"}}},
        {INPUT("x", 2, 3, 4, 5) INPUT("rois", 3, 5, 1, 1) ROI(HALVES), .given = {REGIONS},
         .kinks = true},
    };
    assert_cases(cases);
}

static void psroi_pooling_takes_means(void **state)
{
    (void)state;
    const net_case cases[] = {
        /* Each bin is one row of two cells, in its own channel. */
        {INPUT("x", 1, 4, 1, 3) INPUT("rois", 1, 5)
             PSROI("output_dim: 1 group_size: 2 spatial_scale: 1"),
         .given = {TWELVE, {"rois", VALUES(0, 0, 0, 2, 0)}},
         .expected = {{"y", VALUES(5, 4.5, 9, 9), .shape = "1 x 1 x 2 x 2"}}},
        {INPUT("x", 2, 8, 3, 4) INPUT("rois", 3, 5)
             PSROI("output_dim: 2 group_size: 2 spatial_scale: 0.5"),
         .given = {REGIONS}},
    };
    assert_cases(cases);
}

static void threads_agree(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 53, 4, 5) INPUT("rois", 3, 5) ROI(HALVES), .given = {REGIONS}},
        {INPUT("x", 2, 400, 4, 5) INPUT("rois", 3, 5)
             PSROI("output_dim: 100 group_size: 2 spatial_scale: 0.5"),
         .given = {REGIONS}},
    };
    assert_backends_agree(cases);
}

#define PAIR INPUT("x", 2, 2) INPUT("b", 2, 2)
#define DIFFERENCES                                                                                \
    {"x", VALUES(1.5, -2, 0.2, 4)},                                                                \
    {                                                                                              \
        "b", VALUES(1, 1, 0, 2)                                                                    \
    }
#define INNER                                                                                      \
    {                                                                                              \
        "in", VALUES(1, 0, 0.5, 1)                                                                 \
    }

static void smooth_l1_has_two_pieces(void **state)
{
    (void)state;
    const net_case cases[] = {
        {PAIR SMOOTH(""), .given = {DIFFERENCES},
         .expected = {{"y", VALUES((0.125 + 2.5 + 0.02 + 1.5) / 2), .shape = "a scalar"}}},
        {PAIR INPUT("in", 2, 2) SMOOTH("bottom: 'in'"), .given = {DIFFERENCES, INNER},
         .expected = {{"y", VALUES((0.125 + 0.005 + 1.5) / 2)}}},
        {PAIR INPUT("in", 2, 2) INPUT("out", 2, 2, 1, 1)
             SMOOTH("bottom: 'in' bottom: 'out' loss_weight: 3 smooth_l1_loss_param { sigma: 2 }"),
         .given = {DIFFERENCES, INNER, {"out", VALUES(2, 1, 10, 1)}},
         .expected = {{"y", VALUES((0.75 + 0.2 + 1.875) / 2)}}},
    };
    assert_cases(cases);
}

#define MAPS INPUT("x", 2, 3, 4, 4) INPUT("rois", 1, 5)

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {MAPS ROI("pooled_h: 2"), .mentions = {"\"it\"", "pooled_w is not set"}},
        {MAPS ROI("pooled_h: 2 pooled_w: 2 spatial_scale: 0"), .mentions = {"spatial_scale is 0"}},
        {MAPS ROI(HALVES), .given = {{"rois", VALUES(2, 0, 0, 1, 1)}},
         .mentions = {"image 2", "0 to 1"}},
        {MAPS ROI(HALVES), .given = {{"rois", VALUES(0, 0, INFINITY, 1, 1)}}, .mentions = {"inf"}},
        {INPUT("x", 2, 3, 4, 4) INPUT("rois", 5, 4) ROI(HALVES), .mentions = {"5 x 4", "5 values"}},
        {MAPS PSROI("output_dim: 1 group_size: 2 spatial_scale: 1"), .mentions = {"4 channels"}},
        {INPUT("x", 2, 3) INPUT("b", 3, 2) SMOOTH(""), .mentions = {"2 x 3", "3 x 2"}},
        {PAIR SMOOTH("smooth_l1_loss_param { sigma: 0 }"), .mentions = {"sigma is 0"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(roi_pooling_takes_maxima),
        cmocka_unit_test(psroi_pooling_takes_means),
        cmocka_unit_test(threads_agree),
        cmocka_unit_test(smooth_l1_has_two_pieces),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
