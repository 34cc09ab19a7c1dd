/* PriorBox, from SSD: default boxes around each cell of bottom 0, as fractions of the image that is
 * bottom 1. Only their shapes matter. The top is 1 x 2 x 4B: the B boxes, then their variances. */
#include "layers/detection/boxes.h"
#include "layers/options.h"

#include <math.h>

enum { MAX_SETTINGS = 64 }; /* of sizes, and of aspect ratios */

typedef struct extent {
    float width, height;
} extent;

typedef struct prior_box {
    int count; /* for each cell */
    extent *sizes;
    extent image, step; /* 0 to take them from the bottoms */
    float offset, variance[4];
    bool clip;
} prior_box;

static cdo_status read_positive(const cdo_layer *layer, cdo_msg options, const char *field,
                                int index, float *value, cdo_error *err)
{
    CDO_TRY(cdo_option_float_at(layer, options, field, index, value, err));
    if (*value <= 0)
        return cdo_layer_fail_at(layer, cdo_msg_place_at(options, field, index), err,
                                 "%s is %g; it must be above 0", field, *value);
    return CDO_OK;
}

static cdo_status check_count(const cdo_layer *layer, cdo_msg options, const char *field, bool fits,
                              const char *need, cdo_error *err)
{
    int count = cdo_msg_count(options, field);
    if (!fits || count > MAX_SETTINGS)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                 "%s is given %d times; give it %s", field, count, need);
    return CDO_OK;
}

/* Those other than 1, each once, and followed by its inverse under `flip`. */
static cdo_status read_ratios(const cdo_layer *layer, cdo_msg options, float *ratios, int *count,
                              cdo_error *err)
{
    CDO_TRY(check_count(layer, options, "aspect_ratio", true, "at most 64 times", err));
    for (int i = 0; i < cdo_msg_count(options, "aspect_ratio"); i++) {
        float ratio;
        CDO_TRY(read_positive(layer, options, "aspect_ratio", i, &ratio, err));
        bool known = fabsf(ratio - 1) < 1e-6f;
        for (int k = 0; k < *count; k++)
            known = known || fabsf(ratio - ratios[k]) < 1e-6f;
        if (known)
            continue;
        ratios[(*count)++] = ratio;
        if (cdo_msg_bool(options, "flip"))
            ratios[(*count)++] = 1 / ratio;
    }
    return CDO_OK;
}

/* For each min_size: its square, the square between it and its max_size, then the other ratios.
 * SSD drops the fractions of both sizes, and its models were trained that way. */
static cdo_status read_sizes(cdo_layer *layer, cdo_msg options, cdo_error *err)
{
    prior_box *self = layer->state;
    int mins = cdo_msg_count(options, "min_size"), maxes = cdo_msg_count(options, "max_size");
    CDO_TRY(check_count(layer, options, "min_size", mins > 0, "1 to 64 times", err));
    CDO_TRY(check_count(layer, options, "max_size", maxes == 0 || maxes == mins,
                        "as often as min_size, or not at all", err));
    float ratios[2 * MAX_SETTINGS];
    int ratio_count = 0;
    CDO_TRY(read_ratios(layer, options, ratios, &ratio_count, err));
    CDO_TRY(CDO_NEW(layer->context->pool, self->sizes, mins * (2 + ratio_count), err));
    for (int i = 0; i < mins; i++) {
        float min, max;
        CDO_TRY(read_positive(layer, options, "min_size", i, &min, err));
        float side = truncf(min);
        self->sizes[self->count++] = (extent){side, side};
        if (maxes > 0) {
            CDO_TRY(read_positive(layer, options, "max_size", i, &max, err));
            if (max <= min)
                return cdo_layer_fail_at(layer, cdo_msg_place_at(options, "max_size", i), err,
                                         "max_size is %g; it must be above its min_size, %g", max,
                                         min);
            float between = sqrtf(side * truncf(max));
            self->sizes[self->count++] = (extent){between, between};
        }
        for (int k = 0; k < ratio_count; k++)
            self->sizes[self->count++] = (extent){side * sqrtf(ratios[k]), side / sqrtf(ratios[k])};
    }
    return CDO_OK;
}

