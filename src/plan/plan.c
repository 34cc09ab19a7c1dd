/* The search for a plan. A schedule keeps the live bytes under a limit, but packing them leaves
 * gaps, so the limit is tightened until the packed arena fits. */
#include "plan/stages.h"

enum { MOST_TIGHTENINGS = 6, BISECTIONS = 7 };

typedef struct search {
    const cdo_problem *problem;
    cdo_pool *pool;
    cdo_plan *plan;
    cdo_error *err;
    /* The best attempt so far, which is made again in the caller's pool at the end. */
    int64_t limit_bytes, arena_bytes;
    cdo_foresight foresight;
    double cost;
} search;

/* Every task once, in order. */
static cdo_status plan_plainly(const search *s)
{
    cdo_plan *plan = s->plan;
    *plan = (cdo_plan){.slot_count = s->problem->task_count};
    CDO_TRY(CDO_NEW(s->pool, plan->slots, plan->slot_count, s->err));
    for (int i = 0; i < plan->slot_count; i++) {
        plan->slots[i].task = i;
        plan->cost += s->problem->tasks[i].cost;
    }
    return cdo_plan_pack(s->problem, s->pool, plan, s->err);
}

/* Gives the outcome's sizes and cost only; its arena is CDO_HUGE if it failed. */
static cdo_status attempt(const search *s, int64_t limit_bytes, cdo_foresight foresight,
                          cdo_plan *outcome)
{
    cdo_pool pool = {0};
    cdo_status status =
        cdo_plan_schedule(s->problem, limit_bytes, foresight, &pool, outcome, s->err);
    if (status == CDO_OK && outcome->slots)
        status = cdo_plan_pack(s->problem, &pool, outcome, s->err);
    else
        outcome->arena_bytes = CDO_HUGE;
    cdo_pool_release(&pool);
    return status;
}

static void remember(search *s, int64_t limit_bytes, cdo_foresight foresight,
                     const cdo_plan *outcome)
{
    s->limit_bytes = limit_bytes;
    s->foresight = foresight;
    s->arena_bytes = outcome->arena_bytes;
    s->cost = outcome->cost;
}

static cdo_status adopt_best(const search *s)
{
    if (s->limit_bytes == 0)
        return CDO_OK;
    CDO_TRY(cdo_plan_schedule(s->problem, s->limit_bytes, s->foresight, s->pool, s->plan, s->err));
    return cdo_plan_pack(s->problem, s->pool, s->plan, s->err);
}

/* What the hungriest task needs by itself. */
static int64_t floor_of(const cdo_problem *problem)
{
    int64_t most = 0;
    for (const cdo_task *task = problem->tasks; task < problem->tasks + problem->task_count;
         task++) {
        int64_t bytes = 0;
        for (const cdo_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
            const cdo_access *first = task->accesses;
            while (first->buffer != a->buffer)
                first++;
            if (first == a && cdo_in_arena(problem, a->buffer) && a->may_replace < 0)
                bytes = cdo_size_add(bytes, cdo_room_for(problem, a->buffer));
        }
        most = cdo_max(most, bytes);
    }
    return most;
}

/* Past this, no machine has the memory, and the scheduler's sums could overflow. */
static bool is_hopeless(const cdo_plan *plan)
{
    return plan->arena_bytes > INT64_C(1) << 46;
}

cdo_status cdo_plan_make(const cdo_problem *problem, int64_t limit_bytes, cdo_pool *pool,
                         cdo_plan *plan, cdo_error *err)
{
    search s = {.problem = problem, .pool = pool, .plan = plan, .err = err};
    CDO_TRY(plan_plainly(&s));
    if (plan->arena_bytes <= limit_bytes || is_hopeless(plan) || floor_of(problem) > limit_bytes)
        return CDO_OK;
    for (cdo_foresight foresight = 0; foresight < CDO_FORESIGHTS; foresight++) {
        int64_t live_bytes = limit_bytes;
        for (int round = 0; round < MOST_TIGHTENINGS; round++) {
            cdo_plan outcome;
            CDO_TRY(attempt(&s, live_bytes, foresight, &outcome));
            if (outcome.arena_bytes == CDO_HUGE || (s.limit_bytes && outcome.cost >= s.cost))
                break;
            if (outcome.arena_bytes <= limit_bytes) {
                remember(&s, live_bytes, foresight, &outcome);
                break;
            }
            live_bytes -= cdo_clamp(outcome.arena_bytes - limit_bytes, limit_bytes / 50 + 1,
                                    limit_bytes / 16 + 1);
        }
    }
    return adopt_best(&s);
}

cdo_status cdo_plan_make_smallest(const cdo_problem *problem, int64_t beat_bytes, cdo_pool *pool,
                                  cdo_plan *plan, cdo_error *err)
{
    search s = {.problem = problem, .pool = pool, .plan = plan, .err = err};
    CDO_TRY(plan_plainly(&s));
    s.arena_bytes = cdo_min(plan->arena_bytes, beat_bytes);
    int64_t low = floor_of(problem), high = s.arena_bytes;
    for (int round = 0; round < BISECTIONS && high - low > high / 64 && !is_hopeless(plan);
         round++) {
        int64_t middle = low + (high - low) / 2;
        cdo_plan outcome;
        CDO_TRY(attempt(&s, middle, CDO_FULL_FORESIGHT, &outcome));
        if (outcome.arena_bytes < s.arena_bytes)
            remember(&s, middle, CDO_FULL_FORESIGHT, &outcome);
        *(outcome.arena_bytes == CDO_HUGE ? &low : &high) = middle;
    }
    return adopt_best(&s);
}
