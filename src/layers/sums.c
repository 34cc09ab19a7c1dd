#include "layers/sums.h"

enum { LANES = 4 };

static double join(const double lanes[LANES])
{
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

double cdo_sum(const float *a, int64_t count)
{
    double lanes[LANES] = {0}, rest = 0;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane];
    for (; i < count; i++)
        rest += a[i];
    return join(lanes) + rest;
}

double cdo_centred_dot(const float *a, float a_centre, const float *b, float b_centre,
                       int64_t count)
{
    double lanes[LANES] = {0}, rest = 0;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += (double)(a[i + lane] - a_centre) * (b[i + lane] - b_centre);
    for (; i < count; i++)
        rest += (double)(a[i] - a_centre) * (b[i] - b_centre);
    return join(lanes) + rest;
}
