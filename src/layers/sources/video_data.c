/* VideoData and MultiFrameData: stacks of frames from listed folders, with a label each. */
#include "data/clips.h"
#include "layers/sources/source.h"

enum { MAX_FRAMES = 4096 }; /* in a segment, and segments in a stack */

static cdo_status begin_clips(cdo_layer *layer, const char *field, cdo_feed_options *feed,
                              cdo_clip_options *clips, cdo_error *err)
{
    static const char *const moved[] = {"scale", "mean_file", "crop_size", "mirror", NULL};
    cdo_source *s = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, field);
    CDO_TRY(cdo_source_begin_with_crops(layer, field, feed, err));
    cdo_source_note_ignored(layer, options, moved, "move it to transform_param");
    cdo_source_note_ignored(layer, options, (const char *[]){"rand_skip", NULL}, "use shuffle");
    s->transform.mean_repeats = s->four_axis_labels = true;
    feed->shuffle = cdo_msg_bool(options, "shuffle");
    feed->size_remedy = "set new_height and new_width, or crop";
    *clips = (cdo_clip_options){.path = feed->source,
                                .base = {.overrides = layer->context->overrides},
                                .pattern = "image_%04d.jpg",
                                .channels = 3,
                                .at_random = layer->phase == CDO_TRAIN,
                                .log = layer->context->log};
    CDO_TRY(cdo_option_int(layer, options, "new_length", 1, MAX_FRAMES, &clips->length, err));
    CDO_TRY(cdo_option_int(layer, options, "num_segments", 1, MAX_FRAMES, &clips->segments, err));
    return cdo_source_read_pair(layer, options, "new_height", "new_width", &clips->height,
                                &clips->width, err);
}

static cdo_status video_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_source *s = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "video_data_param");
    cdo_feed_options feed;
    cdo_clip_options clips;
    CDO_TRY(begin_clips(layer, "video_data_param", &feed, &clips, err));
    clips.flow = cdo_msg_enum_is(options, "modality", "FLOW");
    if (clips.flow || cdo_msg_bool(options, "grayscale"))
        clips.channels = 1;
    if (clips.flow)
        clips.pattern = "flow_%c_%04d.jpg";
    if (*cdo_msg_string(options, "name_pattern"))
        clips.pattern = cdo_msg_string(options, "name_pattern");
    if (cdo_clip_check_pattern(&clips, err) != CDO_OK)
        return cdo_layer_blame(layer, cdo_msg_place(options, "name_pattern"), err);
    return cdo_source_start(layer, "video_data_param", &feed,
                            cdo_dataset_open_clips(&clips, &s->dataset, err), err);
}

static cdo_status multi_frame_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_source *s = layer->state;
    cdo_feed_options feed;
    cdo_clip_options clips;
    CDO_TRY(begin_clips(layer, "multi_frame_data_param", &feed, &clips, err));
    clips.short_offset = 1;
    s->transform.is_flow = false;
    /* Given a mean for every channel, the fork still uses the first frame's for all. */
    if (s->transform.mean_count == clips.segments * clips.length * clips.channels)
        s->transform.mean_count = clips.channels;
    return cdo_source_start(layer, "multi_frame_data_param", &feed,
                            cdo_dataset_open_clips(&clips, &s->dataset, err), err);
}

const cdo_layer_type cdo_layer_video_data = {
    .name = "VideoData",
    .summary = "Stacks of colour frames or optical flow, and their labels, from a list of folders.",
    .options = "video_data_param transform_param",
    .tops = {2, 2},
    .setup = video_setup,
    CDO_SOURCE_HOOKS,
};

const cdo_layer_type cdo_layer_multi_frame_data = {
    .name = "MultiFrameData",
    .summary = "Stacks of colour frames, and their labels, from a list of folders.",
    .options = "multi_frame_data_param transform_param",
    .tops = {2, 2},
    .setup = multi_frame_setup,
    CDO_SOURCE_HOOKS,
};
