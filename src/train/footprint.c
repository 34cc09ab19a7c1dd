/* Adding up what an engine will take, before it takes it. */
#include "train/runner.h"

#include "base/system.h"

/* Code, libraries, the main stack and the C library's heap, as measured on small nets. */
enum { PROGRAM_BYTES = 8 << 20 };

static bool takes_gradient(const cdo_runner *runner, const cdo_param *param)
{
    if (runner->options.mode != CDO_KEEP_GRADIENTS)
        return false;
    return param->lr_mult != 0 ||
           (!param->statistic && cdo_msg_bool(runner->net->proto, "force_backward"));
}

static bool has_param(const cdo_net *net, const cdo_param *param)
{
    if (param->owner->context == &net->context)
        return true;
    for (int i = 0; i < net->param_count; i++)
        if (net->params[i] == param)
            return true;
    return false;
}

typedef struct cursor {
    char *base;
    int64_t used;
} cursor;

static void take(cursor *c, const cdo_param *param, float **pointer, int64_t *total)
{
    int64_t bytes = cdo_round_up(cdo_shape_count(&param->shape) * 4, CDO_CACHE_LINE);
    if (c->base)
        *pointer = (float *)(c->base + c->used);
    c->used = cdo_size_add(c->used, bytes);
    *total = cdo_size_add(*total, bytes);
}

/* The first runner that has a parameter provides for all that do. */
static void lay_out(const cdo_engine *engine, const cdo_runner *first, cdo_param *param, cursor *c,
                    cdo_memory_use *use)
{
    bool gradient = false, before_first = true;
    int histories = 0;
    for (const cdo_runner *runner = engine->runners; runner; runner = runner->next) {
        before_first &= runner != first;
        if (!has_param(runner->net, param))
            continue;
        if (before_first)
            return;
        gradient |= takes_gradient(runner, param);
        if (runner->options.mode != CDO_FORWARD_ONLY && param->lr_mult != 0)
            histories = (int)cdo_max(histories, runner->options.history_count);
    }
    take(c, param, &param->data, &use->weights);
    if (gradient)
        take(c, param, &param->gradient, &use->gradients);
    for (int i = 0; i < histories; i++)
        take(c, param, &param->history[i], &use->solver_state);
}

void cdo_engine_lay_out_params(const cdo_engine *engine, char *base, cdo_memory_use *use)
{
    cursor c = {.base = base};
    for (const cdo_runner *runner = engine->runners; runner; runner = runner->next)
        for (int i = 0; i < runner->net->param_count; i++)
            lay_out(engine, runner, runner->net->params[i], &c, use);
}

cdo_memory_use cdo_engine_memory(const cdo_engine *engine)
{
    cdo_memory_use use = {.program = PROGRAM_BYTES + (int64_t)cdo_threads_count(engine->threads) *
                                                         CDO_THREAD_STACK_BYTES};
    cdo_engine_lay_out_params(engine, NULL, &use);
    for (const cdo_runner *runner = engine->runners; runner; runner = runner->next) {
        use.arena = cdo_max(use.arena, runner->compiled->plan.arena_bytes);
        use.pinned = cdo_size_add(use.pinned, runner->compiled->pinned_bytes);
        for (int i = 0; i < runner->net->layer_count; i++)
            use.data = cdo_size_add(use.data, runner->net->layers[i].held_bytes);
    }
    const int64_t parts[] = {use.weights, use.gradients, use.solver_state, use.arena,
                             use.pinned,  use.data,      use.program};
    for (int i = 0; i < CDO_COUNT_OF(parts); i++)
        use.total = cdo_size_add(use.total, parts[i]);
    return use;
}

typedef struct charge {
    const cdo_layer *layer;
    int64_t weights, tops;
} charge;

static charge charge_for(const cdo_layer *layer)
{
    charge c = {.layer = layer};
    for (int i = 0; i < layer->param_count; i++)
        c.weights = cdo_size_add(c.weights, cdo_shape_count(&layer->params[i].shape) * 4);
    for (int i = 0; i < layer->top_count; i++)
        c.tops = cdo_size_add(c.tops, cdo_shape_count(&layer->out[i]) * 4);
    return c;
}

static void name_largest_layers(const cdo_engine *engine, cdo_error *err)
{
    charge largest[3] = {{0}};
    for (const cdo_runner *runner = engine->runners; runner; runner = runner->next)
        for (int i = 0; i < runner->net->layer_count; i++) {
            charge c = charge_for(&runner->net->layers[i]);
            for (charge *rank = largest; rank < largest + CDO_COUNT_OF(largest); rank++)
                if (c.weights + c.tops > rank->weights + rank->tops) {
                    charge displaced = *rank;
                    *rank = c;
                    c = displaced;
                }
        }
    for (const charge *c = largest; c < largest + CDO_COUNT_OF(largest) && c->layer; c++)
        cdo_error_append(err, "\n  %s:%d: layer \"%s\": %s of weights, %s of output",
                         c->layer->proto.place.file, c->layer->proto.place.line, c->layer->name,
                         cdo_bytes_text(c->weights).text, cdo_bytes_text(c->tops).text);
}

cdo_status cdo_engine_check_room(const cdo_engine *engine, int64_t bytes, cdo_error *err)
{
    int64_t available = cdo_available_memory();
    if (bytes <= available)
        return CDO_OK;
    (void)cdo_refuse(err,
                     "the net needs %s of memory (%" PRId64 " bytes), but %s is available; make "
                     "the batch, the images or the layers smaller. The largest layers are:",
                     cdo_bytes_text(bytes).text, bytes, cdo_bytes_text(available).text);
    name_largest_layers(engine, err);
    return CDO_BAD_INPUT;
}
