/* SSD's PriorBox, Normalize and DetectionOutput, against values worked out by hand. */
#include "support/checker.h"

#define PRIORS(options) BINARY("PriorBox", "image", "prior_box_param { " options " }")
#define MAPS INPUT("x", 1, 1, 1, 1) INPUT("image", 1, 1, 100, 200)
#define NORMALIZE(options) UNARY("Normalize", "norm_param { " options " }")
#define DETECT(options)                                                                            \
    BINARY("DetectionOutput", "scores", "bottom: 'priors' detection_output_param { " options " }")
#define TENTHS 0.1, 0.1, 0.1, 0.1

static void priors_surround_each_cell(void **state)
{
    (void)state;
    const net_case cases[] = {
        /* 20 x 20, 40 x 40, 40 x 10 and 10 x 40 about (100, 50). The fraction of a size is dropped,
         * and a ratio that is there already is not added again. */
        {MAPS PRIORS("min_size: 20.9 max_size: 80 aspect_ratio: [1, 4, 0.25]"),
         .forward_only = true,
         .expected = {{"y",
                       VALUES(0.45, 0.4, 0.55, 0.6, 0.4, 0.3, 0.6, 0.7, 0.4, 0.45, 0.6, 0.55, 0.475,
                              0.3, 0.525, 0.7, TENTHS, TENTHS, TENTHS, TENTHS),
                       .shape = "1 x 2 x 16"}}},
        {INPUT("x", 2, 1, 1, 2) INPUT("image", 2, 1, 1, 1)
             PRIORS("min_size: 4 img_h: 10 img_w: 20 step_h: 2 step_w: 18 offset: 0.25 clip: true "
                    "variance: [1, 2, 3, 4]"),
         .forward_only = true,
         .expected = {{"y", VALUES(0.125, 0, 0.325, 0.25, 1, 0, 1, 0.25, 1, 2, 3, 4, 1, 2, 3, 4)}}},
    };
    assert_cases(cases);
}

static void normalize_gives_unit_length(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 1, 2, 1, 2) NORMALIZE("across_spatial: false channel_shared: false"),
         .given = {{"x", VALUES(3, 5, 4, -12)}, {"it:0", VALUES(5, 13)}},
         .expected = {{"y", VALUES(3, 25.0f / 13, 10.4, -12)}}},
        {INPUT("x", 1, 2, 1, 2) NORMALIZE("scale_filler { value: 10 }"), .use_fillers = true,
         .given = {{"x", VALUES(1, 2, 2, 4)}}, .expected = {{"y", VALUES(2, 4, 4, 8)}}},
        {INPUT("x", 1, 2) UNARY("Normalize", ""), .dialect = CDO_ACTION,
         .given = {{"x", VALUES(3, 4)}}, .expected = {{"y", VALUES(0.6, 0.8)}}},
        {.net = INPUT("x", 2, 5, 2, 3) NORMALIZE("across_spatial: false eps: 0.1")},
        {.net = INPUT("x", 2, 3, 2, 3) NORMALIZE("channel_shared: false")},
    };
    assert_cases(cases);
}

#define ONE_BOX(options, ...)                                                                      \
    {                                                                                              \
        INPUT("x", 1, 4)                                                                           \
        INPUT("scores", 1, 2)                                                                      \
        INPUT("priors", 1, 2, 4)                                                                   \
        DETECT("num_classes: 2 " options),                                                         \
            .forward_only = true,                                                                  \
            .given = {{"x", VALUES(1, -1, 0, 2)},                                                  \
                      {"scores", VALUES(0.25, 0.75)},                                              \
                      {"priors", VALUES(0.2, 0.4, 0.6, 0.6, 0.1, 0.2, 0.3, 0.34657359)}},          \
            .expected = {                                                                          \
                {"y", VALUES(0, 1, 0.75, __VA_ARGS__), .shape = "1 x 1 x 1 x 7"}                   \
            }                                                                                      \
    }

static void boxes_decode(void **state)
{
    (void)state;
    const net_case cases[] = {
        ONE_BOX("code_type: CORNER", 0.3, 0.2, 0.6, 1.29314718),
        ONE_BOX("code_type: CORNER_SIZE", 0.24, 0.36, 0.6, 0.738629436),
        ONE_BOX("code_type: CENTER_SIZE", 0.24, 0.26, 0.64, 0.66), /* twice as high */
        ONE_BOX("variance_encoded_in_target: true", 1.2, -0.6, 0.6, 2.6),
    };
    assert_cases(cases);
}

/* A and B overlap by 2/3 of their union, and C is apart. */
#define A 0, 0, 5, 1
#define B 1, 0, 6, 1
#define C 7, 0, 8, 1
#define THREE_BOXES(options, ...)                                                                  \
    {                                                                                              \
        INPUT("x", 1, 12)                                                                          \
        INPUT("scores", 1, 9)                                                                      \
        INPUT("priors", 1, 1, 12)                                                                  \
        DETECT("num_classes: 3 variance_encoded_in_target: true " options),                        \
            .forward_only = true,                                                                  \
            .given = {{"x", .classes = 1},                                                         \
                      {"priors", VALUES(A, B, C)},                                                 \
                      {"scores", VALUES(9, 4, 1, 9, 5, 2, 9, 6, 7)}},                              \
            .expected = {                                                                          \
                {"y", VALUES(__VA_ARGS__)}                                                         \
            }                                                                                      \
    }

