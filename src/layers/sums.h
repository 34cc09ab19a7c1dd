/* Sums in double precision, in lanes so that they vectorise without the compiler reordering them.
 */
#ifndef CDO_LAYERS_SUMS_H
#define CDO_LAYERS_SUMS_H

#include <stdint.h>

double cdo_sum(const float *a, int64_t count);
/* The sum of (a - a_centre) * (b - b_centre). */
double cdo_centred_dot(const float *a, float a_centre, const float *b, float b_centre,
                       int64_t count);

static inline double cdo_dot(const float *a, const float *b, int64_t count)
{
    return cdo_centred_dot(a, 0, b, 0, count);
}

#endif
