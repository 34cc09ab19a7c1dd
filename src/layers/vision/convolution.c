/* Convolution and Deconvolution over any number of axes, and the depthwise aliases.
 *
 * Both relate an image to a grid through weights of grid channels x image channels/groups x kernel:
 *   grid[o][p] ~ sum over c, t of weights[o][c][t] * image[c][p * stride - pad + t * dilation]
 * Convolution goes from image to grid and Deconvolution from grid to image; backward goes the other
 * way. */
#include "layers/bias_term.h"
#include "layers/vision/window.h"

static cdo_status check_group(const cdo_layer *layer, cdo_msg options, int64_t groups,
                              const char *what, int64_t count, cdo_error *err)
{
    if (count % groups != 0)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, "group"), err,
                                 "group is %" PRId64 "; it must divide %s, %" PRId64, groups, what,
                                 count);
    return CDO_OK;
}

static cdo_status add_params(cdo_layer *layer, cdo_msg options, const cdo_shape *in, cdo_error *err)
{
    const cdo_convolution *c = &layer->operation.convolution;
    int64_t inputs = in->dim[c->axis];
    CDO_TRY(check_group(layer, options, c->groups, "the input's channels", inputs, err));
    CDO_TRY(check_group(layer, options, c->groups, "num_output", c->outputs, err));
    if (layer->top_count != layer->bottom_count)
        return cdo_layer_fail(layer, err, "it has %d bottoms and %d tops; give each bottom one top",
                              layer->bottom_count, layer->top_count);
    if (c->spatial + 2 > CDO_MAX_RANK)
        return cdo_layer_fail(layer, err, "it has %d spatial axes; the limit is %d", c->spatial,
                              CDO_MAX_RANK - 2);
    cdo_shape weights = c->transposed ? CDO_SHAPE(inputs, c->outputs / c->groups)
                                      : CDO_SHAPE(c->outputs, inputs / c->groups);
    for (int i = 0; i < c->spatial; i++)
        weights.dim[weights.rank++] = c->kernel[i];
    layer->operation.kind = CDO_OP_CONVOLUTION;
    if (c->axis > 0)
        layer->traits |= CDO_PER_SAMPLE;
    return cdo_weights_and_bias_add(layer, options, weights, c->outputs, err);
}

static cdo_status convolution_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "convolution_param");
    cdo_convolution *c = &layer->operation.convolution;
    CDO_TRY(cdo_option_positive(layer, options, "num_output", &c->outputs, err));
    CDO_TRY(cdo_option_positive(layer, options, "group", &c->groups, err));
    CDO_TRY(cdo_window_read(layer, options, in, c, err));
    return add_params(layer, options, in, err);
}

static cdo_status deconvolution_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    layer->operation.convolution.transposed = true;
    return convolution_setup(layer, in, err);
}

/* ConvolutionDepthwise reads neither num_output nor group: each channel gets one filter. */
static cdo_status one_filter_a_channel_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_msg options = cdo_msg_child(layer->proto, "convolution_param");
    cdo_convolution *c = &layer->operation.convolution;
    CDO_TRY(cdo_window_read(layer, options, in, c, err));
    c->outputs = c->groups = cdo_max(in->dim[c->axis], 1);
    if (cdo_msg_has(options, "num_output") && cdo_msg_int(options, "num_output") != c->outputs)
        cdo_note(layer->context->log,
                 "layer \"%s\" (%s) ignores num_output %" PRId64 " and keeps its %" PRId64
                 " channels",
                 layer->name, layer->type->name, cdo_msg_int(options, "num_output"), c->outputs);
    return add_params(layer, options, in, err);
}

static cdo_status convolution_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                    cdo_error *err)
{
    const cdo_convolution *c = &layer->operation.convolution;
    const int64_t *weights = layer->params[0].shape.dim;
    CDO_TRY(cdo_window_shape(layer, c, in, out, err));
    CDO_TRY(cdo_check_extent(layer, in, 0, c->axis,
                             c->transposed ? weights[0] : weights[1] * c->groups, err));
    out->dim[c->axis] = c->outputs;
    for (int i = 1; i < layer->bottom_count; i++) {
        CDO_TRY(cdo_check_same_shape(layer, in, 0, i, err));
        out[i] = out[0];
    }
    return CDO_OK;
}

/* One of `image`, `grid` and `weights` is added to, from the other two. */
typedef struct job {
    cdo_sliding s;
    float *image, *grid, *weights;
    int64_t samples, groups;
    int64_t image_channels, grid_channels; /* in a group */
} job;

enum { CHUNK = 256 }; /* columns summed at a time */

