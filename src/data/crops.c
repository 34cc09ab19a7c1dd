/* The video forks' crops: windows of several sizes, at fixed places, resized to the crop. */
#include "data/transform.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE_DRAW = 3, PLACE_DRAW }; /* after those of cdo_transform_choose */

cdo_status cdo_transform_read_crops(cdo_transform *transform, cdo_msg options, cdo_error *err)
{
    static const float usual[] = {1, 0.875f, 0.75f, 0.66f};
    transform->is_flow = cdo_msg_bool(options, "is_flow");
    if (cdo_msg_bool(options, "fix_crop"))
        transform->fixed_places = cdo_msg_bool(options, "more_fix_crop") ? 13 : 5;
    if (!cdo_msg_bool(options, "multi_scale") || !transform->crop_height)
        return CDO_OK;
    int written = cdo_msg_count(options, "scale_ratios");
    if (written > CDO_MAX_SCALE_RATIOS)
        return cdo_fail_at(err, cdo_msg_place(options, "scale_ratios"),
                           "scale_ratios has %d values; give at most %d", written,
                           CDO_MAX_SCALE_RATIOS);
    transform->ratio_count = written ? written : CDO_COUNT_OF(usual);
    for (int i = 0; i < transform->ratio_count; i++) {
        float ratio = written ? cdo_msg_float_at(options, "scale_ratios", i) : usual[i];
        if (!(ratio > 0 && ratio <= 1))
            return cdo_fail_at(err, cdo_msg_place(options, "scale_ratios"),
                               "scale_ratios holds %g; each is a share of the image's shorter "
                               "side, above 0 and at most 1",
                               ratio);
        transform->ratios[i] = ratio;
    }
    transform->max_distort = cdo_msg_int(options, "max_distort");
    if (transform->max_distort < 0)
        return cdo_fail_at(err, cdo_msg_place(options, "max_distort"),
                           "max_distort is %" PRId64 "; give 0 for square windows, or more",
                           transform->max_distort);
    return CDO_OK;
}

static int64_t length_at(const cdo_transform *t, const cdo_view *view, int ratio)
{
    int64_t side = cdo_min(view->height, view->width);
    int64_t length = cdo_clamp((int64_t)((float)side * t->ratios[ratio]), 1, side);
    return llabs(length - t->crop_height) <= 2 ? t->crop_height : length;
}

static void choose_size(const cdo_transform *t, const cdo_view *view, cdo_random stream,
                        cdo_rectangle *window)
{
    int pairs[CDO_MAX_SCALE_RATIOS * CDO_MAX_SCALE_RATIOS] = {0}, count = 1, n = t->ratio_count;
    for (int pair = 1; pair < n * n; pair++)
        if (abs(pair / n - pair % n) <= t->max_distort)
            pairs[count++] = pair;
    int pair = pairs[cdo_random_below(stream, SIZE_DRAW, count)];
    window->height = length_at(t, view, pair / n);
    window->width = length_at(t, view, pair % n);
}

cdo_rectangle cdo_transform_random_window(const cdo_transform *transform, const cdo_view *view,
                                          cdo_random stream)
{
    /* In quarters of the margins: the corners, the centre, the sides, and halfway to the corners */
    static const int8_t places[][2] = {{0, 0}, {0, 4}, {4, 0}, {4, 4}, {2, 2}, {0, 2}, {4, 2},
                                       {2, 0}, {2, 4}, {1, 1}, {1, 3}, {3, 1}, {3, 3}};
    cdo_rectangle window = {.height = transform->crop_height, .width = transform->crop_width};
    if (transform->ratio_count)
        choose_size(transform, view, stream, &window);
    int64_t down = view->height - window.height, across = view->width - window.width;
    if (transform->fixed_places) {
        const int8_t *place = places[cdo_random_below(stream, PLACE_DRAW, transform->fixed_places)];
        window.top = down / 4 * place[0];
        window.left = across / 4 * place[1];
    } else {
        window.top = cdo_random_below(stream, 0, down + 1);
        window.left = cdo_random_below(stream, 1, across + 1);
    }
    return window;
}

cdo_status cdo_transform_rescale(const cdo_transform *transform, cdo_view *view, cdo_cut *cut,
                                 cdo_rescaler *rescaler, cdo_error *err)
{
    if (!transform->ratio_count)
        return CDO_OK;
    int64_t height = transform->crop_height, width = transform->crop_width;
    int64_t together = view->interleaved ? view->channels : 1, bytes = height * width * together;
    CDO_TRY(cdo_buffer_resize(&rescaler->result, height * width * view->channels, err));
    for (int64_t plane = 0; plane * together < view->channels; plane++) {
        cdo_image source = {view->height, view->width, together,
                            .pixels.data =
                                (uint8_t *)view->data + plane * view->height * view->width};
        CDO_TRY(cdo_image_resize_from(&rescaler->plane, height, width, &source, cut->window, err));
        memcpy(rescaler->result.data + plane * bytes, rescaler->plane.pixels.data, (size_t)bytes);
    }
    view->data = rescaler->result.data;
    view->height = height;
    view->width = width;
    cut->window = (cdo_rectangle){.height = height, .width = width};
    return CDO_OK;
}
