#include "base/names.h"

#include "base/random.h"

#include <string.h>

struct cdo_name_entry {
    const char *name;
    int index;
};

/* Open addressing; the capacity is a power of two, and at most half of it is used. */
static struct cdo_name_entry *slot_of(const cdo_names *names, const char *name)
{
    for (uint64_t at = cdo_random_fork_name((cdo_random){0}, name).key;; at++) {
        struct cdo_name_entry *entry = &names->entries[at & (uint64_t)(names->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0)
            return entry;
    }
}

int cdo_names_get(const cdo_names *names, const char *name)
{
    const struct cdo_name_entry *entry = names->count ? slot_of(names, name) : NULL;
    return entry && entry->name ? entry->index : -1;
}

cdo_status cdo_names_put(cdo_names *names, cdo_pool *pool, const char *name, int index,
                         cdo_error *err)
{
    if (2 * names->count >= names->capacity) {
        cdo_names grown = {.count = names->count, .capacity = cdo_max(64, 2 * names->capacity)};
        CDO_TRY(CDO_NEW(pool, grown.entries, grown.capacity, err));
        for (int64_t i = 0; i < names->capacity; i++)
            if (names->entries[i].name)
                *slot_of(&grown, names->entries[i].name) = names->entries[i];
        *names = grown;
    }
    struct cdo_name_entry *entry = slot_of(names, name);
    names->count += !entry->name;
    *entry = (struct cdo_name_entry){name, index};
    return CDO_OK;
}
