/* Checks many items in parallel, and reports their faults in one message that does not depend on
 * the threads. */
#ifndef CDO_DATA_SCAN_H
#define CDO_DATA_SCAN_H

#include "base/log.h"
#include "base/threads.h"

typedef struct cdo_scan {
    const char *source; /* what is being checked, for the log */
    int64_t count;
    /* Called from many threads at once; `thread` is a rank among `threads`. */
    cdo_status (*check)(void *context, int thread, int64_t index, cdo_error *err);
    void *context;
    cdo_threads *threads;
    const cdo_log *log; /* gets the progress of a scan that takes a while */
} cdo_scan;

/* A refusal gives the first few faults, a line each, and how many there are. */
cdo_status cdo_scan_run(const cdo_scan *scan, cdo_error *err);

#endif
