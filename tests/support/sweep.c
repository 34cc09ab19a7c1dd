#include "support/sweep.h"

#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int sweep_rounds(int usual)
{
    const char *factor = getenv("CORTADO_SWEEP");
    return usual * (int)cdo_clamp(factor ? strtol(factor, NULL, 10) : 1, 1, 10000);
}

int roll(dice *d, int low, int high)
{
    return low + (int)cdo_random_below(d->stream, d->draws++, high - low + 1);
}

float *random_floats(uint64_t seed, int64_t count)
{
    void *memory;
    if (posix_memalign(&memory, CDO_CACHE_LINE, (size_t)cdo_max(count, 1) * sizeof(float)) != 0)
        fail_now("no memory for %" PRId64 " values", count);
    float *values = memory;
    for (int64_t i = 0; i < count; i++)
        values[i] = 2 * cdo_random_uniform((cdo_random){seed}, (uint64_t)i) - 1;
    return values;
}

void net_text_add(net_text *net, const char *format, ...)
{
    size_t used = strlen(net->text), room = sizeof net->text - used;
    va_list args;
    va_start(args, format);
    int wanted = vsnprintf(net->text + used, room, format, args);
    va_end(args);
    assert_in_range(wanted, 0, room - 1);
}
