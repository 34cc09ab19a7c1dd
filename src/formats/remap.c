/* --remap OLD=NEW. */
#include "formats/overrides.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

typedef struct cdo_remap {
    /* Neither ends in a slash, so the root is "". `old` is "." for every relative path. */
    const char *old, *new;
} cdo_remap;

static bool is_separator(char c)
{
    return c == '/' || c == '\\';
}

static const char *skip_dot_folders(const char *path)
{
    while (path[0] == '.' && path[1] == '/' && path[2] != '\0')
        path += 1 + strspn(path + 1, "/");
    return path;
}

static void trim_separators(char *path)
{
    for (size_t length = strlen(path); length && is_separator(path[length - 1]);)
        path[--length] = '\0';
}

cdo_status cdo_overrides_add_remap(cdo_overrides *overrides, const char *text, cdo_error *err)
{
    if (!strchr(text, '=') || text[0] == '=')
        return cdo_refuse(err, "--remap %s: write it as OLD=NEW, such as --remap /SegNet=.", text);
    char *old = cdo_pool_printf(&overrides->pool, err, "%s", text);
    if (!old)
        return CDO_NO_MEMORY;
    char *new = strchr(old, '=');
    *new ++ = '\0';
    bool stripped = *new == '\0';
    trim_separators(old);
    trim_separators(new);
    CDO_TRY(CDO_GROW(&overrides->pool, overrides->remaps, overrides->remap_count, err));
    overrides->remaps[overrides->remap_count++] =
        (cdo_remap){skip_dot_folders(old), stripped ? "." : new};
    return CDO_OK;
}

/* What follows `old` in `path`, or NULL if that does not start with those whole components. */
static const char *rest_after(const char *old, const char *path)
{
    if (strcmp(old, ".") == 0)
        return is_separator(path[0]) ? NULL : path;
    for (; *old; old++, path++) {
        if (*old != *path && !(is_separator(*old) && is_separator(*path)))
            return NULL;
        while (*path == '/' && path[1] == '/' && old[1] != '/')
            path++;
    }
    return !*path || is_separator(*path) ? path : NULL;
}

const char *cdo_overrides_remap(const cdo_overrides *overrides, const char *path, char *buffer,
                                size_t buffer_size)
{
    const char *start = skip_dot_folders(path), *rest = NULL, *new = NULL;
    for (int i = 0; overrides && *path && i < overrides->remap_count; i++) {
        const char *after = rest_after(overrides->remaps[i].old, start);
        if (after && (!rest || after >= rest)) { /* the longest match, and then the last */
            rest = after;
            new = overrides->remaps[i].new;
        }
    }
    if (!rest)
        return path;
    const char *joint = (*rest && !is_separator(*rest)) || (!*rest && !*new) ? "/" : "";
    if ((size_t)snprintf(buffer, buffer_size, "%s%s%s", new, joint, rest) >= buffer_size)
        return path;
    if (*rest == '\\') /* the file was written on Windows */
        for (char *c = buffer + strlen(new); (c = strchr(c, '\\')) != NULL;)
            *c = '/';
    return buffer;
}

static cdo_status remap_value(const cdo_overrides *overrides, cdo_pool *pool, cdo_value *value,
                              cdo_error *err)
{
    char buffer[PATH_MAX];
    if (cdo_overrides_remap(overrides, value->text, buffer, sizeof buffer) != buffer)
        return CDO_OK;
    const char *copy = cdo_pool_printf(pool, err, "%s", buffer);
    if (!copy)
        return CDO_NO_MEMORY;
    *value = cdo_text_value(copy, value->place);
    return CDO_OK;
}

cdo_status cdo_overrides_remap_paths(const cdo_overrides *overrides, cdo_pool *pool, cdo_node *root,
                                     cdo_error *err)
{
    for (int i = 0; overrides && overrides->remap_count && i < root->entry_count; i++) {
        const cdo_entry *entry = &root->entries[i];
        for (int j = 0; j < entry->count; j++) {
            if (entry->field->block)
                CDO_TRY(cdo_overrides_remap_paths(overrides, pool, entry->values[j].node, err));
            else if (entry->field->path)
                CDO_TRY(remap_value(overrides, pool, &entry->values[j], err));
        }
    }
    return CDO_OK;
}