/* A setting given for both axes at once, or for each, or not at all. */
typedef struct pair_fields {
    const char *both, *width, *height;
    bool whole;
} pair_fields;

static cdo_status read_pair(const cdo_layer *layer, cdo_msg options, pair_fields fields,
                            extent *pair, cdo_error *err)
{
    bool both = cdo_msg_has(options, fields.both);
    bool each = cdo_msg_has(options, fields.width) || cdo_msg_has(options, fields.height);
    if (both && each)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, fields.both), err,
                                 "give either %s, or %s and %s, but not both", fields.both,
                                 fields.height, fields.width);
    for (int i = 0; i < 2 && (both || each); i++) {
        const char *field = both ? fields.both : i ? fields.height : fields.width;
        float value = fields.whole ? cdo_msg_int(options, field) : cdo_msg_float(options, field);
        if (!(value > 0 && isfinite(value)))
            return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                     "%s is %g; it must be a finite number above 0", field, value);
        *(i ? &pair->height : &pair->width) = value;
    }
    return CDO_OK;
}

static cdo_status prior_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    prior_box *self = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "prior_box_param");
    CDO_TRY(read_sizes(layer, options, err));
    int count = cdo_msg_count(options, "variance");
    CDO_TRY(check_count(layer, options, "variance", count <= 1 || count == 4, "1 or 4 times", err));
    for (int i = 0; i < 4; i++) {
        self->variance[i] = 0.1f;
        if (count > 0)
            CDO_TRY(read_positive(layer, options, "variance", i % count, &self->variance[i], err));
    }
    CDO_TRY(read_pair(layer, options, (pair_fields){"img_size", "img_w", "img_h", true},
                      &self->image, err));
    CDO_TRY(read_pair(layer, options, (pair_fields){"step", "step_w", "step_h", false}, &self->step,
                      err));
    self->clip = cdo_msg_bool(options, "clip");
    return cdo_option_float(layer, options, "offset", &self->offset, err);
}

static cdo_status prior_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                              cdo_error *err)
{
    const prior_box *self = layer->state;
    CDO_TRY(cdo_check_rank(layer, in, 0, 0, 4, err));
    CDO_TRY(cdo_check_rank(layer, in, 1, 0, 4, err));
    out[0] = CDO_SHAPE(1, 2, cdo_size_mul(cdo_shape_span(&in[0], 2, 4), 4 * self->count));
    return CDO_OK;
}

static extent extent_of(const cdo_tensor *maps)
{
    return (extent){cdo_shape_dim(&maps->shape, 3), cdo_shape_dim(&maps->shape, 2)};
}

static cdo_status prior_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    const prior_box *self = call->layer->state;
    extent cells = extent_of(&call->x[0]), step = self->step;
    extent image = self->image.width > 0 ? self->image : extent_of(&call->x[1]);
    if (step.width == 0)
        step = (extent){image.width / cells.width, image.height / cells.height};

    int64_t columns = cdo_shape_dim(&call->x[0].shape, 3), values = call->y[0].shape.dim[2];
    float *y = call->y[0].data;
    for (int64_t i = 0; i < values / 4; i++) {
        int64_t cell = i / self->count, row = cell / columns, column = cell % columns;
        extent size = self->sizes[i % self->count];
        cdo_box box = cdo_box_around((column + self->offset) * step.width / image.width,
                                     (row + self->offset) * step.height / image.height,
                                     size.width / image.width, size.height / image.height);
        cdo_box_store(self->clip ? cdo_box_clip(box, 1, 1) : box, y + 4 * i);
    }
    for (int64_t i = 0; i < values; i++)
        y[values + i] = self->variance[i % 4];
    return CDO_OK;
}

const cdo_layer_type cdo_layer_prior_box = {
    .name = "PriorBox",
    .summary = "The default boxes of a feature map, and their variances (SSD).",
    .options = "prior_box_param",
    .bottoms = {2, 2},
    .tops = {1, 1},
    .fixed_bottoms = CDO_BITS_FROM(0),
    .fixed_tops = CDO_BIT(0),
    .state_size = sizeof(prior_box),
    .setup = prior_setup,
    .shape = prior_shape,
    .forward = prior_forward,
};
