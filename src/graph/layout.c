/* Giving every value a layout. A value takes the layout of the kernel that makes it, and a reader
 * that needs the other one gets a converted copy. A pinned value is always plain. */
#include "graph/ops.h"

#include <assert.h>

typedef struct pass {
    cdo_op_graph *graph;
    int *converted; /* by blob: its copy in the other layout, or 0 */
    cdo_pool *pool;
    cdo_error *err;
} pass;

/* With one channel or one pixel, the two layouts are the same bytes. */
static bool layouts_coincide(const cdo_shape *shape)
{
    return cdo_shape_dim(shape, 1) == 1 || cdo_shape_span(shape, 2, CDO_MAX_RANK) == 1;
}

static cdo_status append(pass *p, const cdo_op *op)
{
    cdo_op_graph *graph = p->graph;
    for (int i = 0; i < op->input_count; i++)
        graph->values[op->inputs[i]].reader_count++;
    for (int i = 0; i < op->output_count; i++)
        graph->values[op->outputs[i]].maker = graph->op_count;
    CDO_TRY(CDO_GROW(p->pool, graph->ops, graph->op_count, p->err));
    graph->ops[graph->op_count++] = *op;
    return CDO_OK;
}

static cdo_status add_twin(pass *p, int of, cdo_layout layout, int *twin)
{
    cdo_op_graph *graph = p->graph;
    CDO_TRY(CDO_GROW(p->pool, graph->values, graph->value_count, p->err));
    const cdo_value *like = &graph->values[of];
    *twin = graph->value_count++;
    graph->values[*twin] = (cdo_value){.shape = like->shape,
                                       .layout = layout,
                                       .blob = like->blob,
                                       .needs_gradient = like->needs_gradient,
                                       .dynamic = like->dynamic,
                                       .parent = -1};
    return CDO_OK;
}

static cdo_status add_conversion(pass *p, const cdo_op *served, int from, int to, bool backward)
{
    cdo_op op = {.layers = {served->layers[0]},
                 .position = served->position,
                 .input_count = 1,
                 .output_count = 1,
                 .backward = backward,
                 .kernel = cdo_kernel_for_transfer(p->graph->backend, &p->graph->values[to].shape)};
    CDO_TRY(CDO_NEW(p->pool, op.inputs, 2, p->err));
    CDO_TRY(CDO_NEW(p->pool, op.to_input, 1, p->err));
    op.outputs = op.inputs + 1;
    op.inputs[0] = from;
    op.outputs[0] = to;
    op.to_input[0] = backward;
    return append(p, &op);
}

static cdo_layout layout_of(const cdo_op_graph *graph, const cdo_op *op)
{
    bool channels_last = op->kernel.layout == CDO_NEEDS_CHANNELS_LAST;
    for (int i = 0; i < op->input_count && op->kernel.layout == CDO_NEEDS_ONE_LAYOUT; i++) {
        const cdo_value *value = &graph->values[op->inputs[i]];
        channels_last |= value->layout == CDO_CHANNELS_LAST && !layouts_coincide(&value->shape);
    }
    return channels_last ? CDO_CHANNELS_LAST : CDO_PLAIN;
}

/* Readers share one copy, except of a blob that the caller may write between layers. */
static cdo_status convert_input(pass *p, cdo_op *op, int index, cdo_layout layout)
{
    int from = op->inputs[index];
    cdo_value value = p->graph->values[from];
    if (value.layout == layout || layouts_coincide(&value.shape))
        return CDO_OK;
    if (!p->converted[from] || value.pinned) {
        CDO_TRY(add_twin(p, from, layout, &p->converted[from]));
        p->graph->values[p->converted[from]].needs_gradient = false;
        CDO_TRY(add_conversion(p, op, from, p->converted[from], false));
    }
    cdo_value *copy = &p->graph->values[p->converted[from]];
    if (op->to_input[index]) {
        assert(copy->maker < p->graph->op_count && p->graph->ops);
        cdo_op *conversion = &p->graph->ops[copy->maker];
        copy->needs_gradient = conversion->backward = conversion->to_input[0] = true;
    }
    op->inputs[index] = p->converted[from];
    return CDO_OK;
}

static cdo_status place(pass *p, cdo_op op)
{
    op.layout = layout_of(p->graph, &op);
    for (int i = 0; i < op.input_count; i++)
        CDO_TRY(
            convert_input(p, &op, i, op.kernel.plain_inputs & CDO_BIT(i) ? CDO_PLAIN : op.layout));

    const int *tops = op.layers[op.layer_count - 1]->tops;
    for (int i = 0; i < op.output_count; i++) {
        cdo_value *value = &p->graph->values[tops[i]];
        bool differs = op.layout != CDO_PLAIN && !layouts_coincide(&value->shape);
        if ((value->pinned && differs) || (value->gradient_pinned && op.kernel.overwrites_dy))
            CDO_TRY(add_twin(p, tops[i], op.layout, &op.outputs[i]));
        else if (!value->pinned)
            value->layout = op.layout;
    }
    CDO_TRY(append(p, &op));
    for (int i = 0; i < op.output_count; i++)
        if (op.outputs[i] != tops[i])
            CDO_TRY(add_conversion(p, &op, op.outputs[i], tops[i],
                                   op.backward && p->graph->values[tops[i]].needs_gradient));
    return CDO_OK;
}

/* An input of a Concat that nothing else reads is made in its place in the output, and its gradient
 * is read from its place in the output's. */
static void find_views(cdo_op_graph *graph, const cdo_op *concat)
{
    const cdo_value *whole = &graph->values[concat->outputs[0]];
    int64_t channel = 0;
    for (int i = 0; i < concat->input_count && !whole->pinned && !whole->dynamic; i++) {
        cdo_value *part = &graph->values[concat->inputs[i]];
        const cdo_op *maker = part->maker >= 0 ? &graph->ops[part->maker] : NULL;
        if (maker && maker->kernel.writes_views && maker->output_count == 1 &&
            part->reader_count == 1 && !part->pinned && part->loss_weight == 0 &&
            maker->backward == concat->to_input[i] && maker->stage == concat->stage) {
            part->parent = concat->outputs[0];
            part->first_channel = channel;
        }
        channel += cdo_shape_dim(&part->shape, 1);
    }
}

cdo_status cdo_ops_lay_out(cdo_op_graph *graph, cdo_pool *pool, cdo_error *err)
{
    pass p = {.graph = graph, .pool = pool, .err = err};
    CDO_TRY(CDO_NEW(pool, p.converted, graph->value_count, err));
    const cdo_op *fused = graph->ops;
    int count = graph->op_count;
    graph->ops = NULL;
    graph->op_count = 0;
    for (int i = 0; i < count; i++)
        CDO_TRY(place(&p, fused[i]));
    return CDO_OK;
}

void cdo_ops_find_views(cdo_op_graph *graph)
{
    for (int i = 0; i < graph->op_count; i++)
        if (graph->ops[i].kernel.joins_views)
            find_views(graph, &graph->ops[i]);
}
