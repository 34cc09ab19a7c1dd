#include "layers/options.h"

#include <math.h>

cdo_status cdo_option_int(const cdo_layer *layer, cdo_msg options, const char *field, int64_t min,
                          int64_t max, int64_t *value, cdo_error *err)
{
    *value = cdo_msg_int(options, field);
    if (*value >= min && *value <= max)
        return CDO_OK;
    cdo_place place = cdo_msg_place(options, field);
    if (!cdo_msg_has(options, field))
        return cdo_layer_fail_at(
            layer, place, err, "%s is not set, which means %" PRId64 "; set it to at %s %" PRId64,
            field, *value, *value < min ? "least" : "most", *value < min ? min : max);
    return cdo_layer_fail_at(layer, place, err, "%s is %" PRId64 "; it must be at %s %" PRId64,
                             field, *value, *value < min ? "least" : "most",
                             *value < min ? min : max);
}

cdo_status cdo_option_positive(const cdo_layer *layer, cdo_msg options, const char *field,
                               int64_t *value, cdo_error *err)
{
    return cdo_option_int(layer, options, field, 1, INT32_MAX, value, err);
}

static cdo_status check_finite(const cdo_layer *layer, cdo_place place, const char *field,
                               float value, cdo_error *err)
{
    if (!isfinite(value))
        return cdo_layer_fail_at(layer, place, err, "%s is %g; it must be a finite number", field,
                                 value);
    return CDO_OK;
}

cdo_status cdo_option_float(const cdo_layer *layer, cdo_msg options, const char *field,
                            float *value, cdo_error *err)
{
    *value = cdo_msg_float(options, field);
    return check_finite(layer, cdo_msg_place(options, field), field, *value, err);
}

cdo_status cdo_option_float_at(const cdo_layer *layer, cdo_msg options, const char *field,
                               int index, float *value, cdo_error *err)
{
    *value = cdo_msg_float_at(options, field, index);
    return check_finite(layer, cdo_msg_place_at(options, field, index), field, *value, err);
}

cdo_status cdo_option_float_in(const cdo_layer *layer, cdo_msg options, const char *field,
                               float min, float max, float *value, cdo_error *err)
{
    CDO_TRY(cdo_option_float(layer, options, field, value, err));
    if (*value < min || *value > max)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                 "%s is %g; it must be at %s %g", field, *value,
                                 *value < min ? "least" : "most", *value < min ? min : max);
    return CDO_OK;
}

cdo_status cdo_option_axis(const cdo_layer *layer, cdo_msg options, const char *field,
                           const cdo_shape *shape, int *axis, cdo_error *err)
{
    int64_t value = cdo_msg_int(options, field);
    if (shape->rank == 0)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                 "%s is %" PRId64 ", but the input is a scalar, which has no axes; "
                                 "give it some with a Reshape layer",
                                 field, value);
    if (value < -shape->rank || value >= shape->rank)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                 "%s is %" PRId64 ", but the input is %s; it must be from %d to %d",
                                 field, value, cdo_shape_text(shape).text, -shape->rank,
                                 shape->rank - 1);
    *axis = (int)(value < 0 ? value + shape->rank : value);
    return CDO_OK;
}

cdo_status cdo_option_add_param(cdo_layer *layer, cdo_msg options, const char *field,
                                float unwritten, cdo_shape shape, cdo_error *err)
{
    cdo_filler filler = cdo_filler_constant(unwritten);
    if (cdo_msg_has(options, field) &&
        cdo_filler_read(cdo_msg_child(options, field), &shape, layer->context->pool, &filler,
                        err) != CDO_OK)
        return cdo_error_append(err, " (in the %s of layer \"%s\")", field, layer->name);
    return cdo_layer_add_param(layer, shape, filler, err);
}

cdo_phrase cdo_bottom_text(const cdo_layer *layer, const cdo_shape *in, int bottom)
{
    cdo_phrase phrase = {""};
    cdo_phrase_add(&phrase, "bottom \"%.120s\" (%s)", cdo_layer_bottom_name(layer, bottom),
                   cdo_shape_text(&in[bottom]).text);
    return phrase;
}

cdo_status cdo_check_rank(const cdo_layer *layer, const cdo_shape *in, int bottom, int min, int max,
                          cdo_error *err)
{
    int rank = in[bottom].rank;
    if (rank >= min && rank <= max)
        return CDO_OK;
    const char *bound = rank < min ? "at least " : "at most ";
    return cdo_layer_fail(layer, err,
                          "%s has %d %s and needs %s%d; check the bottom, or put a Reshape layer "
                          "before this one",
                          cdo_bottom_text(layer, in, bottom).text, rank,
                          rank == 1 ? "axis" : "axes", min == max ? "" : bound,
                          rank < min ? min : max);
}

cdo_status cdo_check_extent(const cdo_layer *layer, const cdo_shape *in, int bottom, int axis,
                            int64_t size, cdo_error *err)
{
    int64_t found = cdo_shape_dim(&in[bottom], axis);
    if (found != size)
        return cdo_layer_fail(layer, err,
                              "%s has size %" PRId64
                              " on axis %d, but the layer was set up for %" PRId64
                              "; that axis must keep its size",
                              cdo_bottom_text(layer, in, bottom).text, found, axis, size);
    return CDO_OK;
}

cdo_status cdo_check_same_shape(const cdo_layer *layer, const cdo_shape *in, int a, int b,
                                cdo_error *err)
{
    if (!cdo_shape_equal(&in[a], &in[b]))
        return cdo_refuse_pair(layer, in, a, b, "have the same shape", err);
    return CDO_OK;
}

cdo_status cdo_refuse_label(const cdo_layer *layer, int bottom, const cdo_label_rule *rule,
                            float label, int64_t position, cdo_error *err)
{
    cdo_phrase allowed = {""};
    cdo_phrase_add(&allowed, "from 0 to %" PRId64, rule->classes - 1);
    if (rule->has_ignore)
        cdo_phrase_add(&allowed, ", or the ignore_label %" PRId64, rule->ignore);
    return cdo_layer_fail(layer, err,
                          "bottom \"%s\" holds %.9g at position %" PRId64
                          ", but its values must be %s; correct the data or the number of classes",
                          cdo_layer_bottom_name(layer, bottom), label, position, allowed.text);
}

cdo_status cdo_check_labels(const cdo_layer *layer, int bottom, const cdo_label_rule *rule,
                            const float *labels, int64_t count, int64_t *counted, cdo_error *err)
{
    int64_t ignored = 0;
    for (int64_t i = 0; i < count; i++) {
        if (cdo_label_ignored(rule, labels[i]))
            ignored++;
        else if (cdo_index_of(labels[i], rule->classes) < 0)
            return cdo_refuse_label(layer, bottom, rule, labels[i], i, err);
    }
    if (counted)
        *counted = count - ignored;
    return CDO_OK;
}
