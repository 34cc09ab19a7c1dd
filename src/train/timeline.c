/* What a plan's arena holds, step by step. */
#include "train/runner.h"

static cdo_moment moment_at(const cdo_compiled *c, int index)
{
    const cdo_slot *slot = &c->plan.slots[index];
    const cdo_step *step = &c->program.steps[slot->task];
    bool runs = slot->kind == CDO_SLOT_RUN;
    cdo_moment moment = {.layer = step->layer,
                         .backward = step->backward || index >= c->forward_count,
                         .recomputed = runs && (slot->repeat || step->recomputes),
                         .seconds =
                             runs ? step->cost
                                  : CDO_DISK_COST * (double)c->program.buffers[slot->buffer].bytes};
    for (const cdo_stay *stay = c->plan.stays; stay < c->plan.stays + c->plan.stay_count; stay++) {
        if (index < stay->first || index > stay->last)
            continue;
        const cdo_buffer *buffer = &c->program.buffers[stay->buffer];
        int64_t *part = &moment.scratch_bytes;
        if (buffer->role == CDO_ACTIVATION || buffer->role == CDO_SAVED)
            part = &moment.activation_bytes;
        else if (buffer->role == CDO_ACTIVATION_GRADIENT || buffer->role == CDO_PASSING_GRADIENT)
            part = &moment.gradient_bytes;
        *part = cdo_size_add(*part, buffer->bytes);
    }
    return moment;
}

int64_t cdo_compiled_scratch_at_peak(const cdo_compiled *compiled)
{
    int64_t peak = -1, scratch = 0;
    for (int i = 0; i < compiled->plan.slot_count; i++) {
        cdo_moment m = moment_at(compiled, i);
        int64_t bytes = m.activation_bytes + m.gradient_bytes + m.scratch_bytes;
        scratch = bytes > peak ? m.scratch_bytes : scratch;
        peak = cdo_max(peak, bytes);
    }
    return scratch;
}

cdo_status cdo_runner_timeline(const cdo_runner *runner, cdo_pool *pool, cdo_moment **moments,
                               int *count, cdo_error *err)
{
    *count = runner->compiled->plan.slot_count;
    CDO_TRY(CDO_NEW(pool, *moments, *count, err));
    for (int i = 0; i < *count; i++)
        (*moments)[i] = moment_at(runner->compiled, i);
    return CDO_OK;
}
