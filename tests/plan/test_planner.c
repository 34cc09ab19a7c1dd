/* The planner on random problems, and the checker on plans that are wrong. */
#include "support/testing.h"

#include "base/random.h"
#include "plan/plan.h"

#include <string.h>

enum { MOST_TASKS = 64, MOST_ACCESSES = 4 };

typedef struct toy {
    cdo_plan_buffer buffers[MOST_TASKS];
    cdo_access accesses[MOST_TASKS][MOST_ACCESSES];
    cdo_task tasks[MOST_TASKS];
    cdo_problem problem;
} toy;

static cdo_access reading(int buffer)
{
    return (cdo_access){buffer, true, false, -1};
}

/* Task i makes buffer i from two earlier ones. The second half reads the first in reverse, as a
 * backward pass does, and cannot be repeated. */
static void make_toy(toy *t, uint64_t seed, int count)
{
    cdo_random stream = {seed};
    uint64_t draw = 0;
    for (int i = 0; i < count; i++) {
        bool forward = i < count / 2;
        int far = forward ? i - 1 - (int)cdo_random_below(stream, draw++, 3) : count - 1 - i;
        t->buffers[i] = (cdo_plan_buffer){1000 + cdo_random_below(stream, draw++, 9000), false};
        t->accesses[i][0] = reading(i - 1);
        t->accesses[i][1] = reading(far >= 0 && far < i - 1 ? far : -1);
        t->accesses[i][2] =
            (cdo_access){i, false, true, cdo_random_below(stream, draw++, 3) ? -1 : 0};
        t->tasks[i] = (cdo_task){.access_count = 3,
                                 .accesses = t->accesses[i],
                                 .cost = 1 + cdo_random_uniform(stream, draw++)};
        t->tasks[i].repeatable = forward && cdo_random_below(stream, draw++, 8) > 0;
    }
    t->problem = (cdo_problem){count, count, t->buffers, t->tasks, 0};
}

static void plans_down_to_the_smallest_are_proved(void **state)
{
    (void)state;
    int fitted = 0, shrunk = 0, moved = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        cdo_error err;
        cdo_pool pool = {0};
        toy t;
        make_toy(&t, seed, 4 + (int)seed);
        t.problem.disk_cost = seed % 2 ? 1e-4 : 0;
        cdo_plan free_plan, smallest, plan;
        assert_ok(cdo_plan_make(&t.problem, (cdo_plan_goal){.limit_bytes = CDO_HUGE}, &pool,
                                &free_plan, &err));
        assert_ok(cdo_plan_check(&t.problem, &free_plan, &err));
        assert_int_equal(free_plan.slot_count, t.problem.task_count);
        assert_ok(cdo_plan_make_smallest(&t.problem, CDO_HUGE, &pool, &smallest, &err));
        assert_ok(cdo_plan_check(&t.problem, &smallest, &err));
        shrunk += smallest.arena_bytes < free_plan.arena_bytes * 3 / 4;
        moved += smallest.disk_bytes > 0;
        assert_true(t.problem.disk_cost > 0 || smallest.disk_bytes == 0);
        int64_t limit = (free_plan.arena_bytes + smallest.arena_bytes) / 2;
        assert_ok(
            cdo_plan_make(&t.problem, (cdo_plan_goal){.limit_bytes = limit}, &pool, &plan, &err));
        if (plan.arena_bytes <= limit)
            fitted++;
        else
            plan = smallest;
        assert_ok(cdo_plan_check(&t.problem, &plan, &err));
        assert_true(plan.cost >= free_plan.cost);
        cdo_pool_release(&pool);
    }
    assert_in_range(fitted, 50, 60);
    assert_in_range(shrunk, 30, 60);
    assert_in_range(moved, 15, 30);
}

static void a_chain_reuses_its_memory(void **state)
{
    (void)state;
    cdo_error err;
    cdo_pool pool = {0};
    toy t;
    make_toy(&t, 1, 20);
    for (int replaces = -1; replaces <= 0; replaces++) {
        for (int i = 0; i < 20; i++) {
            t.buffers[i].bytes = 1024;
            t.accesses[i][1].buffer = -1;
            t.accesses[i][2].may_replace = replaces;
        }
        cdo_plan plan;
        assert_ok(cdo_plan_make(&t.problem, (cdo_plan_goal){.limit_bytes = CDO_HUGE}, &pool, &plan,
                                &err));
        assert_int_equal(plan.arena_bytes, replaces < 0 ? 2048 : 1024);
    }
    cdo_pool_release(&pool);
}

static void assert_rejected(const toy *t, const cdo_plan *plan, const char *why)
{
    cdo_error err;
    assert_int_equal(cdo_plan_check(&t->problem, plan, &err), CDO_INTERNAL);
    if (!strstr(err.message, why))
        fail_now("\"%s\" is not in: %s", why, err.message);
}

/* a; b from a; c from b; d from c and a. */
static void the_checker_rejects_wrong_plans(void **state)
{
    (void)state;
    cdo_error err;
    toy t;
    make_toy(&t, 1, 4);
    int64_t offsets[5][3] = {{0, 0, 0}, {0, 0, 64}, {64, 0, 128}, {128, 0, 64}};
    cdo_slot slots[5];
    for (int i = 0; i < 4; i++) {
        t.buffers[i].bytes = 64;
        t.accesses[i][1].buffer = i == 3 ? 0 : -1;
        t.accesses[i][2].may_replace = -1;
        t.tasks[i].repeatable = false;
        slots[i] = (cdo_slot){.task = i, .offsets = offsets[i]};
    }
    cdo_plan plan = {.slot_count = 4, .slots = slots, .arena_bytes = 192};
    assert_ok(cdo_plan_check(&t.problem, &plan, &err));

    offsets[2][2] = 0;
    offsets[3][0] = 128;
    assert_rejected(&t, &plan, "not where it was written");
    offsets[2][2] = offsets[3][0] = 0;
    offsets[3][1] = 128;
    t.accesses[3][0].buffer = -1;
    assert_rejected(&t, &plan, "overwritten while still needed");
    t.accesses[3][0].buffer = 2;
    offsets[3][1] = 0;
    offsets[2][2] = offsets[3][0] = 64;
    assert_rejected(&t, &plan, "overlaps");
    offsets[2][2] = offsets[3][0] = 192;
    assert_rejected(&t, &plan, "outside the arena");
    offsets[2][2] = offsets[3][0] = 128;

    plan.slot_count = 3;
    assert_rejected(&t, &plan, "never runs");
    plan.slot_count = 5;
    slots[4] = (cdo_slot){.task = 0, .repeat = true, .offsets = offsets[0]};
    assert_rejected(&t, &plan, "may not be repeated");
    plan.slot_count = 4;
    t.accesses[0][2].reads = true;
    assert_rejected(&t, &plan, "read before it is written");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(plans_down_to_the_smallest_are_proved),
                                       cmocka_unit_test(a_chain_reuses_its_memory),
                                       cmocka_unit_test(the_checker_rejects_wrong_plans)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
