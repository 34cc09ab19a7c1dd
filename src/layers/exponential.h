/* The exponential and its kin, without calls or branches, so that loops over them vectorise. They
 * are within a few units in the last place of libm's, and keep a NaN. */
#ifndef CDO_LAYERS_EXPONENTIAL_H
#define CDO_LAYERS_EXPONENTIAL_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* exp(x) = power * (1 + excess), where power is 2^n. x is held to [-87, 88]. */
typedef struct cdo_exp_parts {
    float power, excess;
} cdo_exp_parts;

static inline cdo_exp_parts cdo_exp_split(float x)
{
    x = x < -87 ? -87 : x;
    x = x > 88 ? 88 : x;
    /* Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits. */
    float shifted = x * 1.44269504f + 0x1.8p23f, n = shifted - 0x1.8p23f;
    uint32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 127) << 23;
    cdo_exp_parts parts;
    memcpy(&parts.power, &bits, sizeof bits);
    float r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2 in two parts; |r| < 0.35 */
    float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    parts.excess = r + r * r * (0.5f + r * (1.0f / 6 + r * tail));
    return parts;
}

/* ln x for a normal x > 0, as 2 atanh((m - 1) / (m + 1)) of its mantissa m in [0.707, 1.414). */
static inline float cdo_log_of_normal(float x)
{
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    int32_t exponent = ((bits + 0x004afb0d) >> 23) - 127;
    bits -= exponent * (1 << 23);
    float m;
    memcpy(&m, &bits, sizeof m);
    float s = (m - 1) / (m + 1), q = s * s;
    return (float)exponent * 0.69314718f + s * (2 + q * (2.0f / 3 + q * (0.4f + q * (2.0f / 7))));
}

/* exp(x) - 1, for x up to 88. */
static inline float cdo_expm1(float x)
{
    cdo_exp_parts e = cdo_exp_split(x);
    return e.power * e.excess + (e.power - 1);
}

static inline float cdo_sigmoid(float x)
{
    cdo_exp_parts e = cdo_exp_split(-x);
    float y = 1 / (1 + e.power * (1 + e.excess));
    return x < -87 ? 0 : y;
}

static inline float cdo_tanh(float x)
{
    float t = cdo_expm1(2 * fabsf(x));
    return copysignf(t / (t + 2), x);
}

/* log(1 + exp(x)), as max(x, 0) + 2 atanh(s), where s = t / (t + 2) and t = exp(-|x|). */
static inline float cdo_softplus(float x)
{
    cdo_exp_parts e = cdo_exp_split(-fabsf(x));
    float t = e.power * (1 + e.excess), s = t / (t + 2), q = s * s;
    float tail = 2.0f / 7 + q * (2.0f / 9 + q * (2.0f / 11 + q * (2.0f / 13)));
    float y = (x > 0 ? x : 0) + s * (2 + q * (2.0f / 3 + q * (0.4f + q * tail)));
    return x < -87 ? 0 : y;
}

#endif
