/* Im2col: the values under a convolution's window become channels, one for each input channel and
 * place in the kernel. */
#include "layers/vision/window.h"

#include <string.h>

static cdo_status im2col_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    cdo_convolution *window = layer->state;
    CDO_TRY(
        cdo_window_read(layer, cdo_msg_child(layer->proto, "convolution_param"), in, window, err));
    if (window->axis > 0)
        layer->traits |= CDO_PER_SAMPLE;
    return CDO_OK;
}

static cdo_status im2col_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                               cdo_error *err)
{
    const cdo_convolution *window = layer->state;
    CDO_TRY(cdo_window_shape(layer, window, in, out, err));
    for (int i = 0; i < window->spatial; i++)
        out->dim[window->axis] = cdo_size_mul(out->dim[window->axis], window->kernel[i]);
    return CDO_OK;
}

typedef struct job {
    cdo_sliding s;
    float *image, *columns;
    bool to_image; /* adds the columns back, in place of filling them */
} job;

/* Moves the grid plane that belongs to one place in the kernel. */
static void move_tap(const job *j, float *image, int64_t kernel_row, cdo_tap tap, float *grid)
{
    const cdo_sliding *s = &j->s;
    if (!j->to_image)
        memset(grid, 0, (size_t)(s->grid_rows * s->grid_width) * sizeof *grid);
    for (int64_t row = 0; row < s->grid_rows; row++, grid += s->grid_width) {
        int64_t source = cdo_sliding_image_row(s, row, kernel_row);
        if (source < 0)
            continue;
        int64_t start = source * s->image_width + tap.offset;
        if (j->to_image)
            for (int64_t i = tap.begin; i < tap.end; i++)
                image[start + i * s->stride] += grid[i];
        else
            for (int64_t i = tap.begin; i < tap.end; i++)
                grid[i] = image[start + i * s->stride];
    }
}

static void move_planes(void *context, cdo_span planes, int thread)
{
    (void)thread;
    const job *j = context;
    const cdo_sliding *s = &j->s;
    int64_t taps = s->kernel_rows * s->kernel_width;
    for (int64_t plane = planes.begin; plane < planes.end; plane++)
        for (int64_t t = 0; t < taps; t++)
            move_tap(j, j->image + plane * s->image_rows * s->image_width, t / s->kernel_width,
                     cdo_sliding_tap(s, t % s->kernel_width, (cdo_span){0, s->grid_width},
                                     (cdo_span){0, s->image_width}),
                     j->columns + (plane * taps + t) * s->grid_rows * s->grid_width);
}

static void move(const cdo_call *call, float *image, float *columns, bool to_image)
{
    const cdo_convolution *window = call->layer->state;
    int64_t planes = cdo_shape_span(&call->x->shape, 0, window->axis + 1);
    if (planes == 0)
        return;
    job j = {cdo_sliding_over(window, &call->x->shape, &call->y->shape), image, columns, to_image};
    cdo_parallel_for(call->threads, planes, cdo_grain(cdo_shape_count(&call->y->shape) / planes),
                     move_planes, &j);
}

static cdo_status im2col_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    move(call, call->x->data, call->y->data, false);
    return CDO_OK;
}

static void im2col_backward(const cdo_call *call)
{
    if (call->dx->data)
        move(call, call->dx->data, call->dy->data, true);
}

const cdo_layer_type cdo_layer_im2col = {
    .name = "Im2col",
    .summary = "Turns the values under each position of a convolution's window into channels.",
    .options = "convolution_param",
    .bottoms = {1, 1},
    .tops = {1, 1},
    .state_size = sizeof(cdo_convolution),
    .setup = im2col_setup,
    .shape = im2col_shape,
    .forward = im2col_forward,
    .backward = im2col_backward,
};
