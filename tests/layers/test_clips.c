/* NdConvolution and NdPooling, and sizes written as shapes. */
#include "support/checker.h"

#define POOL(options) UNARY("NdPooling", "pooling_param { " options " }")
#define CONVOLVE(options) UNARY("NdConvolution", "convolution_param { num_output: 1 " options " }")
#define CLIP INPUT("x", 1, 1, 3, 2, 2)
#define TWELVE                                                                                     \
    {                                                                                              \
        "x", VALUES(1, 9, 2, 3, 4, 5, 12, 6, 11, 7, 8, 10)                                         \
    }
#define BY_ROWS "kernel_shape { dim: [2, 1, 2] } stride_shape { dim: [2, 1, 1] }"

static void windows_cover_frames(void **state)
{
    (void)state;
    const net_case cases[] = {
        {CLIP POOL(BY_ROWS), .given = {TWELVE},
         .expected = {{"y", VALUES(9, 12, 11, 10), .shape = "1 x 1 x 2 x 2 x 1"}}},
        {CLIP POOL("pool: AVE " BY_ROWS), .given = {TWELVE},
         .expected = {{"y", VALUES(4.75, 5.75, 9, 9)}}},
        {CLIP POOL("pool: AVE global_pooling: true"), .given = {TWELVE},
         .expected = {{"y", VALUES(6.5), .shape = "1 x 1 x 1 x 1 x 1"}}},
        {.net = INPUT("x", 2, 2, 3, 4, 3)
             POOL("pool: AVE kernel_size: 2 pad_shape { dim: [1, 0, 1] }")},
        {.net = INPUT("x", 2, 2, 5, 4) POOL("kernel_shape { dim: [3, 2] } stride: 2"),
         .kinks = true},
        {CLIP CONVOLVE("bias_term: false pad_shape { dim: [1, 0, 0] } " BY_ROWS),
         .given = {TWELVE, {"it:0", VALUES(1, 0, 0, -1)}},
         .expected = {{"y", VALUES(-9, -3, -3, 2), .shape = "1 x 1 x 2 x 2 x 1"}}},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {CLIP POOL("kernel_shape { dim: [2, 2] }"), .mentions = {"kernel_shape", "3 spatial axes"}},
        {CLIP POOL("kernel_shape { dim: [2, 0, 2] }"), .mentions = {"kernel_shape is 0"}},
        {CLIP POOL("kernel_shape { dim: [1, 3, 1] }"), .mentions = {"too small", "1 x 3 x 1"}},
        {CLIP POOL("kernel_size: 1 pad_shape { dim: [0, 1, 0] }"), .mentions = {"0 x 1 x 0"}},
        {CLIP CONVOLVE("kernel_size: 1 " BY_ROWS), .mentions = {"kernel_size", "kernel_shape"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_cover_frames),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
