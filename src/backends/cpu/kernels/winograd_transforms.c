/* The transforms, from Toom and Cook's construction on the points 0, +-p for each p, and infinity.
 *
 * With M(x) = x * prod(x^2 - p^2), the row of B' for a point holds the coefficients of M(x) divided
 * by that point's factor, and for infinity those of M. A and G evaluate a polynomial at the points,
 * G dividing by the value of B's row there. Opposite points share their even and odd parts. */
#include "backends/cpu/kernels/winograd.h"

typedef struct points {
    int pairs;
    float p[3];
    float all[3];       /* prod(t - p^2), lowest power first, without the leading 1 */
    float others[3][2]; /* the same without each pair */
    float scale[3];     /* 1 / (2 p^2 * prod(p^2 - q^2) over the other pairs q) */
} points;

/* These have about a quarter of the error of the usual 1 and 2, and their products are exact. */
#define P 0.6875f
#define Q 1.5f
static const points six = {
    .pairs = 2,
    .p = {P, Q},
    .all = {P * P * Q * Q, -(P *P + Q * Q)},
    .others = {{-Q * Q}, {-P * P}},
    .scale = {1 / (2 * P * P * (P * P - Q * Q)), 1 / (2 * Q * Q * (Q * Q - P * P))}};

static const points eight = {.pairs = 3,
                             .p = {0.5f, 1, 2},
                             .all = {-1, 5.25f, -5.25f},
                             .others = {{4, -5}, {1, -4.25f}, {0.25f, -1.25f}},
                             .scale = {32.0f / 45, -2.0f / 9, 1.0f / 90}};

INLINE int side_of(const points *s)
{
    return 2 * s->pairs + 2;
}

INLINE float power(float base, int exponent)
{
    float result = 1;
    UNROLL
    for (int i = 0; i < exponent; i++)
        result *= base;
    return result;
}

/* The monic polynomial's coefficients times d[0], d[2], d[4], ... */
INLINE vf alternate(const float *coefficients, int degree, const vf *d)
{
    vf sum = d[2 * degree];
    UNROLL
    for (int k = 0; k < degree; k++)
        sum += coefficients[k] * d[2 * k];
    return sum;
}

typedef enum transform { INPUT, EVALUATE, EVALUATE_SCALED, SUM, SUM_SCALED } transform;

/* B' */
INLINE void transform_input(const points *s, const vf *in, vf *out)
{
    out[0] = alternate(s->all, s->pairs, in);
    UNROLL
    for (int i = 0; i < s->pairs; i++) {
        vf even = alternate(s->others[i], s->pairs - 1, in + 2);
        vf odd = alternate(s->others[i], s->pairs - 1, in + 1);
        out[2 * i + 1] = even + s->p[i] * odd;
        out[2 * i + 2] = even - s->p[i] * odd;
    }
    out[side_of(s) - 1] = alternate(s->all, s->pairs, in + 1);
}

/* A, or G if scaled, on `count` coefficients. */
INLINE void evaluate(const points *s, int count, bool scaled, const vf *in, vf *out)
{
    out[0] = scaled ? in[0] * (1 / s->all[0]) : in[0];
    UNROLL
    for (int i = 0; i < s->pairs; i++) {
        float scale = scaled ? s->scale[i] : 1;
        vf parts[2] = {scale * in[0], in[1]};
        UNROLL
        for (int k = 2; k < count; k++)
            parts[k % 2] += (k % 2 ? 1 : scale) * power(s->p[i], k - k % 2) * in[k];
        out[2 * i + 1] = parts[0] + scale * s->p[i] * parts[1];
        out[2 * i + 2] = parts[0] - scale * s->p[i] * parts[1];
    }
    out[side_of(s) - 1] = in[count - 1];
}

/* Their transposes, to `count` values. */
INLINE void sum_powers(const points *s, int count, bool scaled, const vf *in, vf *out)
{
    UNROLL
    for (int k = 0; k < count; k++) {
        UNROLL
        for (int i = 0; i < s->pairs; i++) {
            vf part = k % 2 ? in[2 * i + 1] - in[2 * i + 2] : in[2 * i + 1] + in[2 * i + 2];
            vf term = (scaled ? s->scale[i] : 1) * power(s->p[i], k) * part;
            out[k] = i == 0 ? term : out[k] + term;
        }
    }
    out[0] += scaled ? in[0] * (1 / s->all[0]) : in[0];
    out[count - 1] += in[side_of(s) - 1];
}

INLINE void apply(const points *s, transform t, int count, const vf *in, vf *out)
{
    if (t == INPUT)
        transform_input(s, in, out);
    else if (t == EVALUATE || t == EVALUATE_SCALED)
        evaluate(s, count, t == EVALUATE_SCALED, in, out);
    else
        sum_powers(s, count, t == SUM_SCALED, in, out);
}

