/* Where gradients flow. As in Caffe, a layer runs backward if it lies between something that
 * learns and a loss; force_backward makes every input and parameter count as the first, and every
 * output as the second. */
#include "graph/build.h"

static bool has_backward(const cdo_layer *layer)
{
    return layer->type->backward || layer->type->map_backward ||
           (layer->traits & (CDO_COPIES | CDO_IDENTITY));
}

/* First pass, in order: whether a gradient at this layer's tops would be of any use. */
static void find_uses(cdo_net *net, cdo_layer *layer, bool forced)
{
    cdo_layer_flow *flow = &net->flow[layer->index];
    bool limited = !forced && cdo_msg_has(layer->proto, "propagate_down");
    bool useful = forced && (layer->traits & CDO_FED);
    for (int i = 0; i < layer->param_count; i++) {
        cdo_param_slot *slot = &layer->params[i];
        slot->wants_gradient |= forced && !slot->param->statistic;
        useful |= slot->wants_gradient;
    }
    for (int i = 0; i < layer->bottom_count && has_backward(layer); i++) {
        cdo_blob *blob = &net->blobs[layer->bottoms[i]];
        if (layer->fixed_bottoms & CDO_BIT(i))
            continue;
        /* `propagate_down: true` asks for the gradient of an input blob. */
        bool fed = layer->makers[i]->traits & CDO_FED;
        flow->to_bottom[i] = limited ? cdo_msg_bool_at(layer->proto, "propagate_down", i) &&
                                           (blob->takes_gradient || fed)
                                     : blob->takes_gradient;
        blob->takes_gradient |= flow->to_bottom[i];
        useful |= flow->to_bottom[i];
    }
    for (int i = 0; i < layer->top_count; i++)
        net->blobs[layer->tops[i]].takes_gradient = useful && !(layer->fixed_tops & CDO_BIT(i));
}

/* Second pass, in reverse: whether one arrives. */
static void find_arrivals(cdo_net *net, cdo_layer *layer, bool forced)
{
    cdo_layer_flow *flow = &net->flow[layer->index];
    for (int i = 0; i < layer->top_count; i++) {
        cdo_blob *blob = &net->blobs[layer->tops[i]];
        blob->needs_gradient |= blob->takes_gradient && (forced || blob->loss_weight != 0);
        flow->runs |= blob->needs_gradient && has_backward(layer);
    }
    for (int i = 0; i < layer->bottom_count; i++) {
        flow->to_bottom[i] &= flow->runs;
        net->blobs[layer->bottoms[i]].needs_gradient |= flow->to_bottom[i];
    }
    for (int i = 0; i < layer->param_count; i++)
        layer->params[i].wants_gradient &= flow->runs;
}

cdo_status cdo_flow_trace(cdo_net *net, cdo_error *err)
{
    bool forced = cdo_msg_bool(net->proto, "force_backward");
    CDO_TRY(CDO_NEW(&net->pool, net->flow, net->layer_count, err));
    for (int i = 0; i < net->layer_count; i++) {
        CDO_TRY(CDO_NEW(&net->pool, net->flow[i].to_bottom, net->layers[i].bottom_count, err));
        find_uses(net, &net->layers[i], forced);
    }
    for (int i = net->layer_count - 1; i >= 0; i--)
        find_arrivals(net, &net->layers[i], forced);
    return CDO_OK;
}
