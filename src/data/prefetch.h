/* Threads that load draws 0, 1, 2, ... ahead of one consumer, and sleep once they are far enough.
 * The caller owns the storage: draw k may use slot k % capacity. */
#ifndef CDO_DATA_PREFETCH_H
#define CDO_DATA_PREFETCH_H

#include "base/error.h"
#include "base/size.h"

typedef struct cdo_prefetch_options {
    int workers;
    int64_t capacity; /* how far ahead to load; at least the most that is asked for at once */
    int64_t grain;    /* how many draws in a row a worker takes */
    cdo_status (*load)(void *context, int worker, int64_t draw, cdo_error *err);
    void *context;
} cdo_prefetch_options;

typedef struct cdo_prefetch cdo_prefetch;

/* Nothing is loaded until the first wait. */
cdo_status cdo_prefetch_start(const cdo_prefetch_options *options, cdo_prefetch **prefetch,
                              cdo_error *err);
void cdo_prefetch_stop(cdo_prefetch *prefetch);

/* Returns when `count` draws from `first` are loaded, or with the failure of the earliest among
 * them that failed, whatever the threads' timing. A failure further on waits for its turn. Any
 * `first` will do: one out of sequence drops what was loaded. */
cdo_status cdo_prefetch_wait(cdo_prefetch *prefetch, int64_t first, int64_t count, cdo_error *err);
/* Frees the slots of the draws before `end`, which have been waited for. */
void cdo_prefetch_advance(cdo_prefetch *prefetch, int64_t end);

#endif
