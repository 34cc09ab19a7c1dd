#include "base/spill.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct cdo_spill {
    int fd;
    int64_t bytes;
    atomic_int failure; /* an errno */
    char folder[PATH_MAX];
};

static cdo_status create(cdo_spill *spill, cdo_error *err)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/cortado-spill-XXXXXX", spill->folder);
    CDO_TRY(cdo_make_parent_folders(path, err));
    spill->fd = mkostemp(path, O_CLOEXEC);
    if (spill->fd < 0)
        return cdo_refuse(err, "cannot spill to \"%s\": %s; choose another folder", spill->folder,
                          strerror(errno));
    unlink(path);
    int failure = posix_fallocate(spill->fd, 0, cdo_max(spill->bytes, 1));
    if (failure)
        return cdo_fail(err, CDO_SYSTEM, "cannot reserve %s in \"%s\": %s; spill to another disk",
                        cdo_bytes_text(spill->bytes).text, spill->folder, strerror(failure));
    return CDO_OK;
}

cdo_status cdo_spill_open(const char *folder, int64_t bytes, cdo_spill **spill, cdo_error *err)
{
    CDO_TRY(CDO_ALLOC(*spill, 1, err));
    (*spill)->fd = -1;
    (*spill)->bytes = bytes;
    snprintf((*spill)->folder, sizeof(*spill)->folder, "%s", folder);
    cdo_status status = create(*spill, err);
    if (status != CDO_OK) {
        cdo_spill_close(*spill);
        *spill = NULL;
    }
    return status;
}

void cdo_spill_close(cdo_spill *spill)
{
    if (spill && spill->fd >= 0)
        close(spill->fd);
    cdo_free(spill);
}

int64_t cdo_spill_bytes(const cdo_spill *spill)
{
    return spill ? spill->bytes : 0;
}

static bool transfer(cdo_spill *spill, int64_t offset, char *data, int64_t bytes, bool writing)
{
    for (int64_t done = 0; done < bytes;) {
        size_t rest = (size_t)(bytes - done);
        ssize_t moved = writing ? pwrite(spill->fd, data + done, rest, offset + done)
                                : pread(spill->fd, data + done, rest, offset + done);
        if (moved == 0 || (moved < 0 && errno != EINTR)) {
            spill->failure = moved ? errno : EIO;
            return false;
        }
        done += cdo_max(moved, 0);
    }
    return true;
}

void cdo_spill_read(cdo_spill *spill, int64_t offset, void *to, int64_t bytes)
{
    if (!transfer(spill, offset, to, bytes, false))
        memset(to, 0, (size_t)bytes);
}

void cdo_spill_write(cdo_spill *spill, int64_t offset, const void *from, int64_t bytes)
{
    transfer(spill, offset, (char *)from, bytes, true);
}

cdo_status cdo_spill_check(const cdo_spill *spill, cdo_error *err)
{
    if (!spill || !spill->failure)
        return CDO_OK;
    return cdo_fail(err, CDO_SYSTEM, "the spill file in \"%s\" failed: %s", spill->folder,
                    strerror(spill->failure));
}
