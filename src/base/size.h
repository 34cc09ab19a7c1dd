/* Arithmetic on 64-bit sizes. */
#ifndef CDO_BASE_SIZE_H
#define CDO_BASE_SIZE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#define CDO_COUNT_OF(array) ((int)(sizeof(array) / sizeof(array)[0]))

enum { CDO_CACHE_LINE = 64 };

static inline int64_t cdo_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t cdo_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t cdo_clamp(int64_t value, int64_t low, int64_t high)
{
    return cdo_max(low, cdo_min(value, high));
}

/* For a >= 0 and b > 0. */
static inline int64_t cdo_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t cdo_round_up(int64_t a, int64_t multiple)
{
    return cdo_ceil_div(a, multiple) * multiple;
}

/* Sums and products of sizes from a file stop at CDO_HUGE, which no limit admits and which leaves
 * room to round up. */
#define CDO_HUGE (INT64_C(1) << 61)

static inline int64_t cdo_size_mul(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? CDO_HUGE : cdo_min(product, CDO_HUGE);
}

static inline int64_t cdo_size_add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? CDO_HUGE : cdo_min(sum, CDO_HUGE);
}

#endif
