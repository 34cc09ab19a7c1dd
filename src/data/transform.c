#include "data/transform.h"

#include "base/memory.h"
#include "formats/blob.h"

#include <math.h>
#include <string.h>

cdo_view cdo_view_of_image(const cdo_image *image)
{
    return (cdo_view){image->pixels.data, CDO_UINT8,    image->channels,
                      image->height,      image->width, .interleaved = true};
}

cdo_view cdo_view_of_mask(const cdo_image *mask)
{
    return (cdo_view){mask->pixels.data, CDO_UINT16, 1, mask->height, mask->width, false};
}

float cdo_view_value(const cdo_view *view, int64_t index)
{
    return view->type == CDO_UINT8    ? (float)((const uint8_t *)view->data)[index]
           : view->type == CDO_UINT16 ? (float)((const uint16_t *)view->data)[index]
                                      : ((const float *)view->data)[index];
}

cdo_shape cdo_view_shape(const cdo_view *view)
{
    return CDO_SHAPE(view->channels, view->height, view->width);
}

cdo_status cdo_check_finite(const float *values, int64_t count, cdo_error *err)
{
    int faults = 0; /* without a branch, the usual case is vectorised */
    for (int64_t i = 0; i < count; i++)
        faults |= values[i] - values[i] != 0; /* NOLINT(misc-redundant-expression) */
    for (int64_t i = 0; faults && i < count; i++)
        if (!isfinite(values[i]))
            return cdo_refuse(err, "the value at index %" PRId64 " is %s; replace it with a number",
                              i,
                              isnan(values[i]) ? "NaN"
                              : values[i] < 0  ? "-inf"
                                               : "inf");
    return CDO_OK;
}

cdo_status cdo_transform_read_mean(cdo_transform *transform, const char *path, cdo_error *err)
{
    cdo_shape shape;
    CDO_TRY(cdo_binaryproto_read(path, &shape, &transform->mean, err));
    transform->mean_file = path;
    transform->mean_shape = CDO_SHAPE(1, 1, 1);
    for (int back = 1; back <= 3 && back <= shape.rank; back++)
        transform->mean_shape.dim[3 - back] = shape.dim[shape.rank - back];
    int64_t count = cdo_shape_count(&shape);
    if (count == 0 || count != cdo_shape_count(&transform->mean_shape))
        return cdo_refuse(err,
                          "the mean file \"%s\" is %s, not one image; make it with "
                          "compute_image_mean",
                          path, cdo_shape_text(&shape).text);
    if (cdo_check_finite(transform->mean, count, err) != CDO_OK)
        return cdo_error_prefix(err, (cdo_place){0}, "mean file \"%s\"", path);
    return CDO_OK;
}

cdo_status cdo_transform_read(cdo_transform *transform, cdo_msg options, bool training,
                              cdo_error *err)
{
    int64_t crop = cdo_msg_int(options, "crop_size");
    *transform = (cdo_transform){.scale = cdo_msg_float(options, "scale"),
                                 .crop_height = crop,
                                 .crop_width = crop,
                                 .random_crop = training,
                                 .mirror = cdo_msg_bool(options, "mirror"),
                                 .mean_count = cdo_msg_count(options, "mean_value")};
    if (cdo_check_finite(&transform->scale, 1, err) != CDO_OK)
        return cdo_refuse(err, "scale is %g; give a finite number", transform->scale);
    if (cdo_msg_has(options, "mean_file")) {
        if (transform->mean_count)
            return cdo_refuse(err, "both mean_file and mean_value are given; keep one");
        return cdo_transform_read_mean(transform, cdo_msg_string(options, "mean_file"), err);
    }
    CDO_TRY(CDO_ALLOC(transform->mean, transform->mean_count, err));
    for (int c = 0; c < transform->mean_count; c++)
        transform->mean[c] = cdo_msg_float_at(options, "mean_value", c);
    if (cdo_check_finite(transform->mean, transform->mean_count, err) != CDO_OK)
        return cdo_error_prefix(err, (cdo_place){0}, "mean_value");
    return CDO_OK;
}

void cdo_transform_release(cdo_transform *transform)
{
    cdo_free(transform->mean);
    transform->mean = NULL;
}

cdo_status cdo_transform_check(const cdo_transform *transform, const cdo_view *view, cdo_error *err)
{
    if (view->height < transform->crop_height || view->width < transform->crop_width)
        return cdo_refuse(err,
                          "it is %" PRId64 " high and %" PRId64
                          " wide, less than the crop of %" PRId64 " x %" PRId64
                          "; resize the images, or crop less",
                          view->height, view->width, transform->crop_height, transform->crop_width);
    if (transform->ratio_count && view->type != CDO_UINT8)
        return cdo_refuse(err, "it holds floats, but multi_scale resizes only 8-bit images; store "
                               "bytes, or remove multi_scale");
    if (transform->mean_count > 1 && transform->mean_count != view->channels &&
        !(transform->mean_repeats && view->channels % transform->mean_count == 0))
        return cdo_refuse(err,
                          "mean_value is given %d times, and the channel count is %" PRId64
                          "; give it once, or once per channel%s",
                          transform->mean_count, view->channels,
                          transform->mean_repeats ? " of a frame" : "");
    cdo_shape shape = cdo_view_shape(view);
    if (transform->mean_after_crop && transform->crop_height)
        shape = CDO_SHAPE(view->channels, transform->crop_height, transform->crop_width);
    if (transform->mean_file && !cdo_shape_equal(&shape, &transform->mean_shape))
        return cdo_refuse(err,
                          "it is %s, but the mean file \"%s\" is %s; compute the mean from images "
                          "of this size, or use mean_value",
                          cdo_shape_text(&shape).text, transform->mean_file,
                          cdo_shape_text(&transform->mean_shape).text);
    return CDO_OK;
}

