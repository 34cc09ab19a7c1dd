#include "layers/recurrent/recurrent.h"

#include "layers/recurrent/affine.h"
#include "layers/tensors/moves.h"

#include <string.h>

enum { X, CONT, STATIC };     /* bottoms */
enum { W_X, BIAS, W_STATIC }; /* parameters */

static int state_count(const cdo_recurrent *self)
{
    return 1 + self->cell->has_c;
}

static cdo_status check_blob_counts(const cdo_layer *layer, cdo_error *err)
{
    const cdo_recurrent *self = layer->state;
    int exposed = self->exposed ? state_count(self) : 0;
    if (layer->bottom_count == 2 + self->has_static + exposed && layer->top_count == 1 + exposed)
        return CDO_OK;
    return cdo_layer_fail(layer, err,
                          "there are %d bottoms and %d tops, but with expose_hidden: %s it takes "
                          "%d bottoms, or %d with a static input, and %d %s",
                          layer->bottom_count, layer->top_count, self->exposed ? "true" : "false",
                          2 + exposed, 3 + exposed, 1 + exposed, exposed ? "tops" : "top");
}

cdo_status cdo_recurrent_add_weights(cdo_layer *layer, int64_t outputs, int64_t inputs, bool bias,
                                     cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "recurrent_param");
    CDO_TRY(
        cdo_option_add_param(layer, options, "weight_filler", 0, CDO_SHAPE(outputs, inputs), err));
    return bias ? cdo_option_add_param(layer, options, "bias_filler", 0, CDO_SHAPE(outputs), err)
                : CDO_OK;
}

/* How many values an input has for each stream and step. */
static int64_t input_width(const cdo_shape *in, int bottom)
{
    return cdo_shape_span(&in[bottom], bottom == X ? 2 : 1, CDO_MAX_RANK);
}

cdo_status cdo_recurrent_setup(cdo_layer *layer, const cdo_cell *cell, const cdo_shape *in,
                               cdo_error *err)
{
    cdo_recurrent *self = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "recurrent_param");
    self->cell = cell;
    self->exposed = cdo_msg_bool(options, "expose_hidden");
    self->has_static = layer->bottom_count > 2 + (self->exposed ? state_count(self) : 0);
    CDO_TRY(cdo_option_positive(layer, options, "num_output", &self->hidden, err));
    CDO_TRY(check_blob_counts(layer, err));
    layer->fixed_bottoms = CDO_BIT(CONT) | CDO_BITS_FROM(STATIC + self->has_static);
    layer->fixed_tops = CDO_BITS_FROM(1);
    if (!self->exposed)
        layer->traits |= CDO_SIDE_EFFECTS;

    int64_t gates = cell->gates * self->hidden;
    CDO_TRY(cdo_recurrent_add_weights(layer, gates, input_width(in, X), true, err));
    if (self->has_static)
        CDO_TRY(cdo_recurrent_add_weights(layer, gates, input_width(in, STATIC), false, err));
    self->w_h = layer->param_count;
    return cdo_recurrent_add_weights(layer, gates, self->hidden, false, err);
}

static cdo_status check_width(const cdo_layer *layer, const cdo_shape *in, int bottom, int param,
                              cdo_error *err)
{
    int64_t found = input_width(in, bottom), wanted = layer->params[param].shape.dim[1];
    if (found == wanted && found > 0)
        return CDO_OK;
    return cdo_layer_fail(layer, err,
                          "%s has %" PRId64 " values for each stream, but the layer needs %" PRId64
                          "; only the number of steps and streams may change",
                          cdo_bottom_text(layer, in, bottom).text, found, cdo_max(wanted, 1));
}

cdo_status cdo_recurrent_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                               cdo_error *err)
{
    const cdo_recurrent *self = layer->state;
    CDO_TRY(cdo_check_rank(layer, in, X, 2, CDO_MAX_RANK, err));
    int64_t steps = in[X].dim[0], streams = in[X].dim[1];
    if (!cdo_shape_equal(&in[CONT], &CDO_SHAPE(steps, streams)))
        return cdo_refuse_pair(layer, in, X, CONT, "be steps x streams x ... and steps x streams",
                               err);
    CDO_TRY(check_width(layer, in, X, W_X, err));
    if (self->has_static) {
        if (in[STATIC].rank == 0 || in[STATIC].dim[0] != streams)
            return cdo_refuse_pair(layer, in, X, STATIC,
                                   "be steps x streams x ... and streams x ...", err);
        CDO_TRY(check_width(layer, in, STATIC, W_STATIC, err));
    }
    out[0] = CDO_SHAPE(steps, streams, self->hidden);
    for (int top = 1; top < layer->top_count; top++) {
        int bottom = CONT + self->has_static + top;
        out[top] = CDO_SHAPE(1, streams, self->hidden);
        if (!cdo_shape_equal(&in[bottom], &out[top]))
            return cdo_layer_fail(
                layer, err, "the state in %s must be %s, which is 1 x streams x num_output",
                cdo_bottom_text(layer, in, bottom).text, cdo_shape_text(&out[top]).text);
    }
    return CDO_OK;
}

