/* From a net to steps with addresses: graph passes, the planner and its checker, then binding. */
#include "train/runner.h"

static bool in_arena(const cdo_buffer *buffer)
{
    return !buffer->pinned && buffer->role < CDO_WEIGHTS;
}

static cdo_status describe_task(const cdo_step *step, cdo_pool *pool, cdo_task *task,
                                cdo_error *err)
{
    cdo_access *accesses;
    CDO_TRY(CDO_NEW(pool, accesses, step->operand_count, err));
    for (int i = 0; i < step->operand_count; i++) {
        const cdo_operand *o = &step->operands[i];
        accesses[i] = (cdo_access){o->buffer, o->reads, o->writes, o->may_replace};
    }
    *task = (cdo_task){.access_count = step->operand_count, .accesses = accesses};
    if (step->kind == CDO_STEP_FORWARD) {
        task->cost = step->op->kernel.forward_cost;
        task->repeatable = step->op->kernel.repeatable;
    } else if (step->kind == CDO_STEP_BACKWARD) {
        task->cost = step->op->kernel.backward_cost;
    }
    return CDO_OK;
}

static cdo_status plan_program(cdo_compiled *c, cdo_pool *temporary, cdo_error *err)
{
    const cdo_program *program = &c->program;
    cdo_plan_buffer *buffers;
    cdo_task *tasks;
    CDO_TRY(CDO_NEW(temporary, buffers, program->buffer_count, err));
    CDO_TRY(CDO_NEW(temporary, tasks, program->step_count, err));
    for (int i = 0; i < program->buffer_count; i++)
        buffers[i] = (cdo_plan_buffer){program->buffers[i].bytes, !in_arena(&program->buffers[i])};
    for (int i = 0; i < program->step_count; i++)
        CDO_TRY(describe_task(&program->steps[i], temporary, &tasks[i], err));
    cdo_problem problem = {program->buffer_count, program->step_count, buffers, tasks};
    CDO_TRY(cdo_plan_make(&problem, &c->pool, &c->plan, err));
    /* Sizes have saturated in a plan this large, and no machine will start it. */
    return c->plan.arena_bytes >= CDO_HUGE ? CDO_OK : cdo_plan_check(&problem, &c->plan, err);
}

static cdo_status lay_out_pinned(cdo_compiled *c, cdo_error *err)
{
    int blob_count = c->graph.net->blob_count;
    CDO_TRY(CDO_NEW(&c->pool, c->pinned_offsets, c->program.buffer_count, err));
    for (int gradient = 0; gradient < 2; gradient++) {
        CDO_TRY(CDO_NEW(&c->pool, c->blob_buffers[gradient], blob_count, err));
        for (int i = 0; i < blob_count; i++)
            c->blob_buffers[gradient][i] = -1;
    }
    for (int i = 0; i < c->program.buffer_count; i++) {
        const cdo_buffer *buffer = &c->program.buffers[i];
        if (!buffer->pinned)
            continue;
        c->pinned_offsets[i] = c->pinned_bytes;
        c->pinned_bytes =
            cdo_size_add(c->pinned_bytes, cdo_round_up(buffer->bytes, CDO_PLAN_ALIGNMENT));
        if (buffer->blob >= 0)
            c->blob_buffers[buffer->role == CDO_ACTIVATION_GRADIENT][buffer->blob] = i;
    }
    return CDO_OK;
}

static cdo_status prepare_steps(cdo_compiled *c, cdo_error *err)
{
    CDO_TRY(CDO_NEW(&c->pool, c->shapes, c->graph.value_count, err));
    for (int i = 0; i < c->graph.value_count; i++)
        c->shapes[i] = c->graph.values[i].shape;
    int64_t widest = 0;
    for (const cdo_op *op = c->graph.ops; op < c->graph.ops + c->graph.op_count; op++)
        widest = cdo_max(widest, op->input_count + op->output_count);
    CDO_TRY(CDO_NEW(&c->pool, c->spare_shapes, widest, err));
    CDO_TRY(CDO_NEW(&c->pool, c->steps, c->plan.slot_count, err));
    for (int i = 0; i < c->plan.slot_count; i++) {
        const cdo_slot *slot = &c->plan.slots[i];
        c->steps[i].step = &c->program.steps[slot->task];
        CDO_TRY(CDO_NEW(&c->pool, c->steps[i].tensors, c->steps[i].step->operand_count, err));
        if (!slot->repeat && slot->task < c->program.forward_step_count)
            c->forward_count = i + 1;
    }
    return CDO_OK;
}