/* Planes count through samples and groups, then the group's channels. */
static float *image_row(const job *j, int64_t sample_group, int64_t channel, int64_t row)
{
    int64_t plane = sample_group * j->image_channels + channel;
    return j->image + (plane * j->s.image_rows + row) * j->s.image_width;
}

static float *grid_row(const job *j, int64_t sample_group, int64_t channel, int64_t row)
{
    int64_t plane = sample_group * j->grid_channels + channel;
    return j->grid + (plane * j->s.grid_rows + row) * j->s.grid_width;
}

static float *kernel_row(const job *j, int64_t sample_group, int64_t grid_channel,
                         int64_t image_channel, int64_t row)
{
    int64_t filter = sample_group % j->groups * j->grid_channels + grid_channel;
    int64_t plane = filter * j->image_channels + image_channel;
    return j->weights + (plane * j->s.kernel_rows + row) * j->s.kernel_width;
}

static void add_to_grid_chunk(const job *j, int64_t plane, int64_t row, cdo_span columns)
{
    const cdo_sliding *s = &j->s;
    int64_t group = plane / j->grid_channels, o = plane % j->grid_channels;
    double sums[CHUNK] = {0};
    for (int64_t r = 0; r < s->kernel_rows; r++) {
        int64_t source = cdo_sliding_image_row(s, row, r);
        for (int64_t k = 0; source >= 0 && k < s->kernel_width; k++) {
            cdo_tap tap = cdo_sliding_tap(s, k, columns, (cdo_span){0, s->image_width});
            for (int64_t c = 0; c < j->image_channels; c++) {
                const float *image = image_row(j, group, c, source);
                double weight = kernel_row(j, group, o, c, r)[k];
                for (int64_t i = tap.begin; i < tap.end; i++)
                    sums[i - columns.begin] += weight * image[i * s->stride + tap.offset];
            }
        }
    }
    float *grid = grid_row(j, group, o, row);
    for (int64_t i = columns.begin; i < columns.end; i++)
        grid[i] += (float)sums[i - columns.begin];
}

static void add_to_image_chunk(const job *j, int64_t plane, int64_t row, cdo_span columns)
{
    const cdo_sliding *s = &j->s;
    int64_t group = plane / j->image_channels, c = plane % j->image_channels;
    double sums[CHUNK] = {0};
    for (int64_t r = 0; r < s->kernel_rows; r++) {
        int64_t source = cdo_sliding_grid_row(s, row, r);
        for (int64_t k = 0; source >= 0 && k < s->kernel_width; k++) {
            cdo_tap tap = cdo_sliding_tap(s, k, (cdo_span){0, s->grid_width}, columns);
            for (int64_t o = 0; o < j->grid_channels; o++) {
                const float *grid = grid_row(j, group, o, source);
                double weight = kernel_row(j, group, o, c, r)[k];
                for (int64_t i = tap.begin; i < tap.end; i++)
                    sums[i * s->stride + tap.offset - columns.begin] += weight * grid[i];
            }
        }
    }
    float *image = image_row(j, group, c, row);
    for (int64_t i = columns.begin; i < columns.end; i++)
        image[i] += (float)sums[i - columns.begin];
}

static void add_to_grid_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const job *j = context;
    for (int64_t row = rows.begin; row < rows.end; row++)
        for (int64_t i = 0; i < j->s.grid_width; i += CHUNK)
            add_to_grid_chunk(j, row / j->s.grid_rows, row % j->s.grid_rows,
                              (cdo_span){i, cdo_min(i + CHUNK, j->s.grid_width)});
}

static void add_to_image_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const job *j = context;
    for (int64_t row = rows.begin; row < rows.end; row++)
        for (int64_t i = 0; i < j->s.image_width; i += CHUNK)
            add_to_image_chunk(j, row / j->s.image_rows, row % j->s.image_rows,
                               (cdo_span){i, cdo_min(i + CHUNK, j->s.image_width)});
}

static double weight_gradient(const job *j, int64_t filter, int64_t c, int64_t r, int64_t k)
{
    const cdo_sliding *s = &j->s;
    cdo_tap tap =
        cdo_sliding_tap(s, k, (cdo_span){0, s->grid_width}, (cdo_span){0, s->image_width});
    int64_t first_group = filter / j->grid_channels, o = filter % j->grid_channels;
    double sum = 0;
    for (int64_t row = 0; row < s->grid_rows; row++) {
        int64_t source = cdo_sliding_image_row(s, row, r);
        for (int64_t n = 0; source >= 0 && n < j->samples; n++) {
            const float *image = image_row(j, n * j->groups + first_group, c, source);
            const float *grid = grid_row(j, n * j->groups + first_group, o, row);
            for (int64_t i = tap.begin; i < tap.end; i++)
                sum += (double)grid[i] * image[i * s->stride + tap.offset];
        }
    }
    return sum;
}

