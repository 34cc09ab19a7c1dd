/* DetectNet's Python layers: clustering and scoring. */
#include "support/checker.h"
#include "support/training.h"

#include "layers/nvcaffe/grouping.h"

#include <math.h>
#include <string.h>

#define PYTHON(module, class, text)                                                                \
    "python_param { module: 'caffe.layers.detectnet." module                                       \
    "' layer: '" class "' "                                                                        \
                       "param_str: '" text "' }"
#define TRUTH(text) BINARY("Python", "b", PYTHON("clustering", "ClusterGroundtruth", text))
#define DETECT(text) BINARY("Python", "b", PYTHON("clustering", "ClusterDetections", text))
#define SCORE BINARY("Python", "b", PYTHON("mean_ap", "ScoreDetections", ""))
#define MEAN_AP STEP("map", "Python", "y", "top: 'p' top: 'r' " PYTHON("mean_ap", "mAP", ""))
#define GRID INPUT("x", 1, 1, 2, 2) INPUT("b", 1, 4, 2, 2)
#define LIST(...) .data = (const float[250]){__VA_ARGS__}, .count = 250, .shape = "1 x 50 x 5"

static void clusters(void **state)
{
    (void)state;
    /* Three cells see the box (2, 3, 20, 30), and the last one of its own. */
    const tensor_spec corners = {
        "b", VALUES(2, -8, 2, 0, 3, 3, -7, 0, 20, 10, 20, 1015.25, 30, 30, 20, 5)};
    const tensor_spec coverage = {"x", VALUES(1, 0.6f, 1, 0.7f)};
#define ON_GRID .forward_only = true, .given = { coverage, corners }
    const net_case cases[] = {
        {GRID TRUTH("20,20,10"), ON_GRID,
         .expected = {{"y", LIST(2, 3, 20, 30, 0, 10, 10, 1025, 15, 0)}}},
        {GRID TRUTH(" 20 , 10, 10, 1 "), ON_GRID, .expected = {{"y", LIST(2, 3, 20, 30)}}},
        {GRID DETECT("20, 20, 10, 0.6, 2, 0.02, 27"), ON_GRID,
         .expected = {{"y", LIST(2, 3, 20, 30, 1.0986328f)}}},
        {GRID DETECT("20, 20, 10, 0.6, 3, 0.02, 0"), ON_GRID, .expected = {{"y", LIST(0)}}},
        {GRID DETECT("20, 20, 10, 0.6, 2, 0.02, 28"), ON_GRID, .expected = {{"y", LIST(0)}}},
        {GRID DETECT("20, 20, 10, 0.8, 0, 0.02, 0"), ON_GRID,
         .expected = {{"y", LIST(2, 3, 20, 30, 0, 2, 3, 20, 30, 0)}}},
        {INPUT("x", 3, 2, 9, 11) INPUT("b", 3, 4, 9, 11) BINARY(
             "Python", "b",
             "top: 'z' " PYTHON("clustering", "ClusterDetections", "44, 36, 4, 0, 1, 0.2, -9, 2")),
         .forward_only = true},
    };
    assert_cases(cases);
}

static void groups_chain_and_nest(void **state)
{
    (void)state;
    cdo_group groups[] = {{{0, 0, 100, 100}, 1}, {{40, 40, 10, 10}, 1}, {{16, 0, 100, 100}, 1},
                          {{8, 0, 100, 100}, 1}, {{40, 40, 10, 10}, 1}, {{NAN, 0, INFINITY, 0}, 1}};
    cdo_group_rectangles(groups, CDO_COUNT_OF(groups), 1, 0.1);
    for (int i = 0; i < CDO_COUNT_OF(groups); i++)
        assert_int_equal(groups[i].members, i ? 0 : 3);
    assert_true(groups->side[0] == 8 && groups->side[2] == 100);
}

