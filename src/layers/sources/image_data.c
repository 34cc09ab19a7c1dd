/* ImageData, and SegNet's DenseImageData: listed image files, with a label or a mask each. */
#include "layers/sources/source.h"

static cdo_status start_list(cdo_layer *layer, const char *field, bool masks,
                             cdo_feed_options *feed, cdo_error *err)
{
    cdo_source *s = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, field);
    cdo_image_list_options list = {
        .path = feed->source,
        .base = {cdo_msg_string(options, "root_folder"), layer->context->overrides},
        .masks = masks,
        .channels = cdo_msg_bool(options, "is_color") ? 3 : 1};
    CDO_TRY(cdo_source_read_pair(layer, options, "new_height", "new_width", &list.height,
                                 &list.width, err));
    feed->shuffle = cdo_msg_bool(options, "shuffle");
    feed->rand_skip = cdo_msg_int(options, "rand_skip");
    feed->size_remedy = "set new_height and new_width, or crop";
    return cdo_source_start(layer, field, feed, cdo_dataset_open_list(&list, &s->dataset, err),
                            err);
}

static cdo_status image_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    static const char *const moved[] = {"scale", "mean_file", "crop_size", "mirror", NULL};
    cdo_msg options = cdo_msg_child(layer->proto, "image_data_param");
    cdo_feed_options feed;
    CDO_TRY(cdo_source_begin(layer, "image_data_param", &feed, err));
    CDO_TRY(
        cdo_source_refuse_unsupported(layer, options, (const char *[]){"short_side", NULL}, err));
    cdo_source_note_ignored(layer, options, moved, "move it to transform_param");
    return start_list(layer, "image_data_param", false, &feed, err);
}

/* The fork crops and mirrors first, at random even in TEST, and then subtracts the mean. */
static cdo_status dense_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    cdo_transform *t = &((cdo_source *)layer->state)->transform;
    cdo_msg options = cdo_msg_child(layer->proto, "dense_image_data_param");
    cdo_feed_options feed;
    CDO_TRY(cdo_source_begin(layer, "dense_image_data_param", &feed, err));
    if (t->mirror || t->crop_height)
        return cdo_layer_fail_at(layer, cdo_msg_place(layer->proto, "transform_param"), err,
                                 "transform_param's %s would not apply to the masks; set %s in "
                                 "dense_image_data_param",
                                 t->mirror ? "mirror" : "crop_size",
                                 t->mirror ? "mirror" : "crop_height and crop_width");
    cdo_source_note_ignored(layer, options, (const char *[]){"mean_file", NULL},
                            "move it to transform_param");
    CDO_TRY(cdo_source_read_pair(layer, options, "crop_height", "crop_width", &t->crop_height,
                                 &t->crop_width, err));
    t->mirror = cdo_msg_bool(options, "mirror");
    t->random_crop = t->mean_after_crop = true;
    return start_list(layer, "dense_image_data_param", true, &feed, err);
}

const cdo_layer_type cdo_layer_image_data = {
    .name = "ImageData",
    .summary = "Image files and their labels, from a list.",
    .options = "image_data_param transform_param",
    .tops = {2, 2},
    .setup = image_setup,
    CDO_SOURCE_HOOKS,
};

const cdo_layer_type cdo_layer_dense_image_data = {
    .name = "DenseImageData",
    .summary = "Image files and their masks of class numbers, from a list (SegNet).",
    .options = "dense_image_data_param transform_param",
    .tops = {2, 2},
    .setup = dense_setup,
    CDO_SOURCE_HOOKS,
};