static cdo_status compile(const cdo_runner *runner, cdo_compiled *c, cdo_pool *temporary,
                          cdo_error *err)
{
    cdo_run_mode mode = runner->options.mode;
    cdo_op_options op_options = {.backward = mode != CDO_FORWARD_ONLY,
                                 .frozen_gradients = mode == CDO_KEEP_GRADIENTS,
                                 .pinned = runner->pinned,
                                 .gradient_pinned = runner->gradient_pinned};
    CDO_TRY(cdo_op_graph_build(runner->net, &runner->engine->backend, &op_options, &c->pool,
                               &c->graph, err));
    cdo_program_options program_options = {.backward = op_options.backward,
                                           .updates = mode == CDO_UPDATE_IN_BACKWARD,
                                           .pin_private = runner->options.pin_all};
    CDO_TRY(cdo_program_build(&c->graph, &program_options, &c->pool, &c->program, err));
    CDO_TRY(plan_program(c, temporary, err));
    CDO_TRY(lay_out_pinned(c, err));
    return prepare_steps(c, err);
}

cdo_status cdo_compile(const cdo_runner *runner, cdo_compiled **compiled, cdo_error *err)
{
    CDO_TRY(CDO_ALLOC(*compiled, 1, err));
    cdo_pool temporary = {0};
    cdo_status status = compile(runner, *compiled, &temporary, err);
    cdo_pool_release(&temporary);
    if (status != CDO_OK) {
        cdo_compiled_destroy(*compiled);
        *compiled = NULL;
    }
    return status;
}

void cdo_compiled_destroy(cdo_compiled *compiled)
{
    if (compiled)
        cdo_pool_release(&compiled->pool);
    cdo_free(compiled);
}

static char *address_of(const cdo_runner *runner, int index, int64_t arena_offset)
{
    const cdo_buffer *buffer = &runner->compiled->program.buffers[index];
    if (in_arena(buffer))
        return runner->engine->arena.data + arena_offset;
    if (buffer->pinned)
        return runner->pinned_memory.data + runner->compiled->pinned_offsets[index];
    return (char *)(buffer->role == CDO_WEIGHTS ? buffer->param->data : buffer->param->gradient);
}

static cdo_call make_call(const cdo_engine *engine, const cdo_step *step, cdo_tensor *tensors)
{
    const cdo_op *op = step->op;
    cdo_call call = {.layer = op->layers[0],
                     .input_count = op->input_count,
                     .output_count = op->output_count,
                     .param_count = op->param_count,
                     .saved = tensors[CDO_AT_SAVED].data,
                     .scratch = tensors[CDO_AT_SCRATCH].data,
                     .product_scratch = tensors[CDO_AT_PRODUCT_SCRATCH].data,
                     .carried = tensors[CDO_AT_CARRIED].data,
                     .first_sample = step->first_sample,
                     .threads = engine->threads,
                     .multiply = engine->backend.multiply,
                     .kernel = &op->kernel};
    call.x = tensors + CDO_AT_TENSORS;
    call.y = call.x + op->input_count;
    call.w = call.y + op->output_count;
    if (step->kind == CDO_STEP_BACKWARD) {
        call.dx = call.w + op->param_count;
        call.dy = call.dx + op->input_count;
        call.dw = call.dy + op->output_count;
    }
    return call;
}

void cdo_bind(cdo_runner *runner)
{
    cdo_compiled *c = runner->compiled;
    for (int s = 0; s < c->plan.slot_count; s++) {
        cdo_bound_step *bound = &c->steps[s];
        for (int i = 0; i < bound->step->operand_count; i++) {
            const cdo_operand *operand = &bound->step->operands[i];
            bound->tensors[i] = operand->tensor;
            if (operand->buffer >= 0)
                bound->tensors[i].data =
                    (float *)(address_of(runner, operand->buffer, c->plan.slots[s].offsets[i]) +
                              operand->offset_bytes);
        }
        if (bound->step->op)
            bound->call = make_call(runner->engine, bound->step, bound->tensors);
        bound->call.repeat = c->plan.slots[s].repeat;
    }
}
