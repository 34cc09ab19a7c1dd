/* Lowering ops to steps. Backward visits the ops in reverse; the first step to write a gradient
 * overwrites it and later ones add, so nothing is cleared and no Split layer is needed. */
#include "graph/program.h"

typedef struct value_state {
    int data, gradient; /* buffers, or -1 until first used */
    bool gradient_written;
} value_state;

typedef struct param_state {
    cdo_param *param;
    int weights, gradient;
    int users_left; /* ops whose backward step is still to come */
    bool gradient_written, updated;
} param_state;

typedef struct builder {
    const cdo_op_graph *graph;
    const cdo_program_options *options;
    cdo_program *program;
    value_state *values;
    param_state *params;
    int *saved, *carried; /* by op */
    cdo_pool *pool;
    cdo_error *err;
} builder;

static const cdo_operand absent = {.buffer = -1, .may_replace = -1, .value = -1};

static int64_t bytes_of(const cdo_shape *shape)
{
    return cdo_shape_count(shape) * (int64_t)sizeof(float);
}

/* Makes the buffer unless *index already names one, or it would be empty. */
static cdo_status need_buffer(builder *b, int *index, cdo_buffer buffer)
{
    cdo_program *program = b->program;
    if (*index >= 0 || buffer.bytes == 0)
        return CDO_OK;
    buffer.pinned |= b->options->pin_private && buffer.role < CDO_SCRATCH;
    CDO_TRY(CDO_GROW(b->pool, program->buffers, program->buffer_count, b->err));
    *index = program->buffer_count++;
    program->buffers[*index] = buffer;
    return CDO_OK;
}

static cdo_status add_step(builder *b, cdo_step step, cdo_step **added)
{
    cdo_program *program = b->program;
    CDO_TRY(CDO_NEW(b->pool, step.operands, step.operand_count, b->err));
    for (int i = 0; i < step.operand_count; i++)
        step.operands[i] = absent;
    CDO_TRY(CDO_GROW(b->pool, program->steps, program->step_count, b->err));
    *added = &program->steps[program->step_count++];
    **added = step;
    return CDO_OK;
}

/* An operand with the value's shape and no memory. */
static cdo_operand describe(const builder *b, int index)
{
    const cdo_value *value = &b->graph->values[index];
    cdo_operand operand = absent;
    operand.value = index;
    operand.tensor = (cdo_tensor){
        .shape = value->shape, .layout = value->layout, .pitch = cdo_shape_dim(&value->shape, 1)};
    return operand;
}

static cdo_status locate(builder *b, int index, bool gradient, cdo_operand *operand)
{
    const cdo_op_graph *graph = b->graph;
    *operand = describe(b, index);
    for (; graph->values[index].parent >= 0; index = graph->values[index].parent)
        operand->offset_bytes += graph->values[index].first_channel * (int64_t)sizeof(float);
    const cdo_value *root = &graph->values[index];
    int *buffer = gradient ? &b->values[index].gradient : &b->values[index].data;
    CDO_TRY(
        need_buffer(b, buffer,
                    (cdo_buffer){.bytes = bytes_of(&root->shape),
                                 .role = gradient ? CDO_ACTIVATION_GRADIENT : CDO_ACTIVATION,
                                 .pinned = gradient ? root->gradient_pinned : root->pinned,
                                 .layer = &graph->net->layers[graph->net->blobs[root->blob].maker],
                                 .blob = index < graph->net->blob_count ? index : -1}));
    operand->buffer = *buffer;
    operand->tensor.pitch = cdo_shape_dim(&root->shape, 1);
    return CDO_OK;
}

static cdo_status read_value(builder *b, int index, bool gradient, cdo_operand *operand)
{
    CDO_TRY(locate(b, index, gradient, operand));
    operand->reads = true;
    return CDO_OK;
}

static void write_or_add(cdo_operand *operand, bool *written)
{
    operand->writes = true;
    operand->reads = operand->tensor.accumulate = *written;
    *written = true;
}

static cdo_status write_gradient(builder *b, int index, cdo_operand *operand)
{
    CDO_TRY(locate(b, index, true, operand));
    write_or_add(operand, &b->values[index].gradient_written);
    return CDO_OK;
}

static param_state *state_of(const builder *b, const cdo_param *param)
{
    param_state *state = b->params;
    while (state->param != param)
        state++;
    return state;
}

