/* Giving buffers their offsets. Each stretch of memory is needed from one slot to another, so this
 * is packing rectangles that may slide along the address axis only. Taking the largest first and
 * putting each as low as it goes lands within a few percent of the live peak. */
#include "plan/plan.h"

#include <stdlib.h>

/* Memory that holds one buffer, or several in turn that replace each other in place. */
typedef struct region {
    int64_t bytes, offset;
    int first, last; /* slots */
} region;

typedef struct packer {
    const cdo_problem *problem;
    cdo_plan *plan;
    region *regions;
    int region_count;
    cdo_pool *pool;
    cdo_error *err;
} packer;

static bool in_arena(const cdo_problem *problem, int buffer)
{
    return buffer >= 0 && !problem->buffers[buffer].external;
}

/* Leaves each access's region in place of its offset. */
static cdo_status find_regions(packer *p)
{
    const cdo_problem *problem = p->problem;
    int *last_slot, *region_of;
    CDO_TRY(CDO_NEW(p->pool, last_slot, problem->buffer_count, p->err));
    CDO_TRY(CDO_NEW(p->pool, region_of, problem->buffer_count, p->err));
    CDO_TRY(CDO_NEW(p->pool, p->regions, problem->buffer_count, p->err));
    for (int s = 0; s < p->plan->slot_count; s++) {
        const cdo_task *task = &problem->tasks[p->plan->slots[s].task];
        for (int i = 0; i < task->access_count; i++)
            if (task->accesses[i].buffer >= 0) {
                last_slot[task->accesses[i].buffer] = s;
                region_of[task->accesses[i].buffer] = -1;
            }
    }
    for (int s = 0; s < p->plan->slot_count; s++) {
        cdo_slot *slot = &p->plan->slots[s];
        const cdo_task *task = &problem->tasks[slot->task];
        for (int i = 0; i < task->access_count; i++) {
            const cdo_access *a = &task->accesses[i];
            if (!in_arena(problem, a->buffer))
                continue;
            int old = a->may_replace < 0 ? -1 : task->accesses[a->may_replace].buffer;
            if (region_of[a->buffer] < 0 && in_arena(problem, old) && last_slot[old] == s)
                region_of[a->buffer] = region_of[old];
            if (region_of[a->buffer] < 0) {
                region_of[a->buffer] = p->region_count;
                p->regions[p->region_count++].first = s;
            }
            region *r = &p->regions[region_of[a->buffer]];
            r->last = s;
            r->bytes = cdo_max(r->bytes,
                               cdo_round_up(problem->buffers[a->buffer].bytes, CDO_PLAN_ALIGNMENT));
            slot->offsets[i] = region_of[a->buffer];
        }
    }
    return CDO_OK;
}

static int largest_first(const void *left, const void *right)
{
    const region *a = *(region *const *)left, *b = *(region *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

/* `placed` is sorted by offset, and stays so. */
static void place(region **placed, int count, region *r)
{
    r->offset = 0;
    for (int i = 0; i < count && placed[i]->offset < r->offset + r->bytes; i++)
        if (placed[i]->first <= r->last && r->first <= placed[i]->last)
            r->offset = cdo_max(r->offset, cdo_size_add(placed[i]->offset, placed[i]->bytes));
    for (; count > 0 && placed[count - 1]->offset > r->offset; count--)
        placed[count] = placed[count - 1];
    placed[count] = r;
}

static cdo_status pack(packer *p)
{
    CDO_TRY(find_regions(p));
    region **order;
    CDO_TRY(CDO_NEW(p->pool, order, p->region_count, p->err));
    for (int i = 0; i < p->region_count; i++)
        order[i] = &p->regions[i];
    qsort(order, (size_t)p->region_count, sizeof *order, largest_first);
    for (int i = 0; i < p->region_count; i++) {
        region *r = order[i];
        place(order, i, r);
        p->plan->arena_bytes = cdo_max(p->plan->arena_bytes, cdo_size_add(r->offset, r->bytes));
    }
    for (cdo_slot *slot = p->plan->slots; slot < p->plan->slots + p->plan->slot_count; slot++) {
        const cdo_task *task = &p->problem->tasks[slot->task];
        for (int i = 0; i < task->access_count; i++)
            if (in_arena(p->problem, task->accesses[i].buffer))
                slot->offsets[i] = p->regions[slot->offsets[i]].offset;
    }
    return CDO_OK;
}

cdo_status cdo_plan_make(const cdo_problem *problem, cdo_pool *pool, cdo_plan *plan, cdo_error *err)
{
    *plan = (cdo_plan){.slot_count = problem->task_count};
    CDO_TRY(CDO_NEW(pool, plan->slots, plan->slot_count, err));
    for (int i = 0; i < plan->slot_count; i++) {
        plan->slots[i].task = i;
        CDO_TRY(CDO_NEW(pool, plan->slots[i].offsets, problem->tasks[i].access_count, err));
    }
    cdo_pool temporary = {0};
    cdo_status status =
        pack(&(packer){.problem = problem, .plan = plan, .pool = &temporary, .err = err});
    cdo_pool_release(&temporary);
    return status;
}
