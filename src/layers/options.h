/* The checks and small sums that many layers share. Each check refuses with the layer's name, the
 * place, the value found and what is needed. */
#ifndef CDO_LAYERS_OPTIONS_H
#define CDO_LAYERS_OPTIONS_H

#include "layers/layer.h"

/* An integer in [min, max], or in [1, INT32_MAX]. */
cdo_status cdo_option_int(const cdo_layer *layer, cdo_msg options, const char *field, int64_t min,
                          int64_t max, int64_t *value, cdo_error *err);
cdo_status cdo_option_positive(const cdo_layer *layer, cdo_msg options, const char *field,
                               int64_t *value, cdo_error *err);
/* Any finite number, or one in [min, max], where max may be INFINITY. */
cdo_status cdo_option_float(const cdo_layer *layer, cdo_msg options, const char *field,
                            float *value, cdo_error *err);
cdo_status cdo_option_float_in(const cdo_layer *layer, cdo_msg options, const char *field,
                               float min, float max, float *value, cdo_error *err);
/* Value `index` of a repeated field, which must be finite. */
cdo_status cdo_option_float_at(const cdo_layer *layer, cdo_msg options, const char *field,
                               int index, float *value, cdo_error *err);
/* An axis of `shape`, in [0, rank). A negative one counts from the end. */
cdo_status cdo_option_axis(const cdo_layer *layer, cdo_msg options, const char *field,
                           const cdo_shape *shape, int *axis, cdo_error *err);
/* Declares the next parameter, filled as the FillerParameter `field` says, or else with
 * `unwritten`. */
cdo_status cdo_option_add_param(cdo_layer *layer, cdo_msg options, const char *field,
                                float unwritten, cdo_shape shape, cdo_error *err);

/* `bottom "data" (4 x 3 x 32 x 32)`. Here and below, `in` holds the shapes of all bottoms. */
cdo_phrase cdo_bottom_text(const cdo_layer *layer, const cdo_shape *in, int bottom);
/* The bottom has from `min` to `max` axes. */
cdo_status cdo_check_rank(const cdo_layer *layer, const cdo_shape *in, int bottom, int min, int max,
                          cdo_error *err);
/* An axis of the bottom (1 past its rank) still has the size that the parameters were made for. */
cdo_status cdo_check_extent(const cdo_layer *layer, const cdo_shape *in, int bottom, int axis,
                            int64_t size, cdo_error *err);
cdo_status cdo_check_same_shape(const cdo_layer *layer, const cdo_shape *in, int a, int b,
                                cdo_error *err);
/* Refuses two bottoms that do not go together. `need` ends the sentence "A and B must ...". */
#define cdo_refuse_pair(layer, in, a, b, need, err)                                                \
    cdo_layer_fail(layer, err, "%s and %s must %s", cdo_bottom_text(layer, in, a).text,            \
                   cdo_bottom_text(layer, in, b).text, need)

/* A value from a blob as an index in [0, count), or -1 if it is none, as for NaN. A fraction is
 * dropped, as in Caffe. */
static inline int64_t cdo_index_of(float value, int64_t count)
{
    return value >= 0 && (double)value < (double)count ? (int64_t)value : -1;
}

/* Whether a label is the rule's `ignore`, once its fraction is dropped. */
static inline bool cdo_label_ignored(const cdo_label_rule *rule, float label)
{
    return rule->has_ignore && label > -0x1p62f && label < 0x1p62f &&
           (int64_t)label == rule->ignore;
}

/* Refuses the first of a bottom's `count` values that breaks the rule, whose `classes` may be 0
 * here. `counted`, which may be NULL, gets the number that are not ignored. */
cdo_status cdo_check_labels(const cdo_layer *layer, int bottom, const cdo_label_rule *rule,
                            const float *labels, int64_t count, int64_t *counted, cdo_error *err);
/* That refusal alone. Always CDO_BAD_INPUT. */
cdo_status cdo_refuse_label(const cdo_layer *layer, int bottom, const cdo_label_rule *rule,
                            float label, int64_t position, cdo_error *err);

/* A blob seen as outer x extent x inner, where `extent` spans the axes [from, to). */
typedef struct cdo_fold {
    int64_t outer, extent, inner;
} cdo_fold;

static inline cdo_fold cdo_fold_axes(const cdo_shape *shape, int from, int to)
{
    return (cdo_fold){cdo_shape_span(shape, 0, from), cdo_shape_span(shape, from, to),
                      cdo_shape_span(shape, to, shape->rank)};
}

static inline cdo_fold cdo_fold_at(const cdo_shape *shape, int axis)
{
    return cdo_fold_axes(shape, axis, axis + 1);
}

/* Where the values along the extent begin, `fold.inner` apart, for a position in outer x inner. */
static inline int64_t cdo_fold_start(cdo_fold fold, int64_t position)
{
    return position / fold.inner * fold.extent * fold.inner + position % fold.inner;
}

/* A grain for cdo_parallel_for over items of about `cost` operations: enough to repay waking a
 * thread. */
static inline int64_t cdo_grain(int64_t cost)
{
    return cdo_ceil_div(32768, cdo_max(cost, 1));
}

#endif
