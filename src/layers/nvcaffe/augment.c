#include "layers/nvcaffe/augment.h"

#include <math.h>

/* Each step has its own draws: one for whether it is taken, then one for each amount. */
typedef enum step { HUE, DESATURATION, FLIP, SCALE, ROTATION, CROP } step;

cdo_status cdo_augmentation_read(const cdo_layer *layer, cdo_augmentation *options, cdo_error *err)
{
    cdo_msg block = cdo_msg_child(layer->proto, "detectnet_augmentation_param");
    const struct {
        const char *field;
        float *value, min, max;
    } fields[] = {
        {"hue_rotation_prob", &options->hue_prob, 0, INFINITY},
        {"desaturation_prob", &options->desaturation_prob, 0, INFINITY},
        {"flip_prob", &options->flip_prob, 0, INFINITY},
        {"scale_prob", &options->scale_prob, 0, INFINITY},
        {"rotation_prob", &options->rotation_prob, 0, INFINITY},
        {"crop_prob", &options->crop_prob, 0, INFINITY},
        {"hue_rotation", &options->max_hue_degrees, -360, 360},
        {"desaturation_max", &options->max_desaturation, 0, 1},
        {"scale_min", &options->min_scale, 0, 1000},
        {"scale_max", &options->max_scale, 0, 1000},
        {"max_rotate_degree", &options->max_degrees, -360, 360},
    };
    for (int i = 0; i < CDO_COUNT_OF(fields); i++)
        CDO_TRY(cdo_option_float_in(layer, block, fields[i].field, fields[i].min, fields[i].max,
                                    fields[i].value, err));
    options->shift[0] = cdo_msg_int(block, "shift_x");
    options->shift[1] = cdo_msg_int(block, "shift_y");
    static const char *const unsupported[] = {"resize_param", "noise_param", "emit_constraint",
                                              "distort_param", "expand_param"};
    for (int i = 0; i < CDO_COUNT_OF(unsupported); i++)
        if (cdo_msg_has(block, unsupported[i]))
            return cdo_layer_fail_at(layer, cdo_msg_place(block, unsupported[i]), err,
                                     "%s, from NVCaffe 0.17, is not supported; remove it",
                                     unsupported[i]);
    return CDO_OK;
}

static bool taken(cdo_random stream, step which, float probability)
{
    return cdo_random_uniform(cdo_random_fork(stream, which), 0) < probability;
}

static float amount(cdo_random stream, step which, int index)
{
    return cdo_random_uniform(cdo_random_fork(stream, which), 1 + index);
}

cdo_tint cdo_augmentation_tint(const cdo_augmentation *options, cdo_random stream)
{
    cdo_tint tint = {0};
    if (taken(stream, HUE, options->hue_prob))
        tint.hue_degrees = (2 * amount(stream, HUE, 0) - 1) * options->max_hue_degrees;
    if (taken(stream, DESATURATION, options->desaturation_prob))
        tint.desaturation = amount(stream, DESATURATION, 0) * options->max_desaturation;
    return tint;
}

cdo_warp cdo_augmentation_warp(const cdo_augmentation *options, cdo_random stream,
                               const int64_t from[2], const int64_t to[2])
{
    cdo_warp warp = cdo_warp_stretch(from, to);
    warp.flip = taken(stream, FLIP, options->flip_prob);
    double scale = 1, degrees = 0;
    if (taken(stream, SCALE, options->scale_prob))
        scale = options->min_scale +
                amount(stream, SCALE, 0) * (options->max_scale - options->min_scale);
    if (taken(stream, ROTATION, options->rotation_prob))
        degrees = (2 * amount(stream, ROTATION, 0) - 1) * options->max_degrees;
    for (int axis = 0; axis < 2; axis++)
        warp.scaled[axis] = fmax(round((double)from[axis] * scale), 1);
    cdo_warp_rotate(&warp, degrees);

    bool anywhere = taken(stream, CROP, options->crop_prob);
    for (int axis = 0; axis < 2; axis++) {
        double spare = warp.canvas[axis] - (double)to[axis], shift = (double)options->shift[axis];
        warp.offset[axis] = round(
            anywhere ? amount(stream, CROP, axis) * (spare + shift) - floor(shift / 2) : spare / 2);
    }
    return warp;
}

/* Unlike fminf and fmaxf, these are single instructions. */
static float lower(float a, float b)
{
    return a < b ? a : b;
}

static float higher(float a, float b)
{
    return a > b ? a : b;
}

/* How much of the chroma a channel lacks, for a hue in [0, 18) sixths of a turn that counts from
 * the hue at which the channel starts to fall. */
static float lack(float hue)
{
    hue -= hue >= 12 ? 12.0f : hue >= 6 ? 6.0f : 0.0f;
    return higher(0, lower(1, lower(hue, 4 - hue)));
}

void cdo_tint_apply(cdo_tint tint, float *pixels, int64_t count, int64_t pitch)
{
    if (tint.hue_degrees == 0 && tint.desaturation == 0)
        return;
    float *restrict blue = pixels, *restrict green = blue + pitch, *restrict red = green + pitch;
    float turn = tint.hue_degrees / 60 + (tint.hue_degrees < 0 ? 6.0f : 0.0f);
    for (int64_t i = 0; i < count; i++) {
        float b = blue[i], g = green[i], r = red[i];
        float value = higher(b, higher(g, r)), chroma = value - lower(b, lower(g, r));
        float sector = value == r ? 0.0f : value == g ? 2.0f : 4.0f;
        float lean = value == r ? g - b : value == g ? b - r : r - g;
        float hue = sector + lean / higher(chroma, 1e-20f) + turn;
        chroma *= 1 - tint.desaturation;
        blue[i] = value - chroma * lack(hue + 1);
        green[i] = value - chroma * lack(hue + 3);
        red[i] = value - chroma * lack(hue + 5);
    }
}