static cdo_status locate_param(builder *b, const cdo_param_slot *slot, bool gradient,
                               cdo_operand *operand)
{
    param_state *state = state_of(b, slot->param);
    int *buffer = gradient ? &state->gradient : &state->weights;
    cdo_buffer_role role = b->options->updates ? CDO_PASSING_GRADIENT : CDO_KEPT_GRADIENT;
    CDO_TRY(need_buffer(b, buffer,
                        (cdo_buffer){.bytes = bytes_of(&slot->shape),
                                     .role = gradient ? role : CDO_WEIGHTS,
                                     .layer = slot->param->owner,
                                     .param = slot->param}));
    operand->buffer = *buffer;
    operand->tensor.shape = slot->shape;
    operand->reads = true;
    return CDO_OK;
}

static cdo_status use_memory(builder *b, cdo_step *step, int at, cdo_buffer_role role,
                             int64_t bytes, int *buffer)
{
    cdo_operand *operand = &step->operands[at];
    CDO_TRY(need_buffer(b, buffer,
                        (cdo_buffer){.bytes = cdo_min(bytes, CDO_HUGE),
                                     .role = role,
                                     .pinned = role == CDO_CARRIED,
                                     .layer = step->layer,
                                     .blob = -1}));
    operand->buffer = *buffer;
    operand->reads = role == CDO_CARRIED || (role == CDO_SAVED && step->kind == CDO_STEP_BACKWARD);
    operand->writes = role == CDO_SCRATCH || step->kind == CDO_STEP_FORWARD;
    return CDO_OK;
}

/* Starts a kernel's step, with its private memory and its weights. */
static cdo_status add_kernel_step(builder *b, const cdo_op *op, cdo_step_kind kind,
                                  cdo_step **added)
{
    const cdo_kernel *kernel = &op->kernel;
    bool forward = kind == CDO_STEP_FORWARD;
    int tensors = op->input_count + op->output_count + op->param_count;
    CDO_TRY(add_step(b,
                     (cdo_step){.kind = kind,
                                .layer = op->layers[0],
                                .op = op,
                                .operand_count = CDO_AT_TENSORS + (forward ? 1 : 2) * tensors},
                     added));
    cdo_step *step = *added;
    ptrdiff_t index = op - b->graph->ops;
    CDO_TRY(use_memory(b, step, CDO_AT_SAVED, CDO_SAVED, op->backward ? kernel->saved_bytes : 0,
                       &b->saved[index]));
    CDO_TRY(use_memory(b, step, CDO_AT_SCRATCH, CDO_SCRATCH,
                       forward ? kernel->forward_scratch_bytes : kernel->backward_scratch_bytes,
                       &(int){-1}));
    CDO_TRY(use_memory(b, step, CDO_AT_PRODUCT_SCRATCH, CDO_SCRATCH,
                       kernel->multiplies ? b->graph->backend->product_scratch_bytes : 0,
                       &(int){-1}));
    CDO_TRY(use_memory(b, step, CDO_AT_CARRIED, CDO_CARRIED, kernel->carried_bytes,
                       &b->carried[index]));
    cdo_operand *w = step->operands + CDO_AT_TENSORS + op->input_count + op->output_count;
    for (int i = 0; i < op->param_count; i++)
        CDO_TRY(locate_param(b, &op->params[i], false, &w[i]));
    return CDO_OK;
}

/* Where the layouts coincide, a value is passed as it is; the kernel sees the one it asked for. */
static void label_layouts(const cdo_op *op, cdo_operand *x)
{
    for (int i = 0; op->layer_count > 0 && i < op->input_count + op->output_count; i++) {
        bool plain = i < op->input_count && (op->kernel.plain_inputs & CDO_BIT(i));
        x[i].tensor.layout = plain ? CDO_PLAIN : op->layout;
    }
}

/* Lets `to` take the memory of `from`, if each is a whole buffer that the step touches once. */
static void offer_in_place(const builder *b, cdo_step *step, cdo_operand *to,
                           const cdo_operand *from)
{
    if (to->buffer < 0 || from->buffer < 0 || b->graph->values[to->value].parent >= 0 ||
        b->graph->values[from->value].parent >= 0)
        return;
    int uses = 0;
    for (int i = 0; i < step->operand_count; i++)
        uses += step->operands[i].buffer == to->buffer || step->operands[i].buffer == from->buffer;
    if (uses == 2 && !to->reads)
        to->may_replace = (int)(from - step->operands);
}

