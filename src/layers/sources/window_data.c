/* WindowData: R-CNN's batches of warped windows, background first and then objects. */
#include "layers/sources/source.h"

#include <string.h>

enum { MAX_SIDE = 1 << 14 };

static cdo_status read_geometry(const cdo_layer *layer, cdo_msg options,
                                cdo_window_options *windows, cdo_error *err)
{
    int64_t side;
    CDO_TRY(cdo_option_int(layer, cdo_msg_child(layer->proto, "transform_param"), "crop_size", 1,
                           MAX_SIDE, &side, err));
    CDO_TRY(cdo_option_int(layer, options, "context_pad", 0, (side - 1) / 2, &windows->context_pad,
                           err));
    const char *mode = cdo_msg_string(options, "crop_mode");
    windows->square = strcmp(mode, "square") == 0;
    if (!windows->square && strcmp(mode, "warp") != 0)
        cdo_note(layer->context->log,
                 "layer \"%s\": crop_mode \"%s\" is not \"square\", so it warps", layer->name,
                 mode);
    return CDO_OK;
}

static cdo_status window_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    static const cdo_transform none = {.scale = 1};
    static const char *const moved[] = {"mean_file", "crop_size", "mirror", NULL};
    cdo_source *s = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "window_data_param");
    cdo_feed_options feed;
    CDO_TRY(cdo_source_begin(layer, "window_data_param", &feed, err));
    cdo_source_note_ignored(layer, options, moved, "move it to transform_param");
    cdo_source_note_ignored(layer, cdo_msg_child(layer->proto, "transform_param"),
                            (const char *[]){"scale", NULL}, "move it to window_data_param");
    cdo_window_options windows = {
        .path = feed.source,
        .base = {cdo_msg_string(options, "root_folder"), layer->context->overrides},
        .batch = feed.batch,
        .transform = &s->transform};
    float fraction;
    CDO_TRY(cdo_option_float(layer, options, "scale", &s->transform.scale, err));
    CDO_TRY(cdo_option_float(layer, options, "fg_threshold", &windows.foreground_overlap, err));
    CDO_TRY(cdo_option_float(layer, options, "bg_threshold", &windows.background_overlap, err));
    CDO_TRY(cdo_option_float_in(layer, options, "fg_fraction", 0, 1, &fraction, err));
    CDO_TRY(read_geometry(layer, options, &windows, err));
    windows.foreground = (int64_t)((float)feed.batch * fraction);
    feed.transform = &none;
    return cdo_source_start(layer, "window_data_param", &feed,
                            cdo_dataset_open_windows(&windows, &s->dataset, err), err);
}

const cdo_layer_type cdo_layer_window_data = {
    .name = "WindowData",
    .summary = "Random object and background windows of images, warped to a square (R-CNN).",
    .options = "window_data_param transform_param",
    .tops = {2, 2},
    .setup = window_setup,
    CDO_SOURCE_HOOKS,
};
