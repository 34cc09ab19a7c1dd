/* The search for a plan. A schedule keeps the live bytes under a limit, but packing them leaves
 * gaps, so the limit is tightened until the packed arena fits. */
#include "plan/stages.h"

#include <math.h>

enum { MOST_TIGHTENINGS = 5, BISECTIONS = 6 };

double cdo_plain_cost(const cdo_problem *problem)
{
    double cost = 0;
    for (int i = 0; i < problem->task_count; i++)
        cost += problem->tasks[i].cost;
    return cost;
}

/* Every task once, in order. */
static cdo_status plan_plainly(const cdo_problem *problem, int64_t limit_bytes, cdo_pool *pool,
                               cdo_plan *plan, cdo_error *err)
{
    *plan = (cdo_plan){.slot_count = problem->task_count, .cost = cdo_plain_cost(problem)};
    CDO_TRY(CDO_NEW(pool, plan->slots, plan->slot_count, err));
    for (int i = 0; i < plan->slot_count; i++)
        plan->slots[i].task = i;
    return cdo_plan_pack(problem, limit_bytes, pool, plan, err);
}

/* The best plan so far, and the pool that holds it if it is not the plain one. */
typedef struct search {
    const cdo_problem *problem;
    cdo_plan *best;
    cdo_pool pool;
    cdo_error *err;
} search;

/* Schedules and packs, and keeps the plan if its arena is within `limit_bytes`. Gives the size of
 * that arena, or CDO_HUGE if there is no schedule. With a limit of 0, nothing is packed. */
static cdo_status try(search *s, cdo_attempt attempt, int64_t limit_bytes, int64_t *arena_bytes)
{
    cdo_pool pool = {0};
    cdo_plan plan;
    cdo_status status = cdo_plan_schedule(s->problem, attempt, &pool, &plan, s->err);
    if (status == CDO_OK && plan.slots)
        status = cdo_plan_pack(s->problem, limit_bytes, &pool, &plan, s->err);
    *arena_bytes = status == CDO_OK && plan.slots ? plan.arena_bytes : CDO_HUGE;
    if (*arena_bytes <= limit_bytes) {
        cdo_pool_release(&s->pool);
        s->pool = pool;
        *s->best = plan;
    } else {
        cdo_pool_release(&pool);
    }
    return status;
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

static cdo_status find_cheapest(search *s, cdo_plan_goal goal)
{
    cdo_attempt attempt = {.beat_cost = goal.beat_cost > 0 ? goal.beat_cost : INFINITY};
    int64_t limit = goal.limit_bytes;
    for (attempt.foresight = 0; attempt.foresight < CDO_FORESIGHTS; attempt.foresight++) {
        attempt.live_bytes = limit;
        for (int round = 0; round < MOST_TIGHTENINGS; round++) {
            int64_t arena_bytes;
            CDO_TRY(try(s, attempt, limit, &arena_bytes));
            if (arena_bytes <= limit)
                attempt.beat_cost = s->best->cost;
            if (arena_bytes <= limit || arena_bytes == CDO_HUGE)
                break;
            attempt.live_bytes -= cdo_clamp(arena_bytes - limit, limit / 40 + 1, limit / 12 + 1);
        }
    }
    return CDO_OK;
}

cdo_status cdo_plan_make(const cdo_problem *problem, cdo_plan_goal goal, cdo_pool *pool,
                         cdo_plan *plan, cdo_error *err)
{
    CDO_TRY(plan_plainly(problem, goal.limit_bytes, pool, plan, err));
    if (goal.plain || plan->arena_bytes <= goal.limit_bytes || is_hopeless(plan) ||
        floor_of(problem) > goal.limit_bytes)
        return CDO_OK;
    search s = {.problem = problem, .best = plan, .err = err};
    cdo_status status = find_cheapest(&s, goal);
    cdo_pool_absorb(pool, &s.pool);
    return status;
}

/* Bisects on schedules alone, starting with one that would only just be a gain. The tightest may
 * pack badly, so the last two are packed. */
static cdo_status find_smallest(search *s, int64_t beat_bytes)
{
    cdo_attempt attempt = {.foresight = CDO_FULL_FORESIGHT, .beat_cost = INFINITY};
    int64_t low = floor_of(s->problem), high = beat_bytes, tightest[2] = {0}, arena_bytes;
    for (int round = 0; round <= BISECTIONS && high - low > high / 32; round++) {
        attempt.live_bytes =
            round == 0 ? high - high / 32 : (int64_t)sqrt((double)low * (double)high);
        CDO_TRY(try(s, attempt, 0, &arena_bytes));
        if (arena_bytes == CDO_HUGE) {
            low = attempt.live_bytes;
            continue;
        }
        tightest[1] = tightest[0];
        tightest[0] = high = attempt.live_bytes;
    }
    for (int i = 0; i < CDO_COUNT_OF(tightest) && tightest[i] > 0; i++) {
        attempt.live_bytes = tightest[i];
        CDO_TRY(try(s, attempt, beat_bytes - 1, &arena_bytes));
        beat_bytes = cdo_min(beat_bytes, arena_bytes);
    }
    return CDO_OK;
}

cdo_status cdo_plan_make_smallest(const cdo_problem *problem, int64_t beat_bytes, cdo_pool *pool,
                                  cdo_plan *plan, cdo_error *err)
{
    CDO_TRY(plan_plainly(problem, beat_bytes, pool, plan, err));
    if (is_hopeless(plan))
        return CDO_OK;
    search s = {.problem = problem, .best = plan, .err = err};
    cdo_status status = find_smallest(&s, cdo_min(plan->arena_bytes, beat_bytes));
    cdo_pool_absorb(pool, &s.pool);
    return status;
}
