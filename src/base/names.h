/* A map from strings to indices. Start from {0}; it lives in a pool and does not copy its keys. */
#ifndef CDO_BASE_NAMES_H
#define CDO_BASE_NAMES_H

#include "base/memory.h"

typedef struct cdo_names {
    struct cdo_name_entry *entries;
    int64_t count, capacity;
} cdo_names;

/* The index last put under `name`, or -1. */
int cdo_names_get(const cdo_names *names, const char *name);
cdo_status cdo_names_put(cdo_names *names, cdo_pool *pool, const char *name, int index,
                         cdo_error *err);

#endif
