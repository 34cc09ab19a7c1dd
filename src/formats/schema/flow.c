/* The options of optical-flow layers, most of which come from FlowNet. */
#include "formats/schema/rows.h"

/* clang-format off */
static MESSAGE(random_generator, "RandomGeneratorParameter",
    STRING(rand_type, 1, HIDDEN, .text = "uniform"),
    BOOL(exp, 2, HIDDEN),
    FLOAT(mean, 4, HIDDEN),
    FLOAT(spread, 5, HIDDEN),
    FLOAT(prob, 6, HIDDEN, .value = 1),
    BOOL(apply_schedule, 7, HIDDEN, .value = true),
    BOOL(discretize, 8, HIDDEN),
    FLOAT(multiplier, 9, HIDDEN, .value = 1));

MESSAGE(augmentation, "AugmentationParameter",
    PATH(write_augmented, 2, HIDDEN),
    FLOAT(max_multiplier, 3, HIDDEN, .value = 255),
    BOOL(augment_during_test, 4, HIDDEN),
    UINT32(recompute_mean, 5, HIDDEN),
    PATH(write_mean, 6, HIDDEN),
    BOOL(mean_per_pixel, 7, HIDDEN, .value = true),
    STRING(mode, 8, HIDDEN, .text = "add"),
    BLOCK(mirror, 10, random_generator, HIDDEN),
    BLOCK(translate, 11, random_generator, HIDDEN),
    BLOCK(rotate, 12, random_generator, HIDDEN),
    BLOCK(zoom, 13, random_generator, HIDDEN),
    BLOCK(squeeze, 14, random_generator, HIDDEN),
    BLOCK(translate_x, 15, random_generator, HIDDEN),
    BLOCK(translate_y, 16, random_generator, HIDDEN),
    FLOAT(mean, 18, HIDDEN, REPEATED),
    BLOCK(lmult_pow, 20, random_generator, HIDDEN),
    BLOCK(lmult_mult, 21, random_generator, HIDDEN),
    BLOCK(lmult_add, 22, random_generator, HIDDEN),
    BLOCK(sat_pow, 23, random_generator, HIDDEN),
    BLOCK(sat_mult, 24, random_generator, HIDDEN),
    BLOCK(sat_add, 25, random_generator, HIDDEN),
    BLOCK(col_pow, 26, random_generator, HIDDEN),
    BLOCK(col_mult, 27, random_generator, HIDDEN),
    BLOCK(col_add, 28, random_generator, HIDDEN),
    BLOCK(ladd_pow, 29, random_generator, HIDDEN),
    BLOCK(ladd_mult, 30, random_generator, HIDDEN),
    BLOCK(ladd_add, 31, random_generator, HIDDEN),
    BLOCK(col_rotate, 32, random_generator, HIDDEN),
    UINT32(crop_width, 33, HIDDEN),
    UINT32(crop_height, 34, HIDDEN),
    BLOCK(gamma, 35, random_generator, HIDDEN),
    BLOCK(brightness, 36, random_generator, HIDDEN),
    BLOCK(contrast, 37, random_generator, HIDDEN),
    BLOCK(color, 38, random_generator, HIDDEN),
    UINT32(bottomwidth, 80, HIDDEN),
    UINT32(bottomheight, 81, HIDDEN),
    UINT32(num, 82, HIDDEN),
    FLOAT(chromatic_eigvec, 83, HIDDEN, REPEATED),
    BLOCK(fog_amount, 100, random_generator, HIDDEN),
    BLOCK(fog_size, 101, random_generator, HIDDEN),
    BLOCK(motion_blur_angle, 102, random_generator, HIDDEN),
    BLOCK(motion_blur_size, 103, random_generator, HIDDEN),
    BLOCK(shadow_angle, 104, random_generator, HIDDEN),
    BLOCK(shadow_distance, 105, random_generator, HIDDEN),
    BLOCK(shadow_strength, 106, random_generator, HIDDEN),
    BLOCK(noise, 107, random_generator, HIDDEN));

MESSAGE(downsample, "DownsampleParameter",
    UINT32(top_height, 1, HIDDEN),
    UINT32(top_width, 2, HIDDEN));

