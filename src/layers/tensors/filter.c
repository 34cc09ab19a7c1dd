/* Filter: top i holds the samples of bottom i whose value in the last bottom is not zero. */
#include "layers/options.h"
#include "layers/tensors/moves.h"

static cdo_status filter_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    if (layer->top_count != layer->bottom_count - 1)
        return cdo_layer_fail(layer, err,
                              "there are %d bottoms and %d tops; give a top for each bottom but "
                              "the last, which selects",
                              layer->bottom_count, layer->top_count);
    layer->fixed_bottoms = CDO_BIT(layer->top_count);
    return CDO_OK;
}

static cdo_status filter_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                               cdo_error *err)
{
    int selector = layer->top_count;
    for (int i = 0; i <= selector; i++)
        CDO_TRY(cdo_check_rank(layer, in, i, 1, CDO_MAX_RANK, err));
    if (cdo_shape_span(&in[selector], 1, CDO_MAX_RANK) != 1)
        return cdo_layer_fail(layer, err,
                              "the selector, %s, must have one value for each sample; it comes "
                              "last among the bottoms",
                              cdo_bottom_text(layer, in, selector).text);
    for (int i = 0; i < selector; i++) {
        if (in[i].dim[0] != in[selector].dim[0])
            return cdo_refuse_pair(layer, in, i, selector, "have the same size on axis 0", err);
        out[i] = in[i];
    }
    return CDO_OK;
}

/* Saves which samples were kept. */
static cdo_workspace filter_workspace(const cdo_layer *layer, const cdo_shape *in,
                                      const cdo_shape *out)
{
    (void)layer;
    (void)out;
    return (cdo_workspace){.saved_bytes = in[0].dim[0] * (int64_t)sizeof(int64_t)};
}

static cdo_status filter_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    const cdo_tensor *selector = &call->x[call->output_count];
    int64_t kept = 0, *sources = call->saved;
    for (int64_t n = 0; n < selector->shape.dim[0]; n++) {
        if (selector->data[n] == 0)
            continue;
        for (int i = 0; i < call->output_count; i++) {
            int64_t length = cdo_shape_span(&call->x[i].shape, 1, CDO_MAX_RANK);
            cdo_values_move(call->threads, call->x[i].data + n * length,
                            call->y[i].data + kept * length, length, false);
        }
        if (sources)
            sources[kept] = n;
        kept++;
    }
    for (int i = 0; i < call->output_count; i++)
        call->y[i].shape.dim[0] = kept;
    return CDO_OK;
}

static void filter_backward(const cdo_call *call)
{
    for (int i = 0; i < call->output_count; i++)
        cdo_samples_return(call->threads, &call->dy[i], call->saved, call->dx[i].data);
}

const cdo_layer_type cdo_layer_filter = {
    .name = "Filter",
    .summary = "Keeps the samples whose value in the last bottom is not zero.",
    .bottoms = {2, 32}, /* so that the selector has a bit of its own in fixed_bottoms */
    .tops = {1, 31},
    .traits = CDO_DYNAMIC_SHAPE,
    .setup = filter_setup,
    .shape = filter_shape,
    .workspace = filter_workspace,
    .forward = filter_forward,
    .backward = filter_backward,
};
