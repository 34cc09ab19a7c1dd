/* BatchReindex: sample i of the top is sample index[i] of bottom 0, where bottom 1 is `index`. */
#include "layers/options.h"
#include "layers/tensors/moves.h"

static cdo_status reindex_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                cdo_error *err)
{
    CDO_TRY(cdo_check_rank(layer, in, 0, 1, CDO_MAX_RANK, err));
    CDO_TRY(cdo_check_rank(layer, in, 1, 1, 1, err));
    out[0] = in[0];
    out[0].dim[0] = in[1].dim[0];
    return CDO_OK;
}

static cdo_workspace reindex_workspace(const cdo_layer *layer, const cdo_shape *in,
                                       const cdo_shape *out)
{
    (void)layer;
    (void)out;
    return (cdo_workspace){.saved_bytes = in[1].dim[0] * (int64_t)sizeof(int64_t)};
}

static cdo_status reindex_forward(const cdo_call *call, cdo_error *err)
{
    const cdo_tensor *x = &call->x[0], *index = &call->x[1];
    int64_t length = cdo_shape_span(&x->shape, 1, CDO_MAX_RANK), *sources = call->saved;
    for (int64_t i = 0; i < index->shape.dim[0]; i++) {
        int64_t source = cdo_index_of(index->data[i], x->shape.dim[0]);
        if (source < 0)
            return cdo_layer_fail(call->layer, err,
                                  "bottom \"%s\" holds %.9g at position %" PRId64
                                  ", but an index into this batch must be from 0 to %" PRId64
                                  "; correct the indices or the batch size",
                                  cdo_layer_bottom_name(call->layer, 1), index->data[i], i,
                                  x->shape.dim[0] - 1);
        cdo_values_move(call->threads, x->data + source * length, call->y[0].data + i * length,
                        length, false);
        if (sources)
            sources[i] = source;
    }
    return CDO_OK;
}

static void reindex_backward(const cdo_call *call)
{
    cdo_samples_return(call->threads, &call->dy[0], call->saved, call->dx[0].data);
}

const cdo_layer_type cdo_layer_batch_reindex = {
    .name = "BatchReindex",
    .summary = "Picks, repeats and reorders the samples of a batch by a list of indices.",
    .bottoms = {2, 2},
    .tops = {1, 1},
    .fixed_bottoms = CDO_BIT(1),
    .shape = reindex_shape,
    .workspace = reindex_workspace,
    .forward = reindex_forward,
    .backward = reindex_backward,
};
