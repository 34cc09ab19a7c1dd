/* The planner's two stages. Private to this folder. */
#ifndef CDO_PLAN_STAGES_H
#define CDO_PLAN_STAGES_H

#include "plan/plan.h"

static inline bool cdo_in_arena(const cdo_problem *problem, int buffer)
{
    return buffer >= 0 && !problem->buffers[buffer].external;
}

static inline int64_t cdo_room_for(const cdo_problem *problem, int buffer)
{
    return cdo_round_up(problem->buffers[buffer].bytes, CDO_PLAN_ALIGNMENT);
}

/* How much an eviction favours a buffer that is not needed for long. No one way wins on every net.
 */
typedef enum cdo_foresight {
    CDO_FULL_FORESIGHT,
    CDO_SOME_FORESIGHT,
    CDO_NO_FORESIGHT,
    CDO_FORESIGHTS
} cdo_foresight;

typedef struct cdo_attempt {
    int64_t live_bytes; /* at most, at once */
    cdo_foresight foresight;
    double beat_cost;
} cdo_attempt;

/* schedule.c: fills the plan's slots, without their offsets, and its cost and disk. If it cannot
 * meet the attempt's limits, the plan has no slots. */
cdo_status cdo_plan_schedule(const cdo_problem *problem, cdo_attempt attempt, cdo_pool *pool,
                             cdo_plan *plan, cdo_error *err);

/* pack.c: gives the slots their offsets, and fills in the stays and the arena's size. If more than
 * `limit_bytes` are live at once, it only gives that figure as the size. */
cdo_status cdo_plan_pack(const cdo_problem *problem, int64_t limit_bytes, cdo_pool *pool,
                         cdo_plan *plan, cdo_error *err);

#endif
