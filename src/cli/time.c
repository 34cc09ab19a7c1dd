/* cortado time */
#include "base/system.h"
#include "cli/console.h"
#include "cli/settings.h"
#include "train/model.h"

typedef struct timing {
    cdo_model model;
    const cdo_log *log;
    int64_t iterations;
    bool backward;
    double forward_seconds, backward_seconds;
} timing;

static cdo_status warm_up(timing *t, cdo_error *err)
{
    t->backward = cdo_model_has_backward(&t->model);
    cdo_run_options options = {.mode = t->backward ? CDO_KEEP_GRADIENTS : CDO_FORWARD_ONLY};
    CDO_TRY(cdo_model_start(&t->model, &options, CDO_FOR_TRAINING, err));
    cdo_info(t->log, "Performing Forward");
    double loss;
    CDO_TRY(cdo_runner_forward(t->model.runner, &loss, err));
    cdo_info(t->log, "Initial loss: %g", loss);
    cdo_info(t->log, "Performing Backward");
    return t->backward ? cdo_runner_backward(t->model.runner, false, err) : CDO_OK;
}

static cdo_status time_iteration(timing *t, int64_t number, cdo_error *err)
{
    double start = cdo_seconds();
    CDO_TRY(cdo_runner_forward(t->model.runner, NULL, err));
    double middle = cdo_seconds();
    if (t->backward)
        CDO_TRY(cdo_runner_backward(t->model.runner, false, err));
    double end = cdo_seconds();
    t->forward_seconds += middle - start;
    t->backward_seconds += end - middle;
    cdo_info(t->log, "Iteration: %" PRId64 " forward-backward time: %g ms.", number,
             (end - start) * 1000);
    return CDO_OK;
}

static void report(const timing *t, double total_seconds)
{
    const cdo_net *net = t->model.net;
    double to_ms = 1000.0 / (double)t->iterations;
    cdo_info(t->log, "Kernel of each layer (a fused step is charged to its first layer):");
    for (int i = 0; i < net->layer_count; i++) {
        cdo_layer_cost cost = cdo_runner_layer_cost(t->model.runner, i);
        if (cost.fused_into)
            cdo_info(t->log, "%10s\tfused into %s", net->layers[i].name, cost.fused_into->name);
        else if (cost.algorithm)
            cdo_info(t->log, "%10s\t%s", net->layers[i].name, cost.algorithm);
    }
    cdo_info(t->log, "Average time per layer: ");
    for (int i = 0; i < net->layer_count; i++) {
        cdo_layer_cost cost = cdo_runner_layer_cost(t->model.runner, i);
        const char *name = net->layers[i].name;
        cdo_info(t->log, "%10s\tforward: %g ms.", name, cost.forward_seconds * to_ms);
        cdo_info(t->log, "%10s\tbackward: %g ms.", name, cost.backward_seconds * to_ms);
    }
    cdo_info(t->log, "Average Forward pass: %g ms.", t->forward_seconds * to_ms);
    cdo_info(t->log, "Average Backward pass: %g ms.", t->backward_seconds * to_ms);
    cdo_info(t->log, "Average Forward-Backward: %g ms.", total_seconds * to_ms);
    cdo_info(t->log, "Total Time: %g ms.", total_seconds * 1000);
}

static cdo_status benchmark(timing *t, cdo_error *err)
{
    CDO_TRY(warm_up(t, err));
    cdo_info(t->log, "*** Benchmark begins ***");
    cdo_info(t->log, "Testing for %" PRId64 " iterations.", t->iterations);
    cdo_runner_start_timing(t->model.runner);
    cdo_progress_begin("Timing", 0, t->iterations);
    double start = cdo_seconds();
    for (int64_t number = 1; number <= t->iterations; number++) {
        CDO_TRY(time_iteration(t, number, err));
        cdo_progress_update(number, NULL);
    }
    report(t, cdo_seconds() - start);
    cdo_info(t->log, "*** Benchmark ends ***");
    return CDO_OK;
}

static cdo_status time_model(const cdo_args *args, const cdo_settings *settings, cdo_error *err)
{
    timing t = {.log = args->log, .iterations = cdo_args_int(args, "iterations")};
    cdo_model_options options = {.path = cdo_args_text(args, "model"),
                                 .phase = cdo_args_is(args, "phase", "TEST") ? CDO_TEST : CDO_TRAIN,
                                 .describe = true};
    cdo_status status = cdo_model_open(&t.model, settings, &options, err);
    if (status == CDO_OK)
        status = benchmark(&t, err);
    cdo_model_close(&t.model);
    return status;
}

static cdo_status run(const cdo_args *args, cdo_error *err)
{
    return cdo_with_settings(args, time_model, err);
}

static const cdo_flag flags[] = {
    {"model", CDO_FLAG_TEXT, "FILE", .required = true, .help = "The net's prototxt."},
    {"iterations", CDO_FLAG_INT, "N", .fallback = "50", .min = 1,
     .help = "How many passes to time, after one to warm up."},
    {"phase", CDO_FLAG_CHOICE, "TRAIN|TEST", .fallback = "TRAIN", .help = "Which net to build."},
    {0}};

const cdo_command cdo_command_time = {
    .name = "time",
    .summary = "Time the forward and backward pass of each layer",
    .usage = "--model FILE [flags]",
    .details = "Weights come from the fillers. A net without a loss has no backward pass.",
    .example = "cortado time --model net.prototxt --iterations 10",
    .flags = flags,
    .groups = CDO_NET_FLAGS | CDO_CAFFE_FLAGS,
    .run = run,
};
