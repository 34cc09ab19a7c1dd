/* A layer's `param` blocks: multipliers, and parameters shared by name or with another net. */
#include "graph/build.h"

#include <math.h>
#include <string.h>

/* A test net's layer uses the very parameters of the training net's layer of that name. */
static cdo_status adopt(cdo_layer *layer, const cdo_layer *source, cdo_error *err)
{
    if (source->param_count != layer->param_count)
        return cdo_layer_fail(layer, err,
                              "has %d parameters, but the training net's layer of that name has "
                              "%d; make them agree, or rename one",
                              layer->param_count, source->param_count);
    for (int i = 0; i < layer->param_count; i++) {
        cdo_param_slot *slot = &layer->params[i];
        if (!cdo_shape_equal(&slot->shape, &source->params[i].shape))
            return cdo_layer_fail(layer, err,
                                  "parameter %d is %s here, but %s in the training net; give both "
                                  "nets the same sizes, those of their images too",
                                  i, cdo_shape_text(&slot->shape).text,
                                  cdo_shape_text(&source->params[i].shape).text);
        slot->param = source->params[i].param;
    }
    return CDO_OK;
}

/* Whether a layer so far that uses `param` spells out this multiplier. */
static bool is_stated(const cdo_net *net, const cdo_param *param, const char *field)
{
    for (const cdo_layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
        for (int i = 0; i < cdo_min(layer->param_count, cdo_msg_count(layer->proto, "param")); i++)
            if (layer->params[i].param == param &&
                cdo_msg_has(cdo_msg_child_at(layer->proto, "param", i), field))
                return true;
    return false;
}

static cdo_status merge_multiplier(const cdo_net *net, const cdo_layer *layer, cdo_msg spec,
                                   const cdo_param *param, const char *field, float *multiplier,
                                   cdo_error *err)
{
    float value = cdo_msg_float(spec, field);
    if (!cdo_msg_has(spec, field) || param->statistic || value == *multiplier)
        return CDO_OK;
    if (is_stated(net, param, field))
        return cdo_layer_fail_at(layer, cdo_msg_place(spec, field), err,
                                 "the shared parameter \"%s\" has %s %g here, but %g in an earlier "
                                 "layer; make them equal",
                                 cdo_msg_string(spec, "name"), field, value, *multiplier);
    *multiplier = value;
    return CDO_OK;
}

static cdo_status share(const cdo_net *net, const cdo_layer *layer, cdo_msg spec,
                        cdo_param_slot *slot, cdo_param *param, cdo_error *err)
{
    bool permissive = cdo_msg_enum_is(spec, "share_mode", "PERMISSIVE");
    if (permissive ? cdo_shape_count(&slot->shape) != cdo_shape_count(&param->shape)
                   : !cdo_shape_equal(&slot->shape, &param->shape))
        return cdo_layer_fail_at(
            layer, spec.place, err,
            "the shared parameter \"%s\" is %s here, but %s in layer \"%s\"; %s",
            cdo_msg_string(spec, "name"), cdo_shape_text(&slot->shape).text,
            cdo_shape_text(&param->shape).text, param->owner->name,
            permissive ? "they must hold as many values"
                       : "rename one, or set share_mode: PERMISSIVE if they hold as many values");
    if (param->owner->context == layer->context) { /* another net's multipliers are its own */
        CDO_TRY(merge_multiplier(net, layer, spec, param, "lr_mult", &param->lr_mult, err));
        CDO_TRY(merge_multiplier(net, layer, spec, param, "decay_mult", &param->decay_mult, err));
    }
    param->shared = true;
    slot->param = param;
    return CDO_OK;
}

static cdo_status read_multipliers(const cdo_layer *layer, cdo_msg spec, cdo_param *param,
                                   cdo_error *err)
{
    float lr_mult = cdo_msg_float(spec, "lr_mult"), decay_mult = cdo_msg_float(spec, "decay_mult");
    if (!isfinite(lr_mult) || !isfinite(decay_mult))
        return cdo_layer_fail_at(layer, spec.place, err,
                                 "lr_mult is %g and decay_mult %g; give finite numbers", lr_mult,
                                 decay_mult);
    if (param->statistic && cdo_msg_has(spec, "lr_mult") && lr_mult != 0)
        return cdo_layer_fail_at(layer, cdo_msg_place(spec, "lr_mult"), err,
                                 "parameter %d is a running statistic, which cannot learn, but has "
                                 "lr_mult %g; write lr_mult: 0, or leave the param block out",
                                 param->index, lr_mult);
    if (param->lr_mult != 0) { /* else the layer itself has frozen it */
        param->lr_mult = lr_mult;
        param->decay_mult = decay_mult;
    }
    return CDO_OK;
}

/* Values may be written in the prototxt, in `blobs`; they then stand in for the fillers. */
static cdo_status check_written_values(const cdo_layer *layer, cdo_error *err)
{
    int count = cdo_msg_count(layer->proto, "blobs");
    if (count != 0 && count != layer->param_count)
        return cdo_layer_fail_at(layer, cdo_msg_place(layer->proto, "blobs"), err,
                                 "has %d `blobs` for %d parameters; give one for each, or none",
                                 count, layer->param_count);
    for (int i = 0; i < count; i++) {
        cdo_msg blob = cdo_msg_child_at(layer->proto, "blobs", i);
        const cdo_shape *shape = &layer->params[i].shape;
        if (cdo_msg_count(blob, "data") != cdo_shape_count(shape))
            return cdo_layer_fail_at(layer, blob.place, err,
                                     "`blobs` %d has %d values of `data`, but the parameter is %s; "
                                     "give them all, or remove `blobs`",
                                     i, cdo_msg_count(blob, "data"), cdo_shape_text(shape).text);
    }
    return CDO_OK;
}

static bool is_listed(const cdo_net *net, const cdo_param *param)
{
    for (int i = 0; i < net->param_count; i++)
        if (net->params[i] == param)
            return true;
    return false;
}

/* Names may repeat. The layers that have parameters then pair off in order. */
static const cdo_layer *find_source(const cdo_net *net, const cdo_layer *layer,
                                    const cdo_net *other)
{
    const cdo_layer *first = cdo_net_find_layer(other, layer->name), *found = first;
    int earlier = 0;
    for (const cdo_layer *own = cdo_net_find_layer(net, layer->name); own < layer; own++)
        earlier += own->param_count > 0 && strcmp(own->name, layer->name) == 0;
    for (const cdo_layer *l = first; l && l < other->layers + other->layer_count && earlier >= 0;
         l++)
        if (l->param_count > 0 && strcmp(l->name, layer->name) == 0) {
            found = l;
            earlier--;
        }
    return found;
}

cdo_status cdo_share_params(cdo_net *net, cdo_layer *layer, const cdo_net *other, cdo_names *shared,
                            cdo_error *err)
{
    int spec_count = cdo_msg_count(layer->proto, "param");
    if (spec_count > layer->param_count)
        return cdo_layer_fail_at(layer, cdo_msg_place_at(layer->proto, "param", layer->param_count),
                                 err, "has %d param blocks for %d parameters; remove the last %d",
                                 spec_count, layer->param_count, spec_count - layer->param_count);
    CDO_TRY(check_written_values(layer, err));
    for (int i = 0; i < layer->param_count; i++) {
        cdo_param_slot *slot = &layer->params[i];
        if (i < spec_count)
            CDO_TRY(read_multipliers(layer, cdo_msg_child_at(layer->proto, "param", i), slot->param,
                                     err));
        slot->wants_gradient = slot->param->lr_mult != 0;
    }
    const cdo_layer *source =
        other && layer->param_count > 0 ? find_source(net, layer, other) : NULL;
    if (source)
        CDO_TRY(adopt(layer, source, err));

    for (int i = 0; i < layer->param_count; i++) {
        cdo_param_slot *slot = &layer->params[i];
        cdo_msg spec = i < spec_count ? cdo_msg_child_at(layer->proto, "param", i) : (cdo_msg){0};
        const char *name = i < spec_count ? cdo_msg_string(spec, "name") : "";
        int earlier = name[0] ? cdo_names_get(shared, name) : -1;
        if (earlier >= 0 && !source) {
            CDO_TRY(share(net, layer, spec, slot, net->params[earlier], err));
            continue;
        }
        if (source && is_listed(net, slot->param))
            continue;
        if (name[0])
            CDO_TRY(cdo_names_put(shared, &net->pool, name, net->param_count, err));
        CDO_TRY(CDO_GROW(&net->pool, net->params, net->param_count, err));
        net->params[net->param_count++] = slot->param;
    }
    return CDO_OK;
}