static cdo_status add_loss(builder *b, int index, const cdo_layer *layer)
{
    float weight = b->graph->values[index].loss_weight;
    if (weight == 0)
        return CDO_OK;
    cdo_step *step;
    CDO_TRY(add_step(
        b, (cdo_step){.kind = CDO_STEP_LOSS, .layer = layer, .weight = weight, .operand_count = 1},
        &step));
    return read_value(b, index, false, step->operands);
}

static cdo_status add_forward(builder *b, const cdo_op *op)
{
    cdo_step *step;
    CDO_TRY(add_kernel_step(b, op, CDO_STEP_FORWARD, &step));
    cdo_operand *x = step->operands + CDO_AT_TENSORS, *y = x + op->input_count;
    for (int i = 0; i < op->input_count; i++)
        CDO_TRY(read_value(b, op->inputs[i], false, &x[i]));
    for (int i = 0; i < op->output_count; i++) {
        CDO_TRY(locate(b, op->outputs[i], false, &y[i]));
        y[i].writes = true;
    }
    label_layouts(op, x);
    if (op->kernel.in_place)
        offer_in_place(b, step, y, x);
    for (int i = 0; i < op->output_count; i++)
        CDO_TRY(add_loss(b, op->outputs[i], op->layers[0]));
    return CDO_OK;
}

/* Makes sure that an output's gradient exists: adds its loss weight, or zeros if nothing else has
 * written it. The caller writes the pinned gradient of a blob that nothing reads. */
static cdo_status seed_gradient(builder *b, const cdo_op *op, int index)
{
    const cdo_value *value = &b->graph->values[index];
    bool given = value->gradient_pinned && value->reader_count == 0;
    if (value->loss_weight == 0 && (given || b->values[index].gradient_written))
        return CDO_OK;
    cdo_step *step;
    CDO_TRY(add_step(b,
                     (cdo_step){.kind = CDO_STEP_FILL,
                                .layer = op->layers[0],
                                .weight = value->loss_weight,
                                .operand_count = 1},
                     &step));
    return write_gradient(b, index, step->operands);
}

static cdo_status add_param_gradients(builder *b, cdo_step *step, cdo_operand *w, cdo_operand *dw)
{
    const cdo_op *op = step->op;
    for (int i = 0; i < op->param_count; i++) {
        const cdo_param_slot *slot = &op->params[i];
        param_state *state = state_of(b, slot->param);
        bool last = --state->users_left == 0;
        dw[i].tensor.shape = slot->shape;
        if (!slot->wants_gradient)
            continue;
        if (i == 0 && b->options->updates && op->kernel.applies_update && last &&
            !state->gradient_written) {
            step->param = slot->param;
            state->updated = w[0].writes = true;
            continue;
        }
        CDO_TRY(locate_param(b, slot, true, &dw[i]));
        write_or_add(&dw[i], &state->gradient_written);
    }
    return CDO_OK;
}

static cdo_status add_backward(builder *b, const cdo_op *op)
{
    const cdo_kernel *kernel = &op->kernel;
    for (int i = 0; i < op->output_count; i++)
        if (!(op->fixed_outputs & CDO_BIT(i)))
            CDO_TRY(seed_gradient(b, op, op->outputs[i]));
    cdo_step *step;
    CDO_TRY(add_kernel_step(b, op, CDO_STEP_BACKWARD, &step));
    cdo_operand *x = step->operands + CDO_AT_TENSORS, *y = x + op->input_count;
    cdo_operand *w = y + op->output_count, *dx = w + op->param_count, *dy = dx + op->input_count;
    for (int i = 0; i < op->input_count; i++) {
        x[i] = dx[i] = describe(b, op->inputs[i]);
        if (kernel->reads_inputs & CDO_BIT(i))
            CDO_TRY(read_value(b, op->inputs[i], false, &x[i]));
        if (op->to_input[i] && b->graph->values[op->inputs[i]].parent >= 0)
            b->values[op->inputs[i]].gradient_written = true;
        else if (op->to_input[i])
            CDO_TRY(write_gradient(b, op->inputs[i], &dx[i]));
    }
    for (int i = 0; i < op->output_count; i++) {
        y[i] = dy[i] = describe(b, op->outputs[i]);
        if (kernel->reads_outputs & CDO_BIT(i))
            CDO_TRY(read_value(b, op->outputs[i], false, &y[i]));
        if (!(op->fixed_outputs & CDO_BIT(i)))
            CDO_TRY(read_value(b, op->outputs[i], true, &dy[i]));
        dy[i].writes = kernel->overwrites_dy && dy[i].reads;
    }
    CDO_TRY(add_param_gradients(b, step, w, dy + op->output_count));
    label_layouts(op, x);
    label_layouts(op, dx);
    if (kernel->in_place_backward)
        offer_in_place(b, step, dx, dy);
    return CDO_OK;
}

