/* A net as a back end will run it: layers fused into ops, each with its kernel, and values with
 * their layouts. Where a layout must change, an op of its own does it. */
#ifndef CDO_GRAPH_OPS_H
#define CDO_GRAPH_OPS_H

#include "backends/backend.h"
#include "graph/net.h"

/* The first values are the net's blobs, with the same numbers. Copies in another layout follow. */
typedef struct cdo_value {
    cdo_shape shape;
    cdo_layout layout;
    int blob;  /* what it holds */
    int maker; /* an op; -1 for an input, and for a blob that fusion removed */
    int reader_count;
    float loss_weight;
    bool needs_gradient, dynamic;
    bool pinned, gradient_pinned;
    /* A value that is written straight into its place in a Concat's output, or -1. */
    int parent;
    int64_t first_channel;
} cdo_value;

typedef struct cdo_op {
    const cdo_layer *layers[CDO_MAX_FUSED]; /* for a change of layout, the layer it serves */
    int layer_count;                        /* 0 for a change of layout */
    int input_count, output_count, param_count;
    int *inputs, *outputs;
    cdo_param_slot *params;
    uint32_t fixed_outputs;
    bool backward;
    bool *to_input;
    cdo_kernel kernel;
    cdo_layout layout; /* of its kernel's tensors */
} cdo_op;

typedef struct cdo_op_graph {
    const cdo_net *net;
    const cdo_backend *backend;
    int op_count, value_count;
    cdo_op *ops;
    cdo_value *values;
} cdo_op_graph;

typedef struct cdo_op_options {
    bool backward;
    bool frozen_gradients; /* also compute those that force_backward asks of frozen parameters */
    const bool *pinned, *gradient_pinned; /* by blob */
} cdo_op_options;

/* Everything is allocated in `pool`. */
cdo_status cdo_op_graph_build(const cdo_net *net, const cdo_backend *backend,
                              const cdo_op_options *options, cdo_pool *pool, cdo_op_graph *graph,
                              cdo_error *err);

/* The stages of that. fusion.c makes the ops; layout.c settles layouts and views. */
cdo_status cdo_ops_fuse(cdo_op_graph *graph, const cdo_op_options *options, cdo_pool *pool,
                        cdo_error *err);
cdo_status cdo_ops_lay_out(cdo_op_graph *graph, cdo_pool *pool, cdo_error *err);

#endif
