#include "data/scan.h"

#include "base/system.h"

#include <pthread.h>
#include <string.h>

enum { FAULTS_SHOWN = 4, GRAIN = 16, ITEMS_PER_THREAD_AND_ROUND = 512, SECONDS_PER_REPORT = 5 };

typedef struct fault {
    int64_t index;
    cdo_error err;
} fault;

typedef struct findings {
    const cdo_scan *scan;
    int64_t offset; /* of the round in hand */

    pthread_mutex_t lock; /* guards the rest */
    int64_t count;
    fault first[FAULTS_SHOWN]; /* by index */
    cdo_error breakdown;       /* a failure that is not the data's fault */
} findings;

static void record(findings *f, const fault *found)
{
    pthread_mutex_lock(&f->lock);
    if (found->err.status != CDO_BAD_INPUT)
        f->breakdown = found->err;
    int64_t at = cdo_min(f->count++, FAULTS_SHOWN);
    for (; at > 0 && f->first[at - 1].index > found->index; at--)
        if (at < FAULTS_SHOWN)
            f->first[at] = f->first[at - 1];
    if (at < FAULTS_SHOWN)
        f->first[at] = *found;
    pthread_mutex_unlock(&f->lock);
}

static void check_span(void *context, cdo_span span, int thread)
{
    findings *f = context;
    fault found;
    for (found.index = f->offset + span.begin; found.index < f->offset + span.end; found.index++)
        if (f->scan->check(f->scan->context, thread, found.index, &found.err) != CDO_OK)
            record(f, &found);
}

static cdo_status report(const findings *f, cdo_error *err)
{
    enum { ROOM_FOR_PREFIX_AND_COUNT = 500 };
    *err = f->first[0].err;
    for (int64_t i = 1; i < cdo_min(f->count, FAULTS_SHOWN); i++) {
        const char *message = f->first[i].err.message;
        if (strlen(err->message) + strlen(message) + ROOM_FOR_PREFIX_AND_COUNT >
            sizeof err->message)
            break;
        if (strcmp(message, f->first[i - 1].err.message) != 0)
            cdo_error_append(err, "\n  %s", message);
    }
    if (f->count > 1)
        cdo_error_append(err, "\n  In all, %" PRId64 " of the %" PRId64 " checked are at fault.",
                         f->count, f->scan->count);
    return CDO_BAD_INPUT;
}

cdo_status cdo_scan_run(const cdo_scan *scan, cdo_error *err)
{
    findings f = {.scan = scan, .lock = PTHREAD_MUTEX_INITIALIZER};
    int64_t round = ITEMS_PER_THREAD_AND_ROUND * cdo_threads_count(scan->threads);
    double reported = cdo_seconds();
    for (; f.offset < scan->count && f.breakdown.status == CDO_OK; f.offset += round) {
        if (cdo_seconds() - reported >= SECONDS_PER_REPORT) {
            cdo_info(scan->log, "Checked %" PRId64 " of %" PRId64 " in %s", f.offset, scan->count,
                     scan->source);
            reported = cdo_seconds();
        }
        cdo_parallel_for(scan->threads, cdo_min(round, scan->count - f.offset), GRAIN, check_span,
                         &f);
    }
    pthread_mutex_destroy(&f.lock);
    if (f.breakdown.status != CDO_OK) {
        *err = f.breakdown;
        return err->status;
    }
    return f.count ? report(&f, err) : CDO_OK;
}