/* Forward leaves a tape: for each step the gates and cont * h of the step before, and c from before
 * the first step on. With no backward to save it for, it lies in the scratch. Backward's own
 * arrays, the gradients of every step's gates and of one step's h and c, are no larger than the
 * tape. */
cdo_workspace cdo_recurrent_workspace(const cdo_layer *layer, const cdo_shape *in,
                                      const cdo_shape *out)
{
    (void)in;
    const cdo_recurrent *self = layer->state;
    int64_t state_bytes = out[0].dim[1] * self->hidden * (int64_t)sizeof(float);
    int64_t tape_bytes =
        (out[0].dim[0] + 1) * (self->cell->gates + state_count(self)) * state_bytes;
    return (cdo_workspace){.saved_bytes = tape_bytes,
                           .scratch_bytes = tape_bytes,
                           .carried_bytes = self->exposed ? 0 : state_count(self) * state_bytes};
}

float *cdo_recurrent_gates(const cdo_call *call)
{
    return call->saved ? call->saved : call->scratch;
}

/* One pass over the steps. */
typedef struct sweep {
    const cdo_call *call;
    const cdo_recurrent *self;
    int64_t steps, streams, width; /* the last is of one stream's gates */
    int64_t t;
    float *gates, *h_before, *c; /* the tape */

    float *h;                /* forward: of every step */
    const float *dh_outside; /* backward */
    float *d_gates, *dh, *dc;
} sweep;

static sweep sweep_begin(const cdo_call *call)
{
    const cdo_recurrent *self = call->layer->state;
    sweep s = {.call = call,
               .self = self,
               .steps = call->x[X].shape.dim[0],
               .streams = call->x[X].shape.dim[1],
               .width = self->cell->gates * self->hidden,
               .gates = cdo_recurrent_gates(call)};
    s.h_before = s.gates + s.steps * s.streams * s.width;
    s.c = s.h_before + s.steps * s.streams * self->hidden;
    return s;
}

static cdo_step step_of(const sweep *s, int64_t stream)
{
    int64_t row = s->t * s->streams + stream, hidden = s->self->hidden;
    cdo_step step = {
        .hidden = hidden, .cont = s->call->x[CONT].data[row], .gates = s->gates + row * s->width};
    if (s->self->cell->has_c) {
        step.c_before = s->c + row * hidden;
        step.c = s->c + (row + s->streams) * hidden;
    }
    return step;
}

static void for_each_stream(sweep *s, cdo_loop_body *body)
{
    cdo_parallel_for(s->call->threads, s->streams, cdo_grain(s->width * CDO_GATE_COST), body, s);
}

/* Readies a stream's h for the product of step t. */
static void hand_on(const sweep *s, int64_t t, int64_t stream, const float *h)
{
    int64_t row = t * s->streams + stream, hidden = s->self->hidden;
    float cont = s->call->x[CONT].data[row], *to = s->h_before + row * hidden;
    for (int64_t k = 0; k < hidden; k++)
        to[k] = cont * h[k];
}

static void forward_streams(void *context, cdo_span span, int thread)
{
    (void)thread;
    const sweep *s = context;
    for (int64_t stream = span.begin; stream < span.end; stream++) {
        cdo_step step = step_of(s, stream);
        step.h = s->h + (s->t * s->streams + stream) * step.hidden;
        s->self->cell->forward(&step);
        if (s->t + 1 < s->steps)
            hand_on(s, s->t + 1, stream, step.h);
    }
}

/* Everything that the gates take except the recurrence. */
static void project_inputs(const sweep *s)
{
    const cdo_call *call = s->call;
    int64_t step_size = s->streams * s->width;
    cdo_affine_start((cdo_affine){call, W_X, s->streams}, s->gates);
    if (s->self->has_static)
        cdo_affine_add((cdo_affine){call, W_STATIC, s->streams}, call->x[STATIC].data, s->gates);
    cdo_rows_move(call->threads, (cdo_rows){.count = s->steps - 1,
                                            .length = step_size,
                                            .from = s->gates,
                                            .to = s->gates + step_size,
                                            .to_pitch = step_size});
    cdo_affine_add((cdo_affine){call, W_X, s->steps * s->streams}, call->x[X].data, s->gates);
}

