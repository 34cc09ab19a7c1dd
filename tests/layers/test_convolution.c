/* Convolution, Deconvolution, the depthwise aliases and Im2col. */
#include "support/checker.h"

#define WITH(type, options) UNARY(type, "convolution_param { " options " }")
#define CONV(options) WITH("Convolution", options)
#define DECONV(options) WITH("Deconvolution", options)

static void convolution(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3, 6, 7) CONV("num_output: 5 kernel_size: 3 pad: 1")},
        {INPUT("x", 2, 5, 4, 3) CONV("num_output: 7 kernel_size: 1 bias_term: false")},
        {INPUT("x", 2, 4, 9, 8) CONV("num_output: 6 kernel_size: 3 stride: 2 group: 2"),
         .expected = {{"y", .shape = "2 x 6 x 4 x 3"}, {"it:0", .shape = "6 x 2 x 3 x 3"}}},
        {INPUT("x", 1, 2, 9, 8) CONV("num_output: 3 kernel_size: [3, 2] dilation: [2, 3] pad: 2")},
        {INPUT("x", 1, 2, 7, 8) CONV("num_output: 3 kernel_h: 1 kernel_w: 4 pad_w: 2 stride_h: 3 "
                                     "stride_w: 1"),
         .expected = {{"y", .shape = "1 x 3 x 3 x 9"}}},
        {INPUT("x", 1, 2, 7, 8) CONV("num_output: 2 kernel_size: 3 dilation_h: 2 dilation_w: 1"),
         .dialect = CDO_ACTION, .expected = {{"y", .shape = "1 x 2 x 3 x 6"}}},
        {INPUT("x", 1, 2, 3, 3) CONV("num_output: 2 kernel_size: 1 pad: 2")},
        {INPUT("x", 2, 3, 2, 2) CONV("num_output: 2 kernel_size: 3 stride: 2"), /* overhangs */
         .expected = {{"y", .shape = "2 x 2 x 1 x 1"}}},
        {INPUT("x", 1, 2, 300) CONV("num_output: 2 kernel_size: 5 pad: 2")},
        {INPUT("x", 2, 2, 4, 5, 3)
             CONV("num_output: 3 kernel_size: [2, 3, 2] stride: [1, 2, 1] pad: 1")},
        {INPUT("x", 2, 3, 4, 5) CONV("num_output: 2 kernel_size: 2 axis: 2")},
        {INPUT("x", 3, 4, 5) CONV("num_output: 2 kernel_size: 2 axis: 0")},
        {INPUT("x", 3, 4) CONV("num_output: 2 kernel_size: 1")},
        {INPUT("x", 1, 2, 4, 5) INPUT("z", 1, 2, 4, 5)
             UNARY("Convolution",
                   "bottom: 'z' top: 'w' convolution_param { num_output: 3 kernel_size: 3 }")},
        {INPUT("x", 1, 1, 2, 3) CONV("num_output: 1 kernel_size: 2"),
         .given = {{"x", VALUES(1, 2, 3, 4, 5, 6)},
                   {"it:0", VALUES(1, 2, 3, 4)},
                   {"it:1", VALUES(1)}},
         .expected = {{"y", VALUES(38, 48)}}},
    };
    assert_cases(cases);
}

static void deconvolution(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3, 4, 5) DECONV("num_output: 2 kernel_size: 4 stride: 2 pad: 1"),
         .expected = {{"y", .shape = "2 x 2 x 8 x 10"}, {"it:0", .shape = "3 x 2 x 4 x 4"}}},
        {INPUT("x", 1, 4, 3, 4) DECONV("num_output: 6 kernel_size: 3 group: 2 dilation: 2")},
        {INPUT("x", 1, 2, 3, 3) DECONV("num_output: 2 kernel_size: 2 stride: 3")},
        {INPUT("x", 1, 2, 2, 3, 2) DECONV("num_output: 2 kernel_size: 3 stride: 2 pad: 1")},
        {INPUT("x", 1, 1, 150) DECONV("num_output: 1 kernel_size: 3 stride: 2")},
        {INPUT("x", 1, 1, 1, 2)
             DECONV("num_output: 1 kernel_h: 1 kernel_w: 3 stride: 2 bias_term: false"),
         .given = {{"x", VALUES(1, 10)}, {"it:0", VALUES(1, 2, 3)}},
         .expected = {{"y", VALUES(1, 2, 13, 20, 30)}}},
    };
    assert_cases(cases);
}

static void on_threads(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 9, 13, 14) CONV("num_output: 17 kernel_size: 3 pad: 1")},
        {INPUT("x", 2, 9, 7, 8) DECONV("num_output: 17 kernel_size: 4 stride: 2")},
        {INPUT("x", 2, 5, 30, 31) WITH("Im2col", "kernel_size: 3")},
    };
    assert_backends_agree(cases);
}

