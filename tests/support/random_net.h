/* Seeded random training nets: branches, skips, shared and frozen weights, dropout, batch
 * statistics, a recurrent layer and several losses, on generated data. */
#ifndef TESTS_SUPPORT_RANDOM_NET_H
#define TESTS_SUPPORT_RANDOM_NET_H

#include <stdint.h>

/* A prototxt, valid until the next call. */
const char *random_net(uint64_t seed);

#endif
