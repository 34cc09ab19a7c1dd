/* Until they are sorted, the items are a binary heap with the worst at its root. */
#include "layers/ranking.h"

static bool worse(cdo_ranked a, cdo_ranked b)
{
    return a.score < b.score || (a.score == b.score && a.index > b.index);
}

static void replace_root(cdo_ranked *heap, int64_t count, cdo_ranked item)
{
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && worse(heap[child + 1], heap[child]))
            child++;
        if (!worse(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

void cdo_ranking_offer(cdo_ranking *ranking, float score, int64_t index)
{
    cdo_ranked item = {score, index}, *heap = ranking->items;
    if (ranking->count < ranking->limit) {
        int64_t at = ranking->count++;
        for (; at > 0 && worse(item, heap[(at - 1) / 2]); at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[at] = item;
    } else if (ranking->count > 0 && worse(heap[0], item)) {
        replace_root(heap, ranking->count, item);
    }
}

void cdo_ranking_sort(cdo_ranking *ranking)
{
    cdo_ranked *heap = ranking->items;
    for (int64_t last = ranking->count - 1; last > 0; last--) {
        cdo_ranked worst = heap[0];
        replace_root(heap, last, heap[last]);
        heap[last] = worst;
    }
}