/* Against the definition, written out for one filter a channel. */
static void check_depthwise(const char *net)
{
    enum { CHANNELS = 3, SIDE = 5, OUT = 3 };
    net_case spec = {.net = net};
    fixture f;
    cdo_error err;
    assert_ok(check_case(&spec, &err));
    assert_ok(fixture_run(&f, &spec, "reference", 1, &err));
    const float *x = fixture_values(&f, "x"), *w = fixture_values(&f, "it:0");
    float want[CHANNELS * OUT * OUT];
    for (int i = 0; i < CDO_COUNT_OF(want); i++) {
        int c = i / (OUT * OUT);
        want[i] = fixture_values(&f, "it:1")[c];
        for (int tap = 0; tap < 9; tap++) {
            int row = i / OUT % OUT * 2 - 1 + tap / 3, column = i % OUT * 2 - 1 + tap % 3;
            if (row >= 0 && row < SIDE && column >= 0 && column < SIDE)
                want[i] += w[c * 9 + tap] * x[(c * SIDE + row) * SIDE + column];
        }
    }
    assert_close("y", fixture_values(&f, "y"), want, CDO_COUNT_OF(want), 1e-5);
    fixture_close(&f);
}

static void depthwise_aliases(void **state)
{
    (void)state;
#define DEPTHWISE(type, options)                                                                   \
    INPUT("x", 1, 3, 5, 5) WITH(type, "kernel_size: 3 stride: 2 pad: 1 " options)
    check_depthwise(DEPTHWISE("DepthwiseConvolution", "num_output: 3 group: 3"));
    check_depthwise(DEPTHWISE("ConvolutionDepthwise", "num_output: 3"));
    check_depthwise(DEPTHWISE("ConvolutionDepthwise", "num_output: 64"));
}

static void im2col(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUT("x", 2, 3, 6, 5) WITH("Im2col", "kernel_size: 3 stride: 2 pad: 1")},
        {INPUT("x", 2, 2, 4, 3, 5) WITH("Im2col", "kernel_size: 2 dilation: [1, 1, 2]")},
        {INPUT("x", 1, 1, 3) WITH("Im2col", "kernel_size: 2 pad: 1"),
         .given = {{"x", VALUES(1, 2, 3)}},
         .expected = {{"y", VALUES(0, 1, 2, 3, 1, 2, 3, 0), .shape = "1 x 2 x 4"}}},
    };
    assert_cases(cases);
}

static void refusals(void **state)
{
    (void)state;
#define IMAGE INPUT("x", 1, 6, 3, 3)
    const refusal_case cases[] = {
        {IMAGE CONV("kernel_size: 1"), {"\"it\"", "num_output is not set"}},
        {IMAGE CONV("num_output: 0 kernel_size: 1"), {"num_output is 0"}},
        {IMAGE CONV("num_output: 2"), {"kernel_size is not set"}},
        {IMAGE CONV("num_output: 2 kernel_size: 0"), {"kernel_size is 0"}},
        {IMAGE CONV("num_output: 2 kernel_h: 2"), {"kernel_w is not set"}},
        {IMAGE CONV("num_output: 2 kernel_size: 1 kernel_h: 1 kernel_w: 1"), {"both kernel_size"}},
        {IMAGE CONV("num_output: 2 kernel_size: [1, 1, 1]"), {"3 times", "2 spatial axes"}},
        {IMAGE CONV("num_output: 2 kernel_size: 1 stride: 0"), {"stride is 0"}},
        {IMAGE CONV("num_output: 2 kernel_size: 1 dilation: 0"), {"dilation is 0"}},
        {IMAGE CONV("num_output: 2 kernel_size: 1 group: 0"), {"group is 0"}},
        {IMAGE CONV("num_output: 4 kernel_size: 1 group: 4"), {"group is 4", "channels, 6"}},
        {IMAGE CONV("num_output: 4 kernel_size: 1 group: 3"), {"group is 3", "num_output, 4"}},
        {IMAGE CONV("num_output: 2 kernel_size: 4"), {"\"it\"", "3 x 3", "4 x 4"}},
        {IMAGE CONV("num_output: 2 kernel_size: 2 dilation: 2147483647"), {"too small"}},
        {IMAGE CONV("num_output: 2 kernel_size: 2147483647"), {"past the limit"}},
        {IMAGE DECONV("num_output: 2 kernel_size: 1 stride: 2147483647"), {"past the limit"}},
        {IMAGE DECONV("num_output: 2 kernel_size: 2 pad: 2"), {"too small"}},
        {IMAGE CONV("num_output: 2 kernel_size: 1 weight_filler { type: 'xavir' }"),
         {"\"it\"", "weight_filler", "\"xavier\""}},
        {INPUT("x", 1, 2, 3) CONV("num_output: 2 kernel_h: 1 kernel_w: 1"), {"2 spatial axes"}},
        {INPUT("x", 1, 1, 1, 1, 1, 1, 1, 1) CONV("num_output: 1 kernel_size: 1 axis: 0"),
         {"7 spatial axes"}},
        {IMAGE UNARY("Convolution", "top: 'w' convolution_param { num_output: 2 kernel_size: 1 }"),
         {"one top"}},
        {IMAGE INPUT("z", 1, 6, 3, 4)
             UNARY("Convolution",
                   "bottom: 'z' top: 'w' convolution_param { num_output: 2 kernel_size: 1 }"),
         {"1 x 6 x 3 x 3", "1 x 6 x 3 x 4"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolution), cmocka_unit_test(deconvolution),
        cmocka_unit_test(on_threads),  cmocka_unit_test(depthwise_aliases),
        cmocka_unit_test(im2col),      cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
