/* The plan checker. A buffer's version is the number of tasks that have written it. Running the
 * tasks in their given order says which version each must find; running the plan, while tracking
 * what lies where, says which it does find. */
#include "plan/plan.h"

enum { ABSENT = -1 };

typedef struct holding {
    int64_t offset;
    int version; /* ABSENT if never written, or since overwritten by another buffer */
    int stored;  /* the version on disk */
    bool fixed;  /* a loop is running that needs it to stay */
} holding;

typedef struct checker {
    const cdo_problem *problem;
    const cdo_plan *plan;
    int **expected; /* by task and access */
    holding *held;  /* by buffer */
    int *resident, resident_count;
    int slot;
    cdo_error *err;
} checker;

static cdo_status reject(const checker *c, int buffer, const char *why)
{
    return cdo_fail(c->err, CDO_INTERNAL,
                    "the memory plan failed its check at step %d, buffer %d: %s; this is a bug in "
                    "cortado, please report it with the net",
                    c->slot, buffer, why);
}

static cdo_status find_versions(checker *c, cdo_pool *pool)
{
    const cdo_problem *problem = c->problem;
    int *versions;
    CDO_TRY(CDO_NEW(pool, versions, problem->buffer_count, c->err));
    CDO_TRY(CDO_NEW(pool, c->expected, problem->task_count, c->err));
    for (int t = 0; t < problem->task_count; t++) {
        const cdo_task *task = &problem->tasks[t];
        CDO_TRY(CDO_NEW(pool, c->expected[t], task->access_count, c->err));
        for (int i = 0; i < task->access_count; i++)
            if (task->accesses[i].buffer >= 0)
                c->expected[t][i] = versions[task->accesses[i].buffer];
        for (int i = 0; i < task->access_count; i++)
            if (task->accesses[i].buffer >= 0 && task->accesses[i].writes)
                versions[task->accesses[i].buffer] = c->expected[t][i] + 1;
    }
    return CDO_OK;
}

static bool in_arena(const checker *c, int buffer)
{
    return buffer >= 0 && !c->problem->buffers[buffer].external;
}

static bool overlap(const checker *c, int a, int64_t a_offset, int b, int64_t b_offset)
{
    return a_offset < b_offset + c->problem->buffers[b].bytes &&
           b_offset < a_offset + c->problem->buffers[a].bytes;
}

static cdo_status check_addresses(const checker *c, const cdo_slot *slot, const cdo_task *task)
{
    for (int i = 0; i < task->access_count; i++) {
        const cdo_access *a = &task->accesses[i];
        if (!in_arena(c, a->buffer))
            continue;
        int64_t offset = slot->offsets[i];
        if (offset < 0 || offset % CDO_PLAN_ALIGNMENT != 0 ||
            c->problem->buffers[a->buffer].bytes > c->plan->arena_bytes - offset)
            return reject(c, a->buffer, "it is misaligned or outside the arena");
        for (int j = 0; j < i; j++) {
            const cdo_access *b = &task->accesses[j];
            if (!in_arena(c, b->buffer))
                continue;
            bool same_place = offset == slot->offsets[j];
            bool allowed = same_place && (a->may_replace == j || b->may_replace == i);
            if (a->buffer == b->buffer && !same_place)
                return reject(c, a->buffer, "it has two addresses");
            if (a->buffer != b->buffer && !allowed &&
                overlap(c, a->buffer, offset, b->buffer, slot->offsets[j]))
                return reject(c, a->buffer, "it overlaps another buffer of the same step");
        }
    }
    return CDO_OK;
}

/* A task may add to a buffer that an earlier access of its own has just begun. */
static bool begun_by_task(const cdo_task *task, int access)
{
    for (int i = 0; i < access; i++)
        if (task->accesses[i].buffer == task->accesses[access].buffer && !task->accesses[i].reads)
            return true;
    return false;
}

static cdo_status check_contents(const checker *c, const cdo_slot *slot, const cdo_task *task)
{
    for (int i = 0; i < task->access_count; i++) {
        const cdo_access *a = &task->accesses[i];
        if (a->buffer < 0)
            continue;
        int wanted = c->expected[slot->task][i];
        const holding *held = &c->held[a->buffer];
        if (in_arena(c, a->buffer) && wanted == 0) {
            if (a->reads && !begun_by_task(task, i))
                return reject(c, a->buffer, "it is read before it is written");
        } else if (held->version == ABSENT) {
            return reject(c, a->buffer, "it was overwritten while still needed");
        } else if (held->version != wanted) {
            return reject(c, a->buffer, "it holds an earlier or later value");
        } else if (in_arena(c, a->buffer) && held->offset != slot->offsets[i]) {
            return reject(c, a->buffer, "it is not where it was written");
        }
    }
    return CDO_OK;
}

