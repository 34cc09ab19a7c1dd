/* SPP, spatial pyramid pooling: level l pools the image into 2^l x 2^l bins, and a sample's levels
 * are joined into one row. A pyramid of one level keeps its four axes, as in Caffe. */
#include "layers/options.h"
#include "layers/vision/pooler.h"

typedef struct spp {
    int64_t levels;
    cdo_pooler_method method;
} spp;

static cdo_status spp_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_msg options = cdo_msg_child(layer->proto, "spp_param");
    spp *s = layer->state;
    s->method = cdo_pooler_method_read(layer, options);
    return cdo_option_int(layer, options, "pyramid_height", 1, 16, &s->levels, err);
}

/* The windows tile the image, with the excess split between the two edges as padding. */
static cdo_pooler level_pooler(const spp *s, const cdo_shape *in, int64_t level, int64_t offset)
{
    cdo_pooler p = {.method = s->method, .offset = offset};
    int64_t bins = INT64_C(1) << level;
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = in->dim[2 + axis], kernel = cdo_max(cdo_ceil_div(size, bins), 1);
        p.window.kernel[axis] = p.window.stride[axis] = kernel;
        p.window.pad[axis] = (kernel * bins - size + 1) / 2;
    }
    p.rows = cdo_pooler_windows(&p.window, 0, in->dim[2], false);
    p.columns = cdo_pooler_windows(&p.window, 1, in->dim[3], false);
    return p;
}

static int64_t level_end(const cdo_pooler *p, const cdo_shape *in)
{
    return p->offset + in->dim[1] * p->rows * p->columns;
}

static cdo_status spp_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                            cdo_error *err)
{
    const spp *s = layer->state;
    CDO_TRY(cdo_pooler_check_input(layer, in, err));
    int64_t width = 0;
    for (int64_t level = 0; level < s->levels; level++) {
        cdo_pooler p = level_pooler(s, in, level, width);
        if (p.window.pad[0] >= p.window.kernel[0] || p.window.pad[1] >= p.window.kernel[1])
            return cdo_layer_fail(layer, err,
                                  "%s does not divide into %d bins a side without an empty one; "
                                  "use larger images, or lower pyramid_height from %" PRId64,
                                  cdo_bottom_text(layer, in, 0).text, 1 << level, s->levels);
        width = level_end(&p, in);
    }
    *out = s->levels == 1 ? CDO_SHAPE(in->dim[0], width, 1, 1) : CDO_SHAPE(in->dim[0], width);
    return CDO_OK;
}

static cdo_workspace spp_workspace(const cdo_layer *layer, const cdo_shape *in,
                                   const cdo_shape *out)
{
    (void)in;
    return cdo_pooler_workspace(((const spp *)layer->state)->method, out);
}

static void for_levels(const cdo_call *call, void (*run)(const cdo_call *, const cdo_pooler *))
{
    const spp *s = call->layer->state;
    for (int64_t level = 0, offset = 0; level < s->levels; level++) {
        cdo_pooler p = level_pooler(s, &call->x->shape, level, offset);
        run(call, &p);
        offset = level_end(&p, &call->x->shape);
    }
}

static cdo_status spp_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    for_levels(call, cdo_pooler_forward);
    return CDO_OK;
}

static void spp_backward(const cdo_call *call)
{
    for_levels(call, cdo_pooler_backward);
}

const cdo_layer_type cdo_layer_spp = {
    .name = "SPP",
    .summary = "Pools an image into 1, 4, 16, ... bins and joins the results into one row.",
    .options = "spp_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE,
    .state_size = sizeof(spp),
    .setup = spp_setup,
    .shape = spp_shape,
    .workspace = spp_workspace,
    .forward = spp_forward,
    .backward = spp_backward,
};
