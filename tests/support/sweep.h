/* Seeded random cases. CORTADO_SWEEP=N makes every sweep N times as long. */
#ifndef TESTS_SUPPORT_SWEEP_H
#define TESTS_SUPPORT_SWEEP_H

#include "base/random.h"
#include "base/text.h"

/* `usual` times CORTADO_SWEEP. */
int sweep_rounds(int usual);

/* Start from {{seed}}. Draw once a statement: C leaves the order of arguments open. */
typedef struct dice {
    cdo_random stream;
    uint64_t draws;
} dice;

/* From `low` to `high`, both included. */
int roll(dice *d, int low, int high);
/* One of the given integers. */
#define roll_among(d, ...)                                                                         \
    ((const int[]){__VA_ARGS__})[roll(d, 0, CDO_COUNT_OF(((const int[]){__VA_ARGS__})) - 1)]

/* `count` values in [-1, 1), on a cache line's boundary and with no room after them. For free(). */
float *random_floats(uint64_t seed, int64_t count);

/* A net too long for a phrase. Start from {""}. */
typedef struct net_text {
    char text[16384];
} net_text;

void net_text_add(net_text *net, const char *format, ...) CDO_PRINTF(2, 3);

#endif