/* A parameter that no gradient reached still decays and coasts. */
static cdo_status add_update(builder *b, param_state *state)
{
    cdo_param *param = state->param;
    if (!b->options->updates || state->updated || state->users_left > 0 || param->lr_mult == 0)
        return CDO_OK;
    state->updated = true;
    cdo_param_slot slot = {.param = param, .shape = param->shape};
    cdo_step *step;
    if (!state->gradient_written) {
        CDO_TRY(add_step(
            b, (cdo_step){.kind = CDO_STEP_FILL, .layer = param->owner, .operand_count = 1},
            &step));
        CDO_TRY(locate_param(b, &slot, true, step->operands));
        write_or_add(step->operands, &state->gradient_written);
    }
    CDO_TRY(add_step(
        b,
        (cdo_step){
            .kind = CDO_STEP_UPDATE, .layer = param->owner, .param = param, .operand_count = 2},
        &step));
    CDO_TRY(locate_param(b, &slot, false, &step->operands[0]));
    step->operands[0].writes = true;
    return locate_param(b, &slot, true, &step->operands[1]);
}

static cdo_status add_backward_pass(builder *b)
{
    const cdo_op_graph *graph = b->graph;
    for (const cdo_op *op = graph->ops; op < graph->ops + graph->op_count; op++)
        for (int i = 0; op->backward && i < op->param_count; i++)
            state_of(b, op->params[i].param)->users_left++;
    for (int index = graph->op_count - 1; index >= 0; index--) {
        const cdo_op *op = &graph->ops[index];
        if (!op->backward)
            continue;
        CDO_TRY(add_backward(b, op));
        for (int i = 0; i < op->param_count; i++)
            CDO_TRY(add_update(b, state_of(b, op->params[i].param)));
    }
    for (int i = 0; i < graph->net->param_count; i++)
        CDO_TRY(add_update(b, &b->params[i]));
    return CDO_OK;
}

static cdo_status start(builder *b)
{
    const cdo_op_graph *graph = b->graph;
    CDO_TRY(CDO_NEW(b->pool, b->values, graph->value_count, b->err));
    CDO_TRY(CDO_NEW(b->pool, b->params, graph->net->param_count, b->err));
    CDO_TRY(CDO_NEW(b->pool, b->saved, graph->op_count, b->err));
    CDO_TRY(CDO_NEW(b->pool, b->carried, graph->op_count, b->err));
    for (int i = 0; i < graph->value_count; i++)
        b->values[i] = (value_state){.data = -1, .gradient = -1};
    for (int i = 0; i < graph->net->param_count; i++)
        b->params[i] = (param_state){.param = graph->net->params[i], .weights = -1, .gradient = -1};
    for (int i = 0; i < graph->op_count; i++)
        b->saved[i] = b->carried[i] = -1;

    /* The caller's blobs exist even if no step touches them. */
    for (int i = 0; i < graph->net->blob_count; i++) {
        cdo_operand unused;
        if (graph->values[i].pinned)
            CDO_TRY(locate(b, i, false, &unused));
        if (graph->values[i].gradient_pinned)
            CDO_TRY(locate(b, i, true, &unused));
    }
    return CDO_OK;
}

cdo_status cdo_program_build(const cdo_op_graph *graph, const cdo_program_options *options,
                             cdo_pool *pool, cdo_program *program, cdo_error *err)
{
    const cdo_net *net = graph->net;
    *program = (cdo_program){0};
    builder b = {.graph = graph, .options = options, .program = program, .pool = pool, .err = err};
    CDO_TRY(start(&b));
    for (int i = 0; i < net->input_count; i++)
        CDO_TRY(add_loss(&b, net->inputs[i], &net->layers[net->blobs[net->inputs[i]].maker]));
    for (int i = 0; i < graph->op_count; i++)
        CDO_TRY(add_forward(&b, &graph->ops[i]));
    program->forward_step_count = program->step_count;
    return options->backward ? add_backward_pass(&b) : CDO_OK;
}