static void add_to_kernels(void *context, cdo_span kernels, int thread)
{
    (void)thread;
    const job *j = context;
    float *weight = j->weights + kernels.begin * j->s.kernel_rows * j->s.kernel_width;
    for (int64_t i = kernels.begin; i < kernels.end; i++)
        for (int64_t r = 0; r < j->s.kernel_rows; r++)
            for (int64_t k = 0; k < j->s.kernel_width; k++)
                *weight++ +=
                    (float)weight_gradient(j, i / j->image_channels, i % j->image_channels, r, k);
}

typedef enum target { BOTTOM, TOP, WEIGHTS } target;

/* Adds to one of three tensors, which are laid out as a bottom, a top and the weights. */
static void add_to(target which, const cdo_call *call, float *bottom, float *top, float *weights)
{
    const cdo_convolution *c = &call->layer->operation.convolution;
    const cdo_shape *image = c->transposed ? &call->y->shape : &call->x->shape;
    const cdo_shape *grid = c->transposed ? &call->x->shape : &call->y->shape;
    job j = {.s = cdo_sliding_over(c, image, grid),
             .image = c->transposed ? top : bottom,
             .grid = c->transposed ? bottom : top,
             .weights = weights,
             .samples = cdo_shape_span(image, 0, c->axis),
             .groups = c->groups,
             .image_channels = image->dim[c->axis] / c->groups,
             .grid_channels = grid->dim[c->axis] / c->groups};
    int64_t count = j.groups * j.grid_channels * j.image_channels;
    cdo_loop_body *body = add_to_kernels;
    if (which != WEIGHTS) {
        bool to_image = (which == TOP) == c->transposed;
        count = to_image ? cdo_shape_count(image) / j.s.image_width
                         : cdo_shape_count(grid) / j.s.grid_width;
        body = to_image ? add_to_image_rows : add_to_grid_rows;
    }
    int64_t products =
        cdo_size_mul(cdo_shape_count(grid), j.image_channels * j.s.kernel_rows * j.s.kernel_width);
    cdo_parallel_for(call->threads, count, cdo_grain(products / cdo_max(count, 1)), body, &j);
}

static cdo_status convolution_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    cdo_bias_term_spread(call, call->layer->operation.convolution.axis);
    for (int i = 0; i < call->input_count; i++)
        add_to(TOP, call, call->x[i].data, call->y[i].data, call->w[0].data);
    return CDO_OK;
}

static void convolution_backward(const cdo_call *call)
{
    cdo_bias_term_backward(call, call->layer->operation.convolution.axis);
    for (int i = 0; i < call->input_count; i++) {
        if (call->dw[0].data)
            add_to(WEIGHTS, call, call->x[i].data, call->dy[i].data, call->dw[0].data);
        if (call->dx[i].data)
            add_to(BOTTOM, call, call->dx[i].data, call->dy[i].data, call->w[0].data);
    }
}

#define CONVOLUTION_FIELDS                                                                         \
    .options = "convolution_param", .bottoms = {1, CDO_ANY_NUMBER}, .tops = {1, CDO_ANY_NUMBER},   \
    .traits = CDO_READS_INPUTS, .shape = convolution_shape, .forward = convolution_forward,        \
    .backward = convolution_backward

const cdo_layer_type cdo_layer_convolution = {
    .name = "Convolution",
    .summary = "Slides learned filters over every axis after the channels.",
    .setup = convolution_setup,
    CONVOLUTION_FIELDS,
};

const cdo_layer_type cdo_layer_deconvolution = {
    .name = "Deconvolution",
    .summary = "The transpose of Convolution: each input value adds a scaled filter to the output.",
    .setup = deconvolution_setup,
    CONVOLUTION_FIELDS,
};

const cdo_layer_type cdo_layer_depthwise_convolution = {
    .name = "DepthwiseConvolution",
    .summary = "Convolution under the name that MobileNet ports give it when `group` is the number "
               "of channels.",
    .setup = convolution_setup,
    CONVOLUTION_FIELDS,
};

const cdo_layer_type cdo_layer_convolution_depthwise = {
    .name = "ConvolutionDepthwise",
    .summary =
        "Convolution with one filter for each channel, whatever `num_output` and `group` say.",
    .setup = one_filter_a_channel_setup,
    CONVOLUTION_FIELDS,
};

const cdo_layer_type cdo_layer_nd_convolution = {
    .name = "NdConvolution",
    .summary = "Convolution under the name that C3D's ports give it, with kernel_shape, "
               "stride_shape and pad_shape.",
    .setup = convolution_setup,
    CONVOLUTION_FIELDS,
};
