#include "layers/vision/window.h"

const cdo_axis_setting cdo_kernel_setting = {"kernel_size", "kernel_h", "kernel_w", 1, 0,
                                             "kernel_shape"};
const cdo_axis_setting cdo_stride_setting = {"stride", "stride_h", "stride_w",
                                             1,        1,          "stride_shape"};
const cdo_axis_setting cdo_pad_setting = {"pad", "pad_h", "pad_w", 0, 0, "pad_shape"};
static const cdo_axis_setting dilation_setting = {"dilation", "dilation_h", "dilation_w", 1,
                                                  1,          NULL};

static cdo_status read_pair(const cdo_layer *layer, cdo_msg options, const cdo_axis_setting *s,
                            int axes, int64_t *values, cdo_error *err)
{
    const char *written = cdo_msg_has(options, s->height) ? s->height : s->width;
    cdo_place place = cdo_msg_place(options, written);
    if (axes != 2)
        return cdo_layer_fail_at(layer, place, err,
                                 "%s needs 2 spatial axes, but the input has %d; write %s instead",
                                 written, axes, s->field);
    if (cdo_msg_has(options, s->field))
        return cdo_layer_fail_at(layer, place, err,
                                 "both %s and %s are set; keep either %s, or %s and %s", s->field,
                                 written, s->field, s->height, s->width);
    CDO_TRY(cdo_option_int(layer, options, s->height, s->min, INT32_MAX, &values[0], err));
    return cdo_option_int(layer, options, s->width, s->min, INT32_MAX, &values[1], err);
}

cdo_status cdo_axis_setting_read(const cdo_layer *layer, cdo_msg options,
                                 const cdo_axis_setting *setting, int axes, int64_t *values,
                                 cdo_error *err)
{
    const char *field = setting->field;
    if (cdo_msg_has(options, setting->height) || cdo_msg_has(options, setting->width))
        return read_pair(layer, options, setting, axes, values, err);
    cdo_msg holder = options;
    const char *list = field;
    if (setting->shape && cdo_msg_has(options, setting->shape)) {
        if (cdo_msg_has(options, field))
            return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                     "both %s and %s are set; keep one", field, setting->shape);
        field = setting->shape;
        holder = cdo_msg_child(options, field);
        list = "dim";
    }
    int count = cdo_msg_count(holder, list);
    if (count > 1 && count != axes)
        return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                 "%s is given %d times, but the input has %d spatial axes; give "
                                 "it once, or once for each",
                                 field, count, axes);
    if (count == 0 && axes > 0 && setting->unwritten < setting->min)
        return cdo_layer_fail_at(layer, options.place, err, "%s is not set; give it, or %s and %s",
                                 field, setting->height, setting->width);
    for (int i = 0; i < axes; i++) {
        values[i] = count == 0   ? setting->unwritten
                    : count == 1 ? cdo_msg_int(holder, list)
                                 : cdo_msg_int_at(holder, list, i);
        if (values[i] < setting->min || values[i] > INT32_MAX)
            return cdo_layer_fail_at(layer, cdo_msg_place(options, field), err,
                                     "%s is %" PRId64 "; it must be from %" PRId64 " to %d", field,
                                     values[i], setting->min, INT32_MAX);
    }
    return CDO_OK;
}

cdo_phrase cdo_sizes_text(const int64_t *sizes, int count)
{
    cdo_shape shape = {.rank = count};
    for (int i = 0; i < count; i++)
        shape.dim[i] = sizes[i];
    return cdo_shape_text(&shape);
}

cdo_status cdo_refuse_small_input(const cdo_layer *layer, const cdo_shape *in, int axes,
                                  const int64_t *kernel, const int64_t *pad, cdo_error *err)
{
    return cdo_layer_fail(layer, err,
                          "%s is too small: its size is %s, and the kernel covers %s with a pad of "
                          "%s, which leaves no output; use larger images, a smaller kernel, or "
                          "less stride in earlier layers",
                          cdo_bottom_text(layer, in, 0).text,
                          cdo_sizes_text(in->dim + in->rank - axes, axes).text,
                          cdo_sizes_text(kernel, axes).text, cdo_sizes_text(pad, axes).text);
}

