/* The insides of an engine and its runners. Private to this folder. */
#ifndef CDO_TRAIN_RUNNER_H
#define CDO_TRAIN_RUNNER_H

#include "graph/program.h"
#include "plan/plan.h"
#include "train/engine.h"

/* One slot of the plan, with its addresses. */
typedef struct cdo_bound_step {
    const cdo_step *step;
    cdo_tensor *tensors; /* by operand */
    cdo_call call;
} cdo_bound_step;

/* All that follows from a net's shapes, and is made anew when they change. */
typedef struct cdo_compiled {
    cdo_pool pool;
    cdo_op_graph graph;
    cdo_program program;
    cdo_plan plan;
    int64_t *pinned_offsets; /* by buffer */
    int64_t pinned_bytes;
    int *blob_buffers[2];    /* by blob: its pinned buffer and its gradient's, or -1 */
    cdo_shape *shapes;       /* by value, as of the last pass */
    cdo_shape *spare_shapes; /* room for the inputs and outputs of any op */
    cdo_bound_step *steps;
    int forward_count; /* how many of them make the forward pass */
} cdo_compiled;

struct cdo_runner {
    cdo_engine *engine;
    cdo_runner *next;
    cdo_net *net;
    cdo_run_options options;
    bool *pinned, *gradient_pinned; /* by blob */

    cdo_compiled *compiled;
    cdo_pages pinned_memory;
    bool stale; /* the net's shapes are no longer those that were compiled */
    int64_t pass;
    bool timing;
    cdo_layer_cost *costs; /* by layer */
    cdo_pool pool;
};

struct cdo_engine {
    cdo_backend backend;
    cdo_threads *threads;
    const cdo_log *log;
    cdo_runner *runners;
    cdo_pages params, arena;
    bool started;
};

/* compile.c: takes the runner's net through the graph passes and the planner. */
cdo_status cdo_compile(const cdo_runner *runner, cdo_compiled **compiled, cdo_error *err);
void cdo_compiled_destroy(cdo_compiled *compiled);
/* Gives every step its addresses, once the engine's and the runner's memory exist. */
void cdo_bind(cdo_runner *runner);

/* engine.c: compiles again after the net's shapes changed, and grows the arena if need be. */
cdo_status cdo_engine_replan(cdo_runner *runner, cdo_error *err);

/* footprint.c: refuses a plan that needs `bytes` more than the process can get. */
cdo_status cdo_engine_check_room(const cdo_engine *engine, int64_t bytes, cdo_error *err);
/* Lays parameters, gradients and history out from `base`, or with NULL only counts their bytes. */
void cdo_engine_lay_out_params(const cdo_engine *engine, char *base, cdo_memory_use *use);

#endif
