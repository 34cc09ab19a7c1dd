/* Picking the highest scores. The C library's sort may allocate, which a kernel must not. */
#ifndef CDO_LAYERS_RANKING_H
#define CDO_LAYERS_RANKING_H

#include "base/size.h"

typedef struct cdo_ranked {
    float score;
    int64_t index;
} cdo_ranked;

/* Keeps the best `limit` of what it is offered, in room for that many. Of two equal scores the one
 * with the lower index is the better. Start from {items, limit}. */
typedef struct cdo_ranking {
    cdo_ranked *items;
    int64_t limit, count;
} cdo_ranking;

void cdo_ranking_offer(cdo_ranking *ranking, float score, int64_t index);
/* Puts the items in order, best first. Nothing may be offered afterwards. */
void cdo_ranking_sort(cdo_ranking *ranking);

#endif
