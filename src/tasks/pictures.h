/* The picture files that a user means, and the names of a net's classes. */
#ifndef CDO_TASKS_PICTURES_H
#define CDO_TASKS_PICTURES_H

#include "base/memory.h"
#include "data/list.h"

/* Start from {0}. The strings live in the pool that they were read into. */
typedef struct cdo_strings {
    int64_t count;
    const char **items;
} cdo_strings;

/* Adds a copy. */
cdo_status cdo_strings_add(cdo_strings *strings, cdo_pool *pool, const char *text, cdo_error *err);
void cdo_strings_sort(cdo_strings *strings);
/* The names in a folder, sorted, less hidden ones. */
cdo_status cdo_read_folder(const char *folder, cdo_pool *pool, cdo_strings *names, cdo_error *err);

/* Adds what `path` stands for: an image, every image in and below a folder, or the files of a list,
 * whose lines may end in a label. */
cdo_status cdo_find_pictures(const char *path, cdo_list_base base, cdo_pool *pool,
                             cdo_strings *pictures, cdo_error *err);

/* One name a line, or an SSD label map. */
cdo_status cdo_read_class_names(const char *path, cdo_pool *pool, cdo_strings *names,
                                cdo_error *err);

#endif
