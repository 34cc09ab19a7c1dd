/* RNN, LSTM and LSTMUnit, against their formulas taken one value at a time in double precision. */
#include "support/checker.h"

#include <math.h>

enum { STEPS = 3, STREAMS = 2, WIDTH = 4, STATIC_WIDTH = 3, HIDDEN = 5 };

#define INPUTS INPUT("x", 3, 2, 2, 2) INPUT("cont", 3, 2)
#define STATIC INPUT("s", 2, 3)
#define STATE(name) INPUT(name, 1, 2, 5)
#define LAYER(type, more, options)                                                                 \
    BINARY(type, "cont", more " recurrent_param { num_output: 5 " options " }")
#define EXPOSED "expose_hidden: true"
#define RESTARTS .given = {{"cont", VALUES(0, 0, 1, 0, 1, 1)}}
#define CONTINUES .given = {{"cont", VALUES(1, 0, 1, 1, 0.5, 1)}}
#define UNIT BINARY("LSTMUnit", "gates", "bottom: 'cont' top: 'h'")

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double dot(const fixture *f, const char *key, int row, const float *x, int width)
{
    double sum = 0;
    for (int i = 0; i < width; i++)
        sum += (double)fixture_values(f, key)[row * width + i] * x[i];
    return sum;
}

typedef struct stream_state {
    float h[HIDDEN], c[HIDDEN];
} stream_state;

static void step_by_formula(const fixture *f, bool lstm, int t, int n, stream_state *s, float *y)
{
    int row = t * STREAMS + n;
    double cont = fixture_values(f, "cont")[row], in[4 * HIDDEN];
    for (int g = 0; g < (lstm ? 4 : 1) * HIDDEN; g++)
        in[g] = dot(f, "it:0", g, fixture_values(f, "x") + row * WIDTH, WIDTH) +
                fixture_values(f, "it:1")[g] +
                dot(f, "it:2", g, fixture_values(f, "s") + n * STATIC_WIDTH, STATIC_WIDTH) +
                cont * dot(f, "it:3", g, s->h, HIDDEN);
    for (int k = 0; k < HIDDEN; k++) {
        if (lstm)
            s->c[k] = cont * sigmoid(in[HIDDEN + k]) * s->c[k] +
                      sigmoid(in[k]) * tanh(in[3 * HIDDEN + k]);
        s->h[k] = lstm ? sigmoid(in[2 * HIDDEN + k]) * tanh((double)s->c[k]) : tanh(in[k]);
    }
    for (int k = 0; k < HIDDEN; k++)
        y[row * HIDDEN + k] =
            lstm ? s->h[k] : tanh(dot(f, "it:4", k, s->h, HIDDEN) + fixture_values(f, "it:5")[k]);
}

static void check_pass(fixture *f, bool lstm, stream_state *streams)
{
    cdo_error err;
    float y[STEPS * STREAMS * HIDDEN];
    for (int t = 0; t < STEPS; t++)
        for (int n = 0; n < STREAMS; n++)
            step_by_formula(f, lstm, t, n, &streams[n], y);
    assert_ok(fixture_forward(f, &err));
    assert_close("y", fixture_values(f, "y"), y, CDO_COUNT_OF(y), 1e-5);
}

static void state_carries_over_between_batches(void **state)
{
    (void)state;
    const net_case cases[] = {{INPUTS STATIC LAYER("RNN", "bottom: 's'", ""), CONTINUES},
                              {INPUTS STATIC LAYER("LSTM", "bottom: 's'", ""), CONTINUES}};
    for (int lstm = 0; lstm < 2; lstm++) {
        cdo_error err;
        fixture f;
        stream_state streams[STREAMS] = {0};
        assert_ok(fixture_open(&f, &cases[lstm], NULL, 1, &err));
        for (int pass = 0; pass < 3; pass++)
            check_pass(&f, lstm, streams);
        fixture_close(&f);
    }
}

static void exposed_state_goes_in_and_out(void **state)
{
    (void)state;
    const net_case spec = {
        INPUTS STATIC STATE("h0") STATE("c0")
            LAYER("LSTM", "bottom: 's' bottom: 'h0' bottom: 'c0' top: 'h' top: 'c'", EXPOSED),
        CONTINUES, .forward_only = true};
    cdo_error err;
    fixture f;
    stream_state streams[STREAMS];
    assert_ok(fixture_run(&f, &spec, NULL, 1, &err));
    for (int i = 0; i < STREAMS * HIDDEN; i++) {
        streams[i / HIDDEN].h[i % HIDDEN] = fixture_values(&f, "h0")[i];
        streams[i / HIDDEN].c[i % HIDDEN] = fixture_values(&f, "c0")[i];
    }
    check_pass(&f, true, streams);
    for (int n = 0; n < STREAMS; n++) {
        assert_close("h", fixture_values(&f, "h") + n * HIDDEN, streams[n].h, HIDDEN, 1e-5);
        assert_close("c", fixture_values(&f, "c") + n * HIDDEN, streams[n].c, HIDDEN, 1e-5);
    }
    fixture_close(&f);
}

