/* Data: Datums from an LMDB or LevelDB, in key order. */
#include "layers/sources/source.h"

#include <strings.h>

static cdo_status read_channels(const cdo_layer *layer, cdo_msg options, int *channels,
                                cdo_error *err)
{
    cdo_msg transform = cdo_msg_child(layer->proto, "transform_param");
    bool colour = cdo_msg_bool(transform, "force_color"),
         grey = cdo_msg_bool(transform, "force_gray");
    if (colour && grey)
        return cdo_layer_fail_at(layer, cdo_msg_place(transform, "force_gray"), err,
                                 "both force_color and force_gray are set; keep one");
    colour |= cdo_msg_bool(options, "force_encoded_color");
    *channels = grey ? 1 : colour ? 3 : CDO_STORED_CHANNELS;
    return CDO_OK;
}

static void note_backend(const cdo_layer *layer, cdo_msg options, const char *path)
{
    cdo_database_kind kind = cdo_database_kind_of(path);
    const char *found = cdo_database_kind_name(kind), *written = cdo_msg_enum(options, "backend");
    if (kind != CDO_NO_DATABASE && strcasecmp(found, written) != 0)
        cdo_note(layer->context->log,
                 "layer \"%s\": backend %s %s, but \"%s\" holds %s; reading that", layer->name,
                 cdo_msg_has(options, "backend") ? "is" : "defaults to", written, path, found);
}

static cdo_status data_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    static const char *const moved[] = {"scale", "mean_file", "crop_size", "mirror", NULL};
    static const char *const selections[] = {
        "preselection_file", "range_start",   "range_end", "rand_permute",
        "slice_point",       "limit_samples", NULL};
    cdo_source *s = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "data_param");
    cdo_feed_options feed;
    int channels = 0;
    CDO_TRY(cdo_source_begin_with_crops(layer, "data_param", &feed, err));
    CDO_TRY(cdo_source_refuse_unsupported(layer, options, selections, err));
    CDO_TRY(read_channels(layer, options, &channels, err));
    cdo_source_note_ignored(layer, options, moved, "move it to transform_param");
    note_backend(layer, options, feed.source);
    feed.shuffle = cdo_msg_bool(options, "shuffle");
    /* Only the forks that left before BVLC dropped it still skip. */
    if (layer->proto.dialect & (CDO_SEGNET | CDO_ACTION))
        feed.rand_skip = cdo_msg_int(options, "rand_skip");
    feed.size_remedy =
        "set crop_size, or make the database with --resize_height and --resize_width";
    return cdo_source_start(layer, "data_param", &feed,
                            cdo_dataset_open_records(feed.source, channels, &s->dataset, err), err);
}

const cdo_layer_type cdo_layer_data = {
    .name = "Data",
    .summary = "Images or arrays, and their labels, from an LMDB or LevelDB.",
    .options = "data_param transform_param",
    .tops = {1, 2},
    .setup = data_setup,
    CDO_SOURCE_HOOKS,
};