static void scores(void **state)
{
    (void)state;
    /* The detections overlap the first true box by 0.6, 0.7 and 1. */
#define LISTS INPUT("x", 1, 3, 5) INPUT("b", 1, 3, 5)
    const tensor_spec truth = {"x", VALUES(0, 0, 10, 10, 0, 0, 0, 0, 0, 0, 50, 50, 60, 60, 0)};
    const tensor_spec found = {"b", VALUES(0, 0, 10, 6, 9, 0, 0, 10, 7, 9, 0, 0, 10, 10, 9)};
    const net_case cases[] = {
        {LISTS SCORE, .forward_only = true, .given = {truth, found},
         .expected = {{"y",
                       LIST(0, 0, 10, 7, 1, 0, 0, 10, 6, 2, 0, 0, 10, 10, 2, 50, 50, 60, 60, 3)}}},
        {LISTS SCORE MEAN_AP, .forward_only = true, .given = {truth, found},
         .expected = {{"map", VALUES(50.0f / 3), .shape = "1"},
                      {"p", VALUES(100.0f / 3)},
                      {"r", VALUES(50)}}},
        {INPUT("y", 1, 1, 5) MEAN_AP, .forward_only = true, .expected = {{"map", VALUES(0)}}},
        {INPUT("x", 2, 50, 5) INPUT("b", 2, 50, 5) SCORE, .forward_only = true},
    };
    assert_cases(cases);
}

static void notes(void **state)
{
    (void)state;
    training_write(NAMED("in", "DummyData",
                         "top: 'x' top: 'b' dummy_data_param { shape { dim: [1, 1, 9, 8] } "
                         "shape { dim: [1, 4, 9, 8] } data_filler { value: 1 } }")
                       TRUTH("128, 112, 16")
                           STEP("fit", "InnerProduct", "x",
                                "loss_weight: 1 inner_product_param { num_output: 1 }"),
                   "base_lr: 0.1 lr_policy: 'fixed' max_iter: 2 snapshot_after_train: false");
    cdo_error err;
    assert_ok(training_solve((cdo_solver_options){0}, &err));
    assert_logged("128 x 112, and the net's grid covers 128 x 144");
    assert_logged("bottom 32 pixels");
    const char *overflow = strstr(training_log(), "more than 50");
    assert_true(overflow && !strstr(overflow + 1, "more than 50"));
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {GRID TRUTH(""), {"\"it\"", "param_str", "width, height, stride"}},
        {GRID TRUTH("20 20 10"), {"\"20 20 10\"", "commas"}},
        {GRID DETECT("20, 20, 10"), {"coverage threshold"}},
        {GRID TRUTH("20, 20, 0"), {"stride", "is 0"}},
        {GRID TRUTH("20, 1e99, 10"), {"height", "1e+99"}},
        {GRID TRUTH("20, 20, 2.5"), {"2.5", "whole"}},
        {GRID TRUTH("16, 20, 20"), {"stride", "16 x 20"}},
        {GRID DETECT("20, 20, 10, nan, 1, 1, 1"), {"coverage threshold", "nan"}},
        {GRID TRUTH("20, 20, 10, 2"), {"classes in param_str is 2", "tops is 1"}},
        {INPUT("x", 1, 2, 2, 2) INPUT("b", 1, 4, 2, 2) TRUTH("20, 20, 10"), {"1 x 2 x 2 x 2"}},
        {INPUT("x", 1, 1, 2, 2) INPUT("b", 1, 4, 2, 3) TRUTH("20, 20, 10"), {"1 x 4 x 2 x 3"}},
        {INPUT("x", 1, 51, 5) INPUT("b", 1, 50, 5) SCORE, {"1 x 51 x 5", "at most 50"}},
        {INPUT("x", 1, 50, 5) INPUT("b", 2, 50, 5) SCORE, {"equally many"}},
        {INPUT("y", 5) MEAN_AP, {"\"map\"", "list of boxes"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clusters), cmocka_unit_test(groups_chain_and_nest),
        cmocka_unit_test(scores),   scratch_test(notes),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