/* Caffe mirrors at random in both phases. */
cdo_cut cdo_transform_choose(const cdo_transform *transform, const cdo_view *view,
                             cdo_random stream)
{
    cdo_rectangle window = {.height = view->height, .width = view->width};
    if (transform->crop_height && transform->random_crop)
        window = cdo_transform_random_window(transform, view, stream);
    else if (transform->crop_height)
        window = (cdo_rectangle){.top = (view->height - transform->crop_height) / 2,
                                 .left = (view->width - transform->crop_width) / 2,
                                 .height = transform->crop_height,
                                 .width = transform->crop_width};
    return (cdo_cut){window, transform->mirror && cdo_random_below(stream, 2, 2)};
}

/* Inlined for a constant size, so that each value is one move. */
static inline void gather(uint8_t *restrict to, const uint8_t *restrict from, int64_t count,
                          int64_t step, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * step * size, (size_t)size);
}

static void copy_row(uint8_t *to, const uint8_t *from, int64_t count, int64_t step,
                     cdo_value_type type)
{
    if (step == 1)
        memcpy(to, from, (size_t)(count * type));
    else if (type == CDO_UINT8)
        gather(to, from, count, step, CDO_UINT8);
    else if (type == CDO_UINT16)
        gather(to, from, count, step, CDO_UINT16);
    else
        gather(to, from, count, step, CDO_FLOAT32);
}

cdo_status cdo_piece_cut(cdo_piece *piece, const cdo_view *view, cdo_cut cut, cdo_error *err)
{
    cdo_rectangle w = cut.window;
    CDO_TRY(
        cdo_buffer_resize(&piece->values, view->channels * w.height * w.width * view->type, err));
    piece->type = view->type;
    piece->channels = view->channels;
    piece->cut = cut;
    int64_t pixel_step = view->interleaved ? view->channels : 1;
    int64_t channel_step = view->interleaved ? 1 : view->height * view->width;
    int64_t first_column = cut.mirrored ? w.left + w.width - 1 : w.left;
    uint8_t *to = piece->values.data;
    if (pixel_step == 1 && !cut.mirrored && w.height == view->height && w.width == view->width) {
        memcpy(to, view->data, (size_t)piece->values.size);
        return CDO_OK;
    }
    for (int64_t c = 0; c < view->channels; c++)
        for (int64_t y = 0; y < w.height; y++, to += w.width * view->type) {
            int64_t at = c * channel_step + ((w.top + y) * view->width + first_column) * pixel_step;
            copy_row(to, (const uint8_t *)view->data + at * view->type, w.width,
                     cut.mirrored ? -pixel_step : pixel_step, view->type);
        }
    return CDO_OK;
}

static void widen(const cdo_piece *piece, int64_t first, int64_t count, float mean, float scale,
                  float *restrict out)
{
    const void *values = piece->values.data + first * piece->type;
    if (piece->type == CDO_UINT8)
        for (int64_t i = 0; i < count; i++)
            out[i] = ((float)((const uint8_t *)values)[i] - mean) * scale;
    else if (piece->type == CDO_UINT16)
        for (int64_t i = 0; i < count; i++)
            out[i] = ((float)((const uint16_t *)values)[i] - mean) * scale;
    else
        for (int64_t i = 0; i < count; i++)
            out[i] = (((const float *)values)[i] - mean) * scale;
}

static void subtract_row(float *restrict row, const float *restrict mean, int64_t count,
                         bool mirrored, float scale)
{
    if (mirrored)
        for (int64_t i = 0; i < count; i++)
            row[i] = (row[i] - mean[count - 1 - i]) * scale;
    else
        for (int64_t i = 0; i < count; i++)
            row[i] = (row[i] - mean[i]) * scale;
}

void cdo_piece_emit(const cdo_piece *piece, int64_t channel, const cdo_transform *transform,
                    float *plane)
{
    static const cdo_transform identity = {.scale = 1};
    const cdo_transform *t = transform ? transform : &identity;
    int64_t height = piece->cut.window.height, width = piece->cut.window.width;
    /* Mirrored horizontal flow is (v - 255) * -1. */
    bool reversed = t->is_flow && piece->cut.mirrored && channel % 2 == 0;
    float origin = reversed ? UINT8_MAX : 0, sign = reversed ? -1 : 1;
    if (!t->mean_file) {
        float mean = t->mean_count ? t->mean[channel % t->mean_count] : 0;
        widen(piece, channel * height * width, height * width, origin + sign * mean,
              sign * t->scale, plane);
        return;
    }
    cdo_cut cut = t->mean_after_crop ? (cdo_cut){0} : piece->cut;
    for (int64_t y = 0; y < height; y++) {
        int64_t mean_row = channel * t->mean_shape.dim[1] + cut.window.top + y;
        widen(piece, (channel * height + y) * width, width, origin, sign, plane + y * width);
        subtract_row(plane + y * width, t->mean + mean_row * t->mean_shape.dim[2] + cut.window.left,
                     width, cut.mirrored, t->scale);
    }
}
