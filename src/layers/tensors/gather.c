/* Gather and Scatter join and part the batches of MPI processes. In one, they change nothing. */
#include "layers/layer.h"

static cdo_status check_pairs(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    if (layer->top_count != layer->bottom_count)
        return cdo_layer_fail(layer, err,
                              "its bottoms number %d and its tops %d; give one top each",
                              layer->bottom_count, layer->top_count);
    return CDO_OK;
}

static cdo_status gather_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    CDO_TRY(check_pairs(layer, in, err));
    if (layer->phase == CDO_TRAIN)
        cdo_note(layer->context->log,
                 "layer \"%s\" gathers from several processes, but this is one, so its effective "
                 "batch is %" PRId64 ". To train as P processes would, multiply iter_size and "
                 "test_iter by P.",
                 layer->name, cdo_shape_dim(in, 0));
    return CDO_OK;
}

const cdo_layer_type cdo_layer_gather = {
    .name = "Gather",
    .summary = "Joins the batches of MPI processes; here each top is its bottom.",
    .bottoms = {1, CDO_ANY_NUMBER},
    .tops = {1, CDO_ANY_NUMBER},
    .traits = CDO_IDENTITY | CDO_PER_SAMPLE,
    .setup = gather_setup,
};

const cdo_layer_type cdo_layer_scatter = {
    .name = "Scatter",
    .summary = "Undoes Gather; here each top is its bottom.",
    .bottoms = {1, CDO_ANY_NUMBER},
    .tops = {1, CDO_ANY_NUMBER},
    .traits = CDO_IDENTITY | CDO_PER_SAMPLE,
    .setup = check_pairs,
};
