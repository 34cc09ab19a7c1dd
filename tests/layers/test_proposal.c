/* Faster R-CNN's proposals, and the param_str that sets them up. */
#include "layers/detection/param_str.h"
#include "support/checker.h"

#include <string.h>

#define INPUTS(anchors2, anchors4, height, width)                                                  \
    INPUT("x", 1, anchors2, height, width)                                                         \
    INPUT("shifts", 1, anchors4, height, width) INPUT("info", 1, 3)
#define PYTHON(module, class, text)                                                                \
    BINARY("Python", "shifts",                                                                     \
           "bottom: 'info' top: 'z' python_param { module: '" module                               \
           "' layer: '" class "' param_str: \"" text "\" }")
#define PROPOSE(text) PYTHON("rpn.proposal_layer", "ProposalLayer", text)
#define PVANET(options)                                                                            \
    BINARY("Proposal", "shifts", "bottom: 'info' top: 'z' proposal_param { " options " }")
#define TESTING .phase = CDO_TEST, .forward_only = true

static void anchors_are_the_published_ones(void **state)
{
    (void)state;
    /* At scale 8 they are (-84, -40, 99, 55), (-56, -56, 71, 71) and (-36, -80, 51, 95). Decoding
     * adds 1 on the right and below, and the second cell adds 100 across. */
    const net_case cases[] = {
        {INPUTS(6, 12, 1, 2) PROPOSE("{'feat_stride': 100, 'scales': [8]}"), TESTING,
         .given = {{"x", VALUES(0, 0, 0, 0, 0, 0, 1, 4, 2, 5, 3, 6)},
                   {"shifts", .classes = 1},
                   {"info", VALUES(90, 500, 1)}},
         .expected = {{"y",
                       VALUES(0, 64, 0, 152, 89, 0, 44, 0, 172, 72, 0, 16, 0, 200, 56, 0, 0, 0, 52,
                              89, 0, 0, 0, 72, 72, 0, 0, 0, 100, 56),
                       .shape = "6 x 5"},
                      {"z", VALUES(6, 5, 4, 3, 2, 1), .shape = "6 x 1"}}},
    };
    assert_cases(cases);
}

/* Anchors of 32 x 32 at x = 8, 24 and 40. The first moves onto the second, and the third shrinks to
 * a quarter of its width. */
#define THREE_CELLS                                                                                \
    .given = {{"x", VALUES(0, 0, 0, 2, 1, 3)},                                                     \
              {"shifts", VALUES(0.5, 0, 0, 0.25, 0.25, 0.25, 0, 0, -1.38629436, 0, 0, 0)},         \
              {"info", VALUES(100, 100, 1)}}

static void overlapping_and_small_boxes_go(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUTS(2, 4, 1, 3) PROPOSE("feat_stride: 16\\nscales: 2\\nratios: [1]"), TESTING,
         THREE_CELLS, .expected = {{"y", VALUES(0, 8, 0, 40, 32)}, {"z", VALUES(2)}}},
        {INPUTS(2, 4, 1, 3) PVANET("scale: 2 ratio: 1"), TESTING, THREE_CELLS,
         .expected = {{"y", VALUES(0, 8, 0, 40, 32, 0, 36, 0, 44, 32)},
                      {"z", VALUES(2, 0), .shape = "2"}}},
        {INPUTS(2, 4, 1, 3) PVANET("scale: 2 ratio: 1 min_size: 4 post_nms_topn: 1"), TESTING,
         THREE_CELLS, .expected = {{"y", VALUES(0, 36, 0, 44, 32)}}},
        {INPUTS(2, 4, 1, 3) PVANET("scale: 2 ratio: 1 min_size: 4 pre_nms_topn: 2 nms_thresh: 1"),
         TESTING, THREE_CELLS, .expected = {{"z", VALUES(3, 2)}}},
    };
    assert_cases(cases);
}

static const char *const spellings[] = {
    "'feat_stride': 16 \n'scales': !!python/tuple [4, 8.5]",
    "{'feat_stride': 16, 'num_classes': 21, 'scales': (4, 8.5,)}",
    "{\"scales\":[4,85e-1],\"feat_stride\":16}",
    "# two scales\r\nfeat_stride : 16\r\nscales:\r\n  - 4 # small\r\n  - 8.5\r\n",
    "\tscales: 1, scales: [ 4 , +8.5 ], feat_stride: 16.0  ",
};

static void param_str_has_many_spellings(void **state)
{
    (void)state;
    for (int i = 0; i < CDO_COUNT_OF(spellings); i++) {
        cdo_error err;
        cdo_numbers scales = {0}, stride = {0}, absent = {1, {7}};
        assert_ok(cdo_param_str_find(spellings[i], "scales", &scales, &err));
        assert_ok(cdo_param_str_find(spellings[i], "feat_stride", &stride, &err));
        assert_ok(cdo_param_str_find(spellings[i], "scale", &absent, &err));
        assert_true(scales.count == 2 && scales.value[0] == 4 && scales.value[1] == 8.5);
        assert_true(stride.count == 1 && stride.value[0] == 16 && absent.value[0] == 7);
    }
}

static void damaged_param_str_is_read_or_refused(void **state)
{
    (void)state;
    cdo_random random = {1};
    for (int trial = 0; trial < 5000; trial++) {
        const char *whole = spellings[trial % CDO_COUNT_OF(spellings)];
        int64_t length = 1 + cdo_random_below(random, 3 * trial, (int64_t)strlen(whole));
        cdo_error err;
        char *text = cdo_alloc(length + 1, 1, &err); /* no larger, so that overruns show */
        memcpy(text, whole, length);
        if (trial % 4 != 0)
            text[cdo_random_below(random, 3 * trial + 1, length)] =
                (char)cdo_random_bits(random, 3 * trial + 2);
        cdo_numbers numbers = {0};
        if (cdo_param_str_find(text, "scales", &numbers, &err) != CDO_OK)
            assert_non_null(strstr(err.message, "param_str needs"));
        assert_in_range(numbers.count, 0, 3);
        cdo_free(text);
    }
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUTS(18, 36, 2, 2) PROPOSE(""), .mentions = {"\"it\"", "'feat_stride' in param_str"}},
        {INPUTS(18, 36, 2, 2) PROPOSE("'feat_stride': sixteen"),
         .mentions = {"a number", "sixteen"}},
        {INPUTS(18, 36, 2, 2) PROPOSE("{'feat_stride': 16"), .mentions = {"closing brace"}},
        {INPUTS(18, 36, 2, 2) PROPOSE("feat_stride: 16, ratios: [0]"),
         .mentions = {"'ratios'", " 0"}},
        {INPUTS(24, 48, 2, 2) PROPOSE("feat_stride: 16"),
         .mentions = {"1 x 24 x 2 x 2", "1 x 18 x 2 x 2", "9 anchors"}},
        {INPUTS(18, 18, 2, 2) PVANET(""), .mentions = {"\"shifts\"", "1 x 36 x 2 x 2"}},
        {INPUTS(18, 36, 2, 2) PVANET("scale: -1"), .mentions = {"scale", "-1"}},
        {INPUTS(18, 36, 2, 2) PYTHON("rpn.anchor_target_layer", "AnchorTargetLayer", ""),
         .mentions = {"AnchorTargetLayer", "Faster R-CNN", "inference only"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(anchors_are_the_published_ones),
        cmocka_unit_test(overlapping_and_small_boxes_go),
        cmocka_unit_test(param_str_has_many_spellings),
        cmocka_unit_test(damaged_param_str_is_read_or_refused),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