/* Puts a buffer at an offset, and forgets whatever lay there. */
static cdo_status occupy(checker *c, int buffer, int64_t offset)
{
    int kept = 0;
    for (int i = 0; i < c->resident_count; i++) {
        int other = c->resident[i];
        bool lost = other == buffer || overlap(c, buffer, offset, other, c->held[other].offset);
        if (lost && c->held[other].fixed && (other != buffer || offset != c->held[other].offset))
            return reject(c, other, "it is disturbed inside a loop");
        if (lost)
            c->held[other].version = ABSENT;
        else
            c->resident[kept++] = other;
    }
    c->resident[kept] = buffer;
    c->resident_count = kept + 1;
    c->held[buffer].offset = offset;
    return CDO_OK;
}

static cdo_status run_task(checker *c, const cdo_slot *slot)
{
    const cdo_task *task = &c->problem->tasks[slot->task];
    CDO_TRY(check_addresses(c, slot, task));
    CDO_TRY(check_contents(c, slot, task));
    for (int i = 0; i < task->access_count; i++) {
        const cdo_access *a = &task->accesses[i];
        if (a->buffer < 0)
            continue;
        if (a->writes && in_arena(c, a->buffer))
            CDO_TRY(occupy(c, a->buffer, slot->offsets[i]));
        if (a->writes)
            c->held[a->buffer].version = c->expected[slot->task][i] + 1;
        if (task->opens_loop || task->closes_loop)
            c->held[a->buffer].fixed = task->opens_loop;
    }
    return CDO_OK;
}

static cdo_status move_buffer(checker *c, const cdo_slot *slot)
{
    const cdo_plan *plan = c->plan;
    int buffer = slot->buffer;
    holding *held = &c->held[buffer];
    int64_t bytes = c->problem->buffers[buffer].bytes, offset = slot->offsets[0];
    if (offset < 0 || bytes > plan->arena_bytes - offset || plan->disk_offsets[buffer] < 0 ||
        bytes > plan->disk_bytes - plan->disk_offsets[buffer])
        return reject(c, buffer, "it is moved outside the arena or the file");
    if (slot->kind == CDO_SLOT_LOAD) {
        CDO_TRY(occupy(c, buffer, offset));
        held->version = held->stored;
        return CDO_OK;
    }
    if (held->version == ABSENT || held->offset != offset)
        return reject(c, buffer, "it is stored from where it is not");
    for (int other = 0; other < c->problem->buffer_count; other++)
        if (c->held[other].stored != ABSENT &&
            overlap(c, buffer, plan->disk_offsets[buffer], other, plan->disk_offsets[other]))
            c->held[other].stored = ABSENT;
    held->stored = held->version;
    return CDO_OK;
}

static cdo_status run(checker *c, cdo_pool *pool)
{
    const cdo_problem *problem = c->problem;
    CDO_TRY(find_versions(c, pool));
    CDO_TRY(CDO_NEW(pool, c->held, problem->buffer_count, c->err));
    CDO_TRY(CDO_NEW(pool, c->resident, problem->buffer_count, c->err));
    for (int i = 0; i < problem->buffer_count; i++)
        c->held[i] =
            (holding){.version = problem->buffers[i].external ? 0 : ABSENT, .stored = ABSENT};

    int next_task = 0;
    for (; c->slot < c->plan->slot_count; c->slot++) {
        const cdo_slot *slot = &c->plan->slots[c->slot];
        if (slot->kind != CDO_SLOT_RUN) {
            CDO_TRY(move_buffer(c, slot));
            continue;
        }
        bool in_order = slot->repeat ? slot->task >= 0 && slot->task < next_task &&
                                           problem->tasks[slot->task].repeatable
                                     : slot->task == next_task++;
        if (!in_order || slot->task >= problem->task_count)
            return reject(c, -1, "a task is out of order, or may not be repeated");
        CDO_TRY(run_task(c, slot));
    }
    return next_task == problem->task_count ? CDO_OK : reject(c, -1, "a task never runs");
}

cdo_status cdo_plan_check(const cdo_problem *problem, const cdo_plan *plan, cdo_error *err)
{
    cdo_pool pool = {0};
    cdo_status status = run(&(checker){.problem = problem, .plan = plan, .err = err}, &pool);
    cdo_pool_release(&pool);
    return status;
}
