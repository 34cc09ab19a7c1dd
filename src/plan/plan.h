/* The memory planner. It sees buffers, the tasks that touch them and what those cost, and gives an
 * order to run them in with an offset for every access. Equal problems get equal plans. */
#ifndef CDO_PLAN_PLAN_H
#define CDO_PLAN_PLAN_H

#include "base/memory.h"

enum { CDO_PLAN_ALIGNMENT = CDO_CACHE_LINE };

typedef struct cdo_plan_buffer {
    int64_t bytes;
    bool external; /* lies outside the arena, and holds its first contents from the start */
} cdo_plan_buffer;

/* A buffer comes to life at its first write. Later writes keep what they do not touch. */
typedef struct cdo_access {
    int buffer; /* -1 for none */
    bool reads, writes;
    int may_replace; /* an access of the same task whose memory this may take if it dies; or -1 */
} cdo_access;

typedef struct cdo_task {
    int access_count;
    const cdo_access *accesses;
    double cost;
    bool repeatable;
} cdo_task;

typedef struct cdo_problem {
    int buffer_count, task_count;
    const cdo_plan_buffer *buffers;
    const cdo_task *tasks; /* in an order that works */
} cdo_problem;

/* One run of a task. */
typedef struct cdo_slot {
    int task;
    bool repeat;
    int64_t *offsets; /* by access, for those in the arena */
} cdo_slot;

typedef struct cdo_plan {
    int slot_count;
    cdo_slot *slots;
    int64_t arena_bytes;
} cdo_plan;

cdo_status cdo_plan_make(const cdo_problem *problem, cdo_pool *pool, cdo_plan *plan,
                         cdo_error *err);

/* Proves a plan by running it symbolically, sharing no code with the planner: every task runs, in
 * order; every read finds the very contents that it would without reuse; and no task's buffers
 * overlap, but for the replacements that it allows. Fails with CDO_INTERNAL. */
cdo_status cdo_plan_check(const cdo_problem *problem, const cdo_plan *plan, cdo_error *err);

#endif
