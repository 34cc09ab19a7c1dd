/* Room on disk for what does not fit in memory. The file has no name, so it vanishes with the
 * process, and its space is reserved at the start, so a full disk is found before any work. */
#ifndef CDO_BASE_SPILL_H
#define CDO_BASE_SPILL_H

#include "base/error.h"
#include "base/size.h"

typedef struct cdo_spill cdo_spill;

/* It starts as zeros. */
cdo_status cdo_spill_open(const char *folder, int64_t bytes, cdo_spill **spill, cdo_error *err);
void cdo_spill_close(cdo_spill *spill);
int64_t cdo_spill_bytes(const cdo_spill *spill);

/* From any thread. A failure is remembered for cdo_spill_check, and a failed read gives zeros. */
void cdo_spill_read(cdo_spill *spill, int64_t offset, void *to, int64_t bytes);
void cdo_spill_write(cdo_spill *spill, int64_t offset, const void *from, int64_t bytes);
/* CDO_SYSTEM if a read or write has failed. `spill` may be NULL. */
cdo_status cdo_spill_check(const cdo_spill *spill, cdo_error *err);

#endif