static void gradients(void **state)
{
    (void)state;
    const net_case cases[] = {
        {INPUTS LAYER("LSTM", "", ""), RESTARTS},
        {INPUTS LAYER("RNN", "", ""), RESTARTS},
        {INPUTS STATIC LAYER("LSTM", "bottom: 's'", ""), RESTARTS},
        {INPUTS STATIC STATE("h0") LAYER("RNN", "bottom: 's' bottom: 'h0' top: 'h'", EXPOSED),
         CONTINUES},
        {INPUTS STATE("h0") STATE("c0")
             LAYER("LSTM", "bottom: 'h0' bottom: 'c0' top: 'h' top: 'c'", EXPOSED),
         CONTINUES},
        {INPUT("x", 1, 2, 3) INPUT("cont", 1, 2) STATIC LAYER("LSTM", "bottom: 's'", ""),
         .given = {{"cont", VALUES(0, 0)}}},
        {INPUT("x", 1, 3, 2) INPUT("gates", 1, 3, 8) INPUT("cont", 1, 3) UNIT,
         .given = {{"cont", VALUES(1, 0, 1)}}},
        /* c = 0.5 * 2 + 0.5 * tanh(0) */
        {INPUT("x", 1, 1, 1) INPUT("gates", 1, 1, 4) INPUT("cont", 1, 1) UNIT,
         .given = {{"x", VALUES(2)}, {"gates", VALUES(0, 0, 0, 0)}, {"cont", VALUES(1)}},
         .expected = {{"y", VALUES(1)}, {"h", VALUES(0.380797078f)}}},
    };
    assert_cases(cases);
}

#define LARGE_INPUTS INPUT("x", 4, 37, 29) INPUT("cont", 4, 37) INPUT("s", 37, 3)
#define LARGE_STATE INPUT("h0", 1, 37, 71)
#define LARGE_REST "bottom: ['s', 'h0'] top: 'h' recurrent_param { num_output: 71 " EXPOSED " } "
#define LARGE(type, more) LARGE_INPUTS LARGE_STATE BINARY(type, "cont", LARGE_REST more)
#define GENTLE .given = {{"cont", .classes = 2}, {"it:3", .low = -0.1f, .high = 0.1f}}

static void threads_agree(void **state)
{
    (void)state;
    const net_case cases[] = {{LARGE("LSTM", "bottom: 'h0' top: 'c'"), GENTLE},
                              {LARGE("RNN", ""), GENTLE}};
    assert_backends_agree(cases);
}

static void refusals(void **state)
{
    (void)state;
    const refusal_case cases[] = {
        {INPUTS BINARY("LSTM", "cont", ""), .mentions = {"\"it\"", "num_output is not set"}},
        {INPUT("x", 3, 2, 4) INPUT("cont", 2, 3) LAYER("LSTM", "", ""),
         .mentions = {"3 x 2 x 4", "2 x 3"}},
        {INPUT("x", 3) INPUT("cont", 3, 1) LAYER("RNN", "", ""), .mentions = {"at least 2"}},
        {INPUTS INPUT("s", 3, 2) LAYER("RNN", "bottom: 's'", ""), .mentions = {"\"s\" (3 x 2)"}},
        {INPUTS LAYER("LSTM", "", EXPOSED), .mentions = {"expose_hidden: true", "4 bottoms"}},
        {INPUTS LAYER("LSTM", "top: 'h'", ""), .mentions = {"2 tops", "1 top"}},
        {INPUTS INPUT("h0", 2, 5) LAYER("RNN", "bottom: 'h0' top: 'h'", EXPOSED),
         .mentions = {"\"h0\" (2 x 5)", "1 x 2 x 5"}},
        {INPUT("x", 1, 3, 2) INPUT("gates", 1, 3, 6) INPUT("cont", 1, 3) UNIT,
         .mentions = {"1 x 3 x 2", "1 x 3 x 6"}},
    };
    assert_refusals(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_carries_over_between_batches),
        cmocka_unit_test(exposed_state_goes_in_and_out),
        cmocka_unit_test(gradients),
        cmocka_unit_test(threads_agree),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
