#include "base/random.h"

#include "base/system.h"

#include <math.h>
#include <sys/random.h>
#include <unistd.h>

cdo_random cdo_random_fork_name(cdo_random stream, const char *name)
{
    for (; *name; name++)
        stream = cdo_random_fork(stream, (unsigned char)*name);
    return cdo_random_fork(stream, 0);
}

/* Box and Muller's transform, on two parts of one draw. */
float cdo_random_normal(cdo_random stream, uint64_t index)
{
    uint64_t bits = cdo_random_bits(stream, index);
    float radius = (float)(int64_t)((bits >> 32) + 1) * 0x1p-32f; /* in (0, 1] */
    float turn = (float)(int32_t)(bits & 0xffffff) * 0x1p-24f;
    return sqrtf(-2.0f * logf(radius)) * cosf(6.2831853f * turn);
}

uint64_t cdo_random_system_seed(void)
{
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) == 0)
        return seed;
    return cdo_random_bits((cdo_random){(uint64_t)getpid()}, (uint64_t)(cdo_seconds() * 1e9));
}