/* Where a square of vectors comes from: a row of its own for each, or an even spacing. */
typedef struct source {
    const float *const *rows;
    const float *start;
    int64_t pitch;
} source;

/* Applies the transform down each column and then along each row, for one vector of channels. */
TEMPLATE void transform_square(const points *s, transform t, int count, source from, bool by_rows,
                               int64_t channel, int64_t lanes, float *to, int64_t to_pitch)
{
    int side = side_of(s);
    int in_side = t == EVALUATE || t == EVALUATE_SCALED ? count : side;
    int out_side = t == SUM || t == SUM_SCALED ? count : side;
    vf half[MAX_SIDE][MAX_SIDE], in[MAX_SIDE] = {0}, out[MAX_SIDE] = {0};
    for (int x = 0; x < in_side; x++) {
        UNROLL
        for (int y = 0; y < in_side; y++)
            in[y] = by_rows ? vf_load_n(from.rows[y * in_side + x] + channel, lanes)
                            : vf_load(from.start + (y * in_side + x) * from.pitch + channel);
        apply(s, t, count, in, out);
        UNROLL
        for (int y = 0; y < out_side; y++)
            half[y][x] = out[y];
    }
    for (int y = 0; y < out_side; y++) {
        UNROLL
        for (int x = 0; x < in_side; x++)
            in[x] = half[y][x];
        apply(s, t, count, in, out);
        UNROLL
        for (int x = 0; x < out_side; x++, to += to_pitch)
            vf_store(to, out[x]);
    }
}

INLINE void spread_pixels(const points *s, transform t, int count, const float *const *pixels,
                          int64_t channels, cdo_positions to)
{
    for (int64_t c = 0; c < channels; c += LANES) {
        float *target = to.data + c / PANEL * to.panel_pitch + c % PANEL;
        if (c + LANES <= channels)
            transform_square(s, t, count, (source){.rows = pixels}, true, c, LANES, target,
                             to.position_pitch);
        else
            transform_square(s, t, count, (source){.rows = pixels}, true, c, (channels - c) % LANES,
                             target, to.position_pitch);
    }
}

INLINE void transform_spaced(const points *s, transform t, int count, const float *from,
                             int64_t from_pitch, int64_t channels, float *to, int64_t to_pitch)
{
    for (int64_t c = 0; c < channels; c += LANES)
        transform_square(s, t, count, (source){.start = from, .pitch = from_pitch}, false, c, LANES,
                         to + c, to_pitch);
}

#define PIXEL_TRANSFORM(name, s, t, count)                                                         \
    static void name(const float *const *pixels, int64_t channels, cdo_positions to)               \
    {                                                                                              \
        spread_pixels(&(s), t, count, pixels, channels, to);                                       \
    }
#define SPACED_TRANSFORM(name, s, t, count)                                                        \
    static void name(const float *from, int64_t from_pitch, int64_t channels, float *to,           \
                     int64_t to_pitch)                                                             \
    {                                                                                              \
        transform_spaced(&(s), t, count, from, from_pitch, channels, to, to_pitch);                \
    }
#define TRANSFORMS(s, m, r)                                                                        \
    PIXEL_TRANSFORM(spread_gradient_##m##_##r, s, EVALUATE, m)                                     \
    SPACED_TRANSFORM(collect_output_##m##_##r, s, SUM, m)                                          \
    SPACED_TRANSFORM(spread_filter_##m##_##r, s, EVALUATE_SCALED, r)                               \
    SPACED_TRANSFORM(collect_filter_##m##_##r, s, SUM_SCALED, r)
#define VARIANT(s, m, r)                                                                           \
    {                                                                                              \
        "winograd F(" #m "," #r ")", (m) + (r)-1, m, r, spread_input_##s,                          \
            spread_gradient_##m##_##r, collect_output_##m##_##r, spread_filter_##m##_##r,          \
            collect_filter_##m##_##r                                                               \
    }

PIXEL_TRANSFORM(spread_input_six, six, INPUT, 6)
PIXEL_TRANSFORM(spread_input_eight, eight, INPUT, 8)
TRANSFORMS(six, 4, 3)
TRANSFORMS(six, 2, 5)
TRANSFORMS(eight, 4, 5)
TRANSFORMS(eight, 2, 7)

const cdo_winograd cdo_winograd_variants[WINOGRAD_VARIANTS] = {
    VARIANT(six, 4, 3), VARIANT(six, 2, 5), VARIANT(eight, 4, 5), VARIANT(eight, 2, 7)};