MESSAGE(coeff_schedule, "CoeffScheduleParameter",
    FLOAT(half_life, 1, HIDDEN, .value = 1),
    FLOAT(initial_coeff, 2, HIDDEN, .value = 1),
    FLOAT(final_coeff, 3, HIDDEN, .value = 1));

static ENUMERATION(correlation_type, {"MULTIPLY", 0}, {"SUBTRACT", 1});

MESSAGE(correlation, "CorrelationParameter",
    UINT32(pad, 2, HIDDEN),
    UINT32(kernel_size, 3, HIDDEN),
    UINT32(max_displacement, 4, HIDDEN),
    UINT32(stride_1, 5, HIDDEN, .value = 1),
    UINT32(stride_2, 6, HIDDEN, .value = 1),
    BOOL(do_abs, 7, HIDDEN),
    INT32(single_direction, 8, HIDDEN),
    ENUM(correlation_type, 15, correlation_type, HIDDEN));

static ENUMERATION(mean_operation, {"ADD", 1}, {"SUBTRACT", 4});

MESSAGE(mean, "MeanParameter",
    ENUM(operation, 1, mean_operation, HIDDEN, REQUIRED),
    PATH(file, 2, HIDDEN),
    FLOAT(value, 3, HIDDEN, REPEATED),
    FLOAT(mean_scale, 4, HIDDEN, .value = 1),
    FLOAT(input_scale, 5, HIDDEN, .value = 1),
    FLOAT(output_scale, 6, HIDDEN, .value = 1));

static ENUMERATION(resample_type, {"NEAREST", 1}, {"LINEAR", 2}, {"CUBIC", 3}, {"AREA", 4});

MESSAGE(resample, "ResampleParameter",
    UINT32(width, 1, HIDDEN),
    UINT32(height, 2, HIDDEN),
    ENUM(type, 3, resample_type, HIDDEN, .text = "LINEAR"),
    BOOL(antialias, 4, HIDDEN, .value = true));

MESSAGE(spatial_transformer, "SpatialTransformerParameter",
    STRING(transform_type, 1, HIDDEN, .text = "affine"),
    STRING(sampler_type, 2, HIDDEN, .text = "bilinear"),
    INT32(output_H, 3, HIDDEN),
    INT32(output_W, 4, HIDDEN),
    BOOL(to_compute_dU, 5, HIDDEN),
    DOUBLE(theta_1_1, 6, HIDDEN),
    DOUBLE(theta_1_2, 7, HIDDEN),
    DOUBLE(theta_1_3, 8, HIDDEN),
    DOUBLE(theta_2_1, 9, HIDDEN),
    DOUBLE(theta_2_2, 10, HIDDEN),
    DOUBLE(theta_2_3, 11, HIDDEN));

MESSAGE(power_file, "PowerFileParameter",
    PATH(shift_file, 1, HIDDEN));

const cdo_message_type cdo_schema_flow_transformer = {.name = "FlowTransformerParameter"};

MESSAGE(random_affine, "RandomAffineParameter",
    UINT32(batch_size, 1, HIDDEN, .value = 1),
    FLOAT(max_translation_x, 2, HIDDEN),
    FLOAT(max_translation_y, 3, HIDDEN),
    FLOAT(max_rotation, 4, HIDDEN),
    FLOAT(min_scale, 5, HIDDEN, .value = 1),
    FLOAT(max_scale, 6, HIDDEN, .value = 1),
    BOOL(horizontal_flipping, 7, HIDDEN));

MESSAGE(photometric_augmentation, "PhotometricAugmentationParameter",
    FLOAT(contrast_min, 1, HIDDEN),
    FLOAT(contrast_max, 2, HIDDEN),
    FLOAT(brightness_sigma, 3, HIDDEN),
    FLOAT(colour_min, 4, HIDDEN, .value = 1),
    FLOAT(colour_max, 5, HIDDEN, .value = 1),
    FLOAT(gamma_min, 6, HIDDEN, .value = 1),
    FLOAT(gamma_max, 7, HIDDEN, .value = 1),
    FLOAT(noise_sigma, 8, HIDDEN),
    FLOAT(mean_subtraction, 9, HIDDEN, REPEATED));