void cdo_recurrent_forward(const cdo_call *call, float *h)
{
    sweep s = sweep_begin(call);
    const cdo_recurrent *self = s.self;
    int64_t size = s.streams * self->hidden;
    if (size == 0)
        return;
    const float *first[2] = {NULL, NULL};
    float *last[2] = {NULL, NULL};
    for (int i = 0; i < state_count(self); i++) {
        last[i] = self->exposed ? call->y[1 + i].data : (float *)call->carried + i * size;
        first[i] = self->exposed ? call->x[STATIC + self->has_static + i].data : last[i];
    }
    if (self->cell->has_c)
        cdo_values_move(call->threads, first[1], s.c, size, false);
    if (s.steps > 0) {
        project_inputs(&s);
        for (int64_t stream = 0; stream < s.streams; stream++)
            hand_on(&s, 0, stream, first[0] + stream * self->hidden);
    }

    s.h = h;
    for (s.t = 0; s.t < s.steps; s.t++) {
        cdo_affine_add((cdo_affine){call, self->w_h, s.streams}, s.h_before + s.t * size,
                       s.gates + s.t * s.streams * s.width);
        for_each_stream(&s, forward_streams);
    }

    const float *h_last = s.steps > 0 ? h + (s.steps - 1) * size : first[0];
    if (h_last != last[0])
        cdo_values_move(call->threads, h_last, last[0], size, false);
    if (self->cell->has_c)
        cdo_values_move(call->threads, s.c + s.steps * size, last[1], size, false);
}

/* On entry dh holds the gradient of the next step's cont * h. */
static void backward_streams(void *context, cdo_span span, int thread)
{
    (void)thread;
    const sweep *s = context;
    for (int64_t stream = span.begin; stream < span.end; stream++) {
        cdo_step step = step_of(s, stream);
        int64_t row = s->t * s->streams + stream;
        float cont_next = s->t + 1 < s->steps ? s->call->x[CONT].data[row + s->streams] : 0;
        const float *outside = s->dh_outside + row * step.hidden;
        float *dh = s->dh + stream * step.hidden;
        for (int64_t k = 0; k < step.hidden; k++)
            dh[k] = outside[k] + cont_next * dh[k];
        step.dh = dh;
        step.dc = s->dc + stream * step.hidden;
        step.d_gates = s->d_gates + row * s->width;
        s->self->cell->backward(&step);
    }
}

/* The static input went into every step. Its sum of their gradients replaces that of step 0. */
static void static_gradients(const sweep *s)
{
    const cdo_call *call = s->call;
    cdo_affine map = {call, W_STATIC, s->streams};
    int64_t step_size = s->streams * s->width;
    cdo_add_rows(call->threads, s->d_gates + step_size, s->steps - 1, step_size, s->d_gates);
    cdo_affine_weight_gradient(map, call->x[STATIC].data, s->d_gates);
    cdo_affine_input_gradient(map, s->d_gates, call->dx[STATIC].data, true);
}

void cdo_recurrent_backward(const cdo_call *call, const float *dh)
{
    sweep s = sweep_begin(call);
    const cdo_recurrent *self = s.self;
    int64_t rows = s.steps * s.streams, size = s.streams * self->hidden;
    if (rows == 0)
        return;
    s.dh_outside = dh;
    s.d_gates = call->scratch;
    s.dh = s.d_gates + rows * s.width;
    s.dc = s.dh + size;
    memset(s.dh, 0, 2 * size * sizeof *s.dh);
    for (s.t = s.steps - 1; s.t >= 0; s.t--) {
        for_each_stream(&s, backward_streams);
        if (s.t > 0)
            cdo_affine_input_gradient((cdo_affine){call, self->w_h, s.streams},
                                      s.d_gates + s.t * s.streams * s.width, s.dh, false);
    }

    cdo_affine input = {call, W_X, rows};
    cdo_affine_weight_gradient((cdo_affine){call, self->w_h, rows}, s.h_before, s.d_gates);
    cdo_affine_weight_gradient(input, call->x[X].data, s.d_gates);
    cdo_affine_bias_gradient(input, s.d_gates);
    cdo_affine_input_gradient(input, s.d_gates, call->dx[X].data, true);
    if (self->has_static)
        static_gradients(&s);
}