static void detections_are_thinned_out(void **state)
{
    (void)state;
    const net_case cases[] = {
        THREE_BOXES("", 0, 1, 6, C, 0, 1, 5, B, 0, 2, 7, C, 0, 2, 2, B),
        THREE_BOXES("nms_param { nms_threshold: 0.7 } confidence_threshold: 2", 0, 1, 6, C, 0, 1, 5,
                    B, 0, 1, 4, A, 0, 2, 7, C),
        THREE_BOXES("nms_param { nms_threshold: 0.7 eta: 0.9 } confidence_threshold: 2", 0, 1, 6, C,
                    0, 1, 5, B, 0, 2, 7, C),
        THREE_BOXES("nms_param { top_k: 1 }", 0, 1, 6, C, 0, 2, 7, C),
        THREE_BOXES("keep_top_k: 3", 0, 1, 6, C, 0, 1, 5, B, 0, 2, 7, C),
        THREE_BOXES("keep_top_k: 2 background_label_id: 2", 0, 0, 9, A, 0, 0, 9, C),
        THREE_BOXES("keep_top_k: 0", 0, -1, -1, -1, -1, -1, -1),
    };
    assert_cases(cases);
}

#define TWO_IMAGES(options)                                                                        \
    INPUT("x", 2, 8)                                                                               \
    INPUT("scores", 2, 2)                                                                          \
    INPUT("priors", 1, 2, 4)                                                                       \
    DETECT("num_classes: 2 share_location: false " options),                                       \
        .forward_only = true,                                                                      \
        .given = {{"x", VALUES(0, 0, 0, 0, 0, 0, 0, 0, 9, 9, 9, 9, 1, 2, 3, 4)},                   \
                  {"scores", VALUES(1, 0, 0, 1)},                                                  \
                  {"priors", VALUES(A, 1, 1, 1, 1)}}

static void images_keep_their_numbers(void **state)
{
    (void)state;
    const net_case cases[] = {
        {TWO_IMAGES("confidence_threshold: 0.5"), .expected = {{"y", VALUES(1, 1, 1, 1, 2, 8, 5)}}},
        {TWO_IMAGES("confidence_threshold: 2"),
         .expected = {{"y", VALUES(0, -1, -1, -1, -1, -1, -1, 1, -1, -1, -1, -1, -1, -1),
                       .shape = "1 x 1 x 2 x 7"}}},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {MAPS PRIORS(""), .mentions = {"\"it\"", "min_size is given 0 times"}},
        {MAPS PRIORS("min_size: -1"), .mentions = {"min_size is -1"}},
        {MAPS PRIORS("min_size: 5 max_size: 5"), .mentions = {"max_size is 5"}},
        {MAPS PRIORS("min_size: [5, 6] max_size: 9"), .mentions = {"max_size", "as often"}},
        {MAPS PRIORS("min_size: 5 aspect_ratio: 0"), .mentions = {"aspect_ratio is 0"}},
        {MAPS PRIORS("min_size: 5 variance: [1, 2]"), .mentions = {"variance", "1 or 4"}},
        {MAPS PRIORS("min_size: 5 step: 1 step_h: 1"), .mentions = {"step", "not both"}},
        {MAPS PRIORS("min_size: 5 img_h: 9"), .mentions = {"img_w is 0"}},
        {INPUT("x", 3) NORMALIZE(""), .mentions = {"at least 2"}},
        {INPUT("x", 1, 4) INPUT("scores", 1, 3) INPUT("priors", 1, 2, 4) DETECT("num_classes: 2"),
         .mentions = {"\"scores\" (1 x 3)", "2 values for each of the 1 boxes"}},
        {INPUT("x", 1, 8) INPUT("scores", 1, 2) INPUT("priors", 1, 2, 4) DETECT("num_classes: 2"),
         .mentions = {"\"x\" (1 x 8)", "4 values"}},
        {INPUT("x", 1, 4) INPUT("scores", 2, 2) INPUT("priors", 1, 2, 4) DETECT("num_classes: 2"),
         .mentions = {"axis 0"}},
        {INPUT("x", 1, 4) INPUT("scores", 1, 2) INPUT("priors", 1, 1, 4) DETECT("num_classes: 2"),
         .mentions = {"\"priors\" (1 x 1 x 4)"}},
        {INPUT("x", 1, 4) INPUT("scores", 1, 2) INPUT("priors", 1, 2, 4) DETECT(""),
         .mentions = {"num_classes is not set"}},
        {INPUT("x", 1) UNARY("MultiBoxLoss", "multibox_loss_param { num_classes: 2 }"),
         .mentions = {"MultiBoxLoss", "SSD", "inference only"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(priors_surround_each_cell),
        cmocka_unit_test(normalize_gives_unit_length),
        cmocka_unit_test(boxes_decode),
        cmocka_unit_test(detections_are_thinned_out),
        cmocka_unit_test(images_keep_their_numbers),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
