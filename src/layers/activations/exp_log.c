/* Exp and Log: base^(scale * x + shift), and the logarithm of scale * x + shift to that base. */
#include "layers/options.h"

#include <math.h>

typedef struct curve {
    float log_base, scale, shift;
} curve;

static cdo_status read_curve(cdo_layer *layer, cdo_msg options, cdo_error *err)
{
    curve *c = layer->state;
    float base;
    CDO_TRY(cdo_option_float(layer, options, "base", &base, err));
    if (base <= 0 && base != -1)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, "base"), err,
                                 "base is %g; it must be above 0, or -1 for e", base);
    c->log_base = base == -1 ? 1 : logf(base);
    CDO_TRY(cdo_option_float(layer, options, "scale", &c->scale, err));
    return cdo_option_float(layer, options, "shift", &c->shift, err);
}

static cdo_status exp_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    return read_curve(layer, cdo_msg_child(layer->proto, "exp_param"), err);
}

static void exp_forward(const cdo_layer *layer, cdo_map run)
{
    curve c = *(const curve *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.y[i] = expf(c.log_base * (c.scale * run.x[i] + c.shift));
}

static void exp_backward(const cdo_layer *layer, cdo_map run)
{
    curve c = *(const curve *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.dx[i] = run.dy[i] * run.y[i] * (c.log_base * c.scale);
}

static cdo_status log_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_msg options = cdo_msg_child(layer->proto, "log_param");
    CDO_TRY(read_curve(layer, options, err));
    if (((const curve *)layer->state)->log_base == 0)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, "base"), err,
                                 "base is 1, which has no logarithm; use another, or -1 for e");
    return CDO_OK;
}

static void log_forward(const cdo_layer *layer, cdo_map run)
{
    curve c = *(const curve *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.y[i] = logf(c.scale * run.x[i] + c.shift) / c.log_base;
}

static void log_backward(const cdo_layer *layer, cdo_map run)
{
    curve c = *(const curve *)layer->state;
    for (int64_t i = 0; i < run.count; i++)
        run.dx[i] = run.dy[i] * (c.scale / c.log_base) / (c.scale * run.x[i] + c.shift);
}

const cdo_layer_type cdo_layer_exp = {
    .name = "Exp",
    .summary = "`base` to the power `scale` * x + `shift`; a base of -1 means e.",
    .options = "exp_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_OUTPUTS,
    .state_size = sizeof(curve),
    .setup = exp_setup,
    .map_forward = exp_forward,
    .map_backward = exp_backward,
};

const cdo_layer_type cdo_layer_log = {
    .name = "Log",
    .summary = "The logarithm of `scale` * x + `shift`; a `base` of -1 means e.",
    .options = "log_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE | CDO_READS_INPUTS,
    .state_size = sizeof(curve),
    .setup = log_setup,
    .map_forward = log_forward,
    .map_backward = log_backward,
};
