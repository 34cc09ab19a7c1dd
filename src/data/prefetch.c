#include "data/prefetch.h"

#include "base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#define NONE INT64_MAX

enum { STACK_BYTES = 256 * 1024 };

typedef struct worker {
    pthread_t id;
    cdo_prefetch *prefetch;
    int64_t busy_from; /* the first draw of the run that it is loading, or NONE */
} worker;

struct cdo_prefetch {
    cdo_prefetch_options options;
    int started;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t room, progress;
    bool stopping;
    int64_t base, next, limit; /* [base, next) is loaded or being loaded; [next, limit) is free */
    int64_t failed_at;
    cdo_error failure;
    worker workers[];
};

/* The first draw that is still being loaded, or NONE. */
static int64_t first_busy(const cdo_prefetch *p)
{
    int64_t first = NONE;
    for (int i = 0; i < p->options.workers; i++)
        first = cdo_min(first, p->workers[i].busy_from);
    return first;
}

/* Entered and left with the lock held. */
static void load_run(cdo_prefetch *p, worker *w)
{
    int64_t draw = w->busy_from = p->next;
    int64_t end = p->next = cdo_min(draw + p->options.grain, p->limit);
    pthread_mutex_unlock(&p->lock);
    cdo_error err;
    while (draw < end &&
           p->options.load(p->options.context, (int)(w - p->workers), draw, &err) == CDO_OK)
        draw++;
    pthread_mutex_lock(&p->lock);
    if (draw < cdo_min(end, p->failed_at)) {
        p->failed_at = draw;
        p->failure = err;
    }
    w->busy_from = NONE;
    pthread_cond_signal(&p->progress);
}

static void *work(void *argument)
{
    worker *w = argument;
    cdo_prefetch *p = w->prefetch;
    pthread_mutex_lock(&p->lock);
    while (!p->stopping) {
        if (p->next < cdo_min(p->limit, p->failed_at))
            load_run(p, w);
        else
            pthread_cond_wait(&p->room, &p->lock);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

/* Signals are for the program's main thread: workers inherit a mask that blocks them all. */
static int start_workers(cdo_prefetch *p)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    int code = pthread_attr_init(&attributes);
    if (code)
        return code;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (!code && p->started < p->options.workers) {
        worker *w = &p->workers[p->started];
        code = pthread_create(&w->id, &attributes, work, w);
        p->started += !code;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return code;
}

cdo_status cdo_prefetch_start(const cdo_prefetch_options *options, cdo_prefetch **prefetch,
                              cdo_error *err)
{
    *prefetch = NULL;
    cdo_prefetch *p = cdo_alloc(1, sizeof *p + (size_t)options->workers * sizeof(worker), err);
    if (!p)
        return CDO_NO_MEMORY;
    p->options = *options;
    p->failed_at = NONE;
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->room, NULL);
    pthread_cond_init(&p->progress, NULL);
    for (int i = 0; i < options->workers; i++)
        p->workers[i] = (worker){.prefetch = p, .busy_from = NONE};
    int code = start_workers(p);
    if (code) {
        cdo_prefetch_stop(p);
        return cdo_fail(err, CDO_SYSTEM, "cannot start a thread to load data: %s; lower --threads",
                        strerror(code));
    }
    *prefetch = p;
    return CDO_OK;
}

void cdo_prefetch_stop(cdo_prefetch *prefetch)
{
    if (!prefetch)
        return;
    pthread_mutex_lock(&prefetch->lock);
    prefetch->stopping = true;
    pthread_cond_broadcast(&prefetch->room);
    pthread_mutex_unlock(&prefetch->lock);
    for (int i = 0; i < prefetch->started; i++)
        pthread_join(prefetch->workers[i].id, NULL);
    pthread_cond_destroy(&prefetch->room);
    pthread_cond_destroy(&prefetch->progress);
    pthread_mutex_destroy(&prefetch->lock);
    cdo_free(prefetch);
}

/* Lets the runs in hand finish, and forgets everything. */
static void reposition(cdo_prefetch *p, int64_t first)
{
    p->limit = 0;
    while (first_busy(p) != NONE)
        pthread_cond_wait(&p->progress, &p->lock);
    p->base = p->next = first;
    p->failed_at = NONE;
}

static void make_room(cdo_prefetch *p)
{
    p->limit = p->base + p->options.capacity;
    pthread_cond_broadcast(&p->room);
}

cdo_status cdo_prefetch_wait(cdo_prefetch *prefetch, int64_t first, int64_t count, cdo_error *err)
{
    cdo_prefetch *p = prefetch;
    pthread_mutex_lock(&p->lock);
    if (first != p->base)
        reposition(p, first);
    if (p->limit < first + count)
        make_room(p);
    while (cdo_min(p->next, first_busy(p)) < cdo_min(first + count, p->failed_at))
        pthread_cond_wait(&p->progress, &p->lock);
    cdo_status status = CDO_OK;
    if (p->failed_at < first + count) {
        *err = p->failure;
        status = err->status;
        reposition(p, first);
    }
    pthread_mutex_unlock(&p->lock);
    return status;
}

/* Workers share the cores with the solver, so they are woken seldom and for much work. */
void cdo_prefetch_advance(cdo_prefetch *prefetch, int64_t end)
{
    pthread_mutex_lock(&prefetch->lock);
    prefetch->base = end;
    if (prefetch->limit - end <= prefetch->options.capacity / 2)
        make_room(prefetch);
    pthread_mutex_unlock(&prefetch->lock);
}
