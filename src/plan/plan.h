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
    /* The tasks between these two may run many times: the buffers that the first names must stay
     * where they are until the second. */
    bool opens_loop, closes_loop;
} cdo_task;

typedef struct cdo_problem {
    int buffer_count, task_count;
    const cdo_plan_buffer *buffers;
    const cdo_task *tasks; /* in an order that works */
    double disk_cost;      /* of moving a byte to or from disk; 0 if there is no disk */
} cdo_problem;

typedef enum cdo_slot_kind { CDO_SLOT_RUN, CDO_SLOT_STORE, CDO_SLOT_LOAD } cdo_slot_kind;

/* One run of a task, or one move of a buffer to or from disk. */
typedef struct cdo_slot {
    cdo_slot_kind kind;
    int task; /* for a move: the task that it was made for, or came after */
    bool repeat;
    int buffer;       /* that is moved */
    int64_t *offsets; /* by access, for those in the arena; for a move, the buffer's */
} cdo_slot;

/* A stretch of slots through which a buffer takes room in the arena. */
typedef struct cdo_stay {
    int buffer, first, last;
} cdo_stay;

typedef struct cdo_plan {
    int slot_count, stay_count;
    cdo_slot *slots;
    cdo_stay *stays;
    int64_t arena_bytes, disk_bytes;
    int64_t *disk_offsets; /* by buffer, for those that are moved */
    double cost;
} cdo_plan;

/* Of every task once. No plan costs less. */
double cdo_plain_cost(const cdo_problem *problem);

typedef struct cdo_plan_goal {
    int64_t limit_bytes; /* of the arena */
    bool plain;          /* run each task once, and move nothing */
    double beat_cost;    /* if not 0: a plan that costs this much is not wanted */
} cdo_plan_goal;

/* The cheapest plan found that meets the goal, recomputing buffers and moving them to disk as
 * needed. If none is found, `arena_bytes` is over the limit and the plan is not usable. */
cdo_status cdo_plan_make(const cdo_problem *problem, cdo_plan_goal goal, cdo_pool *pool,
                         cdo_plan *plan, cdo_error *err);

/* The plan with the smallest arena found. It is not usable unless that is under `beat_bytes`, or
 * that is CDO_HUGE. */
cdo_status cdo_plan_make_smallest(const cdo_problem *problem, int64_t beat_bytes, cdo_pool *pool,
                                  cdo_plan *plan, cdo_error *err);

/* Proves a plan by running it symbolically, sharing no code with the planner: every task runs, in
 * order; every read finds the very contents that it would without reuse; and no task's buffers
 * overlap, but for the replacements that it allows. Fails with CDO_INTERNAL. */
cdo_status cdo_plan_check(const cdo_problem *problem, const cdo_plan *plan, cdo_error *err);

#endif
