#include "data/order.h"

enum { ROUNDS = 48 };

/* The swap-or-not shuffle of Hoang, Morris and Rogaway. Each round pairs every index with its
 * reflection about a random pivot, and tosses one coin for the pair. */
int64_t cdo_permute(cdo_random stream, int64_t count, int64_t index)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        int64_t partner = cdo_random_below(stream, round, count) - index;
        partner += partner < 0 ? count : 0;
        if (cdo_random_bits(cdo_random_fork(stream, round), (uint64_t)cdo_max(index, partner)) & 1)
            index = partner;
    }
    return index;
}