cdo_status cdo_window_read(const cdo_layer *layer, cdo_msg options, const cdo_shape *in,
                           cdo_convolution *window, cdo_error *err)
{
    CDO_TRY(cdo_option_axis(layer, options, "axis", in, &window->axis, err));
    int axes = window->spatial = in->rank - window->axis - 1;
    CDO_TRY(cdo_axis_setting_read(layer, options, &cdo_kernel_setting, axes, window->kernel, err));
    CDO_TRY(cdo_axis_setting_read(layer, options, &cdo_stride_setting, axes, window->stride, err));
    CDO_TRY(cdo_axis_setting_read(layer, options, &cdo_pad_setting, axes, window->pad, err));
    return cdo_axis_setting_read(layer, options, &dilation_setting, axes, window->dilation, err);
}

cdo_status cdo_window_shape(const cdo_layer *layer, const cdo_convolution *window,
                            const cdo_shape *in, cdo_shape *out, cdo_error *err)
{
    int first = window->axis + 1, rank = first + window->spatial;
    CDO_TRY(cdo_check_rank(layer, in, 0, rank, rank, err));
    *out = *in;
    int64_t extent[CDO_MAX_SPATIAL];
    bool empty = false;
    for (int i = 0; i < window->spatial; i++) {
        int64_t size = in->dim[first + i], stride = window->stride[i], pads = 2 * window->pad[i];
        extent[i] = cdo_size_mul(window->dilation[i], window->kernel[i] - 1) + 1;
        /* Caffe divides towards zero, so a kernel may overhang by less than a stride. */
        out->dim[first + i] = window->transposed
                                  ? cdo_size_mul(stride, cdo_max(size - 1, 0)) + extent[i] - pads
                                  : (size + pads - extent[i]) / stride + 1;
        empty |= size < 1 || out->dim[first + i] < 1;
    }
    return empty ? cdo_refuse_small_input(layer, in, window->spatial, extent, window->pad, err)
                 : CDO_OK;
}

cdo_sliding cdo_sliding_over(const cdo_convolution *window, const cdo_shape *image,
                             const cdo_shape *grid)
{
    int first = window->axis + 1, last = window->spatial - 1;
    bool flat = last < 0; /* no spatial axes: one row of one value */
    cdo_sliding s = {.window = window,
                     .image = image->dim + first,
                     .grid = grid->dim + first,
                     .row_axes = flat ? 0 : last,
                     .image_rows = cdo_shape_span(image, first, first + last),
                     .grid_rows = cdo_shape_span(grid, first, first + last),
                     .kernel_rows = 1,
                     .image_width = flat ? 1 : image->dim[first + last],
                     .grid_width = flat ? 1 : grid->dim[first + last],
                     .kernel_width = flat ? 1 : window->kernel[last],
                     .stride = flat ? 1 : window->stride[last],
                     .pad = flat ? 0 : window->pad[last],
                     .dilation = flat ? 1 : window->dilation[last]};
    for (int i = 0; i < last; i++)
        s.kernel_rows *= window->kernel[i];
    return s;
}

int64_t cdo_sliding_image_row(const cdo_sliding *s, int64_t grid_row, int64_t kernel_row)
{
    const cdo_convolution *w = s->window;
    int64_t row = 0, pitch = 1;
    for (int i = s->row_axes - 1; i >= 0; i--) {
        int64_t at = grid_row % s->grid[i] * w->stride[i] - w->pad[i] +
                     kernel_row % w->kernel[i] * w->dilation[i];
        if (at < 0 || at >= s->image[i])
            return -1;
        row += at * pitch;
        pitch *= s->image[i];
        grid_row /= s->grid[i];
        kernel_row /= w->kernel[i];
    }
    return row;
}

int64_t cdo_sliding_grid_row(const cdo_sliding *s, int64_t image_row, int64_t kernel_row)
{
    const cdo_convolution *w = s->window;
    int64_t row = 0, pitch = 1;
    for (int i = s->row_axes - 1; i >= 0; i--) {
        int64_t at =
            image_row % s->image[i] + w->pad[i] - kernel_row % w->kernel[i] * w->dilation[i];
        if (at < 0 || at % w->stride[i] != 0 || at / w->stride[i] >= s->grid[i])
            return -1;
        row += at / w->stride[i] * pitch;
        pitch *= s->grid[i];
        image_row /= s->image[i];
        kernel_row /= w->kernel[i];
    }
    return row;
}

cdo_tap cdo_sliding_tap(const cdo_sliding *s, int64_t kernel_column, cdo_span grid, cdo_span image)
{
    int64_t offset = kernel_column * s->dilation - s->pad;
    int64_t begin = cdo_ceil_div(cdo_max(image.begin - offset, 0), s->stride);
    int64_t end = cdo_ceil_div(cdo_max(image.end - offset, 0), s->stride);
    return (cdo_tap){cdo_max(begin, grid.begin), cdo_min(end, grid.end), offset};
}
