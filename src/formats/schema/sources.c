/* The options of layers that read or write data. */
#include "formats/schema/rows.h"

/* clang-format off */
MESSAGE(hdf5_output, "HDF5OutputParameter",
    PATH(file_name, 1, ALL));

static ENUMERATION(database, {"LEVELDB", 0}, {"LMDB", 1});

static ENUMERATION(permute_order, {"FIRST_PERMUTE_THEN_RANGE", 0}, {"FIRST_RANGE_THEN_PERMUTE", 1});

static ENUMERATION(channel_encoding, {"UINT8", 1}, {"UINT16FLOW", 2}, {"BOOL1", 3});

MESSAGE(data, "DataParameter",
    PATH(source, 1, ALL),
    FLOAT(scale, 2, ALL, .value = 1),
    PATH(mean_file, 3, ALL),
    UINT32(batch_size, 4, ALL & ~HIDDEN),
    UINT32(batch_size, 4, HIDDEN, .value = 1),
    UINT32(crop_size, 5, ALL),
    BOOL(mirror, 6, ALL),
    UINT32(rand_skip, 7, ALL),
    ENUM(backend, 8, database, ALL),
    BOOL(force_encoded_color, 9, ALL),
    UINT32(prefetch, 10, BVLC | NVCAFFE | HIDDEN | SSD, .value = 4),
    UINT32(prefetch, 10, NVCAFFE17),
    BOOL(shuffle, 10, ACTION),
    BOOL(shuffle, 14, NVCAFFE17),
    UINT32(threads, 11, NVCAFFE | NVCAFFE17),
    UINT32(parser_threads, 12, NVCAFFE17),
    BOOL(cache, 13, NVCAFFE17),
    BOOL(precache, 16, NVCAFFE17),
    PATH(preselection_file, 3001, HIDDEN),
    INT32(preselection_label, 3002, HIDDEN),
    INT32(range_start, 3003, HIDDEN),
    INT32(range_end, 3004, HIDDEN, .value = -1),
    BOOL(rand_permute, 3005, HIDDEN),
    ENUM(rand_permute_order, 3006, permute_order, HIDDEN),
    UINT32(rand_permute_seed, 3007, HIDDEN),
    UINT32(slice_point, 3008, HIDDEN, REPEATED),
    ENUM(encoding, 3009, channel_encoding, HIDDEN, REPEATED),
    BOOL(verbose, 3010, HIDDEN),
    FLOAT(subtract, 3011, HIDDEN, REPEATED),
    UINT32(permute_every_iter, 3012, HIDDEN),
    UINT32(block_size, 3013, HIDDEN),
    UINT32(disk_reader_threads, 4001, HIDDEN, .value = 1),
    BOOL(huge_video_dataset, 7000, HIDDEN),
    INT32(limit_samples, 7001, HIDDEN, .value = -1));

MESSAGE(hdf5_data, "HDF5DataParameter",
    PATH(source, 1, ALL),
    UINT32(batch_size, 2, ALL),
    BOOL(shuffle, 3, ALL));

MESSAGE(image_data, "ImageDataParameter",
    PATH(source, 1, ALL),
    FLOAT(scale, 2, ALL, .value = 1),
    PATH(mean_file, 3, ALL),
    UINT32(batch_size, 4, LATE, .value = 1),
    UINT32(batch_size, 4, EARLY),
    UINT32(crop_size, 5, ALL),
    BOOL(mirror, 6, ALL),
    UINT32(rand_skip, 7, ALL),
    BOOL(shuffle, 8, ALL),
    UINT32(new_height, 9, ALL),
    UINT32(new_width, 10, ALL),
    BOOL(is_color, 11, ALL, .value = true),
    PATH(root_folder, 12, ALL),
    UINT32(short_side, 13, NVCAFFE17),
    UINT32(threads, 14, NVCAFFE17, .value = 4),
    BOOL(cache, 15, NVCAFFE17),
    BOOL(precache, 16, NVCAFFE17),
    FLOAT(dataset_share_per_node, 17, NVCAFFE17, .value = 1));

MESSAGE(window_data, "WindowDataParameter",
    PATH(source, 1, ALL),
    FLOAT(scale, 2, ALL, .value = 1),
    PATH(mean_file, 3, ALL),
    UINT32(batch_size, 4, ALL),
    UINT32(crop_size, 5, ALL),
    BOOL(mirror, 6, ALL),
    FLOAT(fg_threshold, 7, ALL, .value = 0.5),
    FLOAT(bg_threshold, 8, ALL, .value = 0.5),
    FLOAT(fg_fraction, 9, ALL, .value = 0.25),
    UINT32(context_pad, 10, ALL),
    STRING(crop_mode, 11, ALL, .text = "warp"),
    BOOL(cache_images, 12, ALL),
    PATH(root_folder, 13, ALL));

MESSAGE(memory_data, "MemoryDataParameter",
    UINT32(batch_size, 1, ALL),
    UINT32(channels, 2, ALL),
    UINT32(height, 3, ALL),
    UINT32(width, 4, ALL));

MESSAGE(dummy_data, "DummyDataParameter",
    BLOCK(data_filler, 1, filler, ALL, REPEATED),
    UINT32(num, 2, ALL, REPEATED),
    UINT32(channels, 3, ALL, REPEATED),
    UINT32(height, 4, ALL, REPEATED),
    UINT32(width, 5, ALL, REPEATED),
    BLOCK(shape, 6, blob_shape, ALL, REPEATED));

static ENUMERATION(interpolation_algo, {"INTER_NEAREST", 0}, {"INTER_LINEAR", 1},
    {"INTER_CUBIC", 2}, {"INTER_AREA", 3});

static ENUMERATION(packing, {"NCHW", 0}, {"NHWC", 1});

MESSAGE(transformation, "TransformationParameter",
    FLOAT(scale, 1, ALL, .value = 1),
    BOOL(mirror, 2, ALL),
    UINT32(crop_size, 3, ALL),
    PATH(mean_file, 4, ALL),
    FLOAT(mean_value, 5, ALL, REPEATED),
    BOOL(force_color, 6, ALL),
    BOOL(force_gray, 7, ALL),
    UINT32(crop_size_h, 8, HIDDEN),
    BLOCK(resize_param, 208, resize, NVCAFFE17),
    BLOCK(resize_param, 8, resize, SSD),
    BOOL(use_gpu_transform, 8, NVCAFFE | NVCAFFE17),
    UINT32(crop_size_w, 9, HIDDEN),
    BLOCK(noise_param, 209, noise, NVCAFFE17),
    BLOCK(noise_param, 9, noise, SSD),
    INT64(random_seed, 9, NVCAFFE17, .value = -1),
    BLOCK(emit_constraint, 210, emit_constraint, NVCAFFE17),
    BLOCK(emit_constraint, 10, emit_constraint, SSD),
    BOOL(fix_crop, 10, ACTION | HIDDEN),
    UINT32(img_rand_resize_lower, 10, NVCAFFE17),
    UINT32(crop_h, 211, NVCAFFE17),
    UINT32(crop_h, 11, SSD),
    UINT32(img_rand_resize_upper, 11, NVCAFFE17),
    BOOL(multi_scale, 11, ACTION | HIDDEN),
    UINT32(crop_w, 212, NVCAFFE17),
    UINT32(crop_w, 12, SSD),
    FLOAT(rand_resize_ratio_lower, 12, NVCAFFE17),
    FLOAT(scale_ratios, 12, ACTION | HIDDEN, REPEATED),
    BLOCK(distort_param, 213, distortion, NVCAFFE17),
    BLOCK(distort_param, 13, distortion, SSD),
    INT32(max_distort, 13, ACTION | HIDDEN, .value = 1),
    FLOAT(rand_resize_ratio_upper, 13, NVCAFFE17),
    BLOCK(expand_param, 214, expansion, NVCAFFE17),
    BLOCK(expand_param, 14, expansion, SSD),
    BOOL(is_flow, 14, ACTION | HIDDEN),
    FLOAT(vertical_stretch_lower, 14, NVCAFFE17, .value = 1),
    BOOL(more_fix_crop, 15, ACTION | HIDDEN),
    FLOAT(vertical_stretch_upper, 15, NVCAFFE17, .value = 1),
    FLOAT(horizontal_stretch_lower, 16, NVCAFFE17, .value = 1),
    INT32(stride, 16, ACTION, .value = 1),
    FLOAT(horizontal_stretch_upper, 17, NVCAFFE17, .value = 1),
    INT32(upper_size, 17, ACTION),
    ENUM(interpolation_algo_down, 18, interpolation_algo, NVCAFFE17),
    INT32(upper_height, 18, ACTION),
    ENUM(interpolation_algo_up, 19, interpolation_algo, NVCAFFE17, .text = "INTER_CUBIC"),
    INT32(upper_width, 19, ACTION),
    BOOL(allow_upscale, 20, NVCAFFE17),
    BOOL(original_image, 20, ACTION),
    ENUM(forward_packing, 21, packing, NVCAFFE17),
    BOOL(display, 22, NVCAFFE17),
    INT32(num_labels, 23, NVCAFFE17));

MESSAGE(dense_image_data, "DenseImageDataParameter",
    PATH(source, 1, SEGNET),
    UINT32(batch_size, 2, SEGNET),
    UINT32(rand_skip, 3, SEGNET),
    BOOL(shuffle, 4, SEGNET),
    UINT32(new_height, 5, SEGNET),
    UINT32(new_width, 6, SEGNET),
    BOOL(is_color, 7, SEGNET, .value = true),
    PATH(mean_file, 8, SEGNET),
    PATH(root_folder, 9, SEGNET),
    BOOL(mirror, 10, SEGNET),
    UINT32(crop_width, 11, SEGNET),
    UINT32(crop_height, 12, SEGNET));

static ENUMERATION(video_type, {"WEBCAM", 0}, {"VIDEO", 1});

static ENUMERATION(modality, {"RGB", 0}, {"FLOW", 1});

MESSAGE(video_data, "VideoDataParameter",
    PATH(source, 1, ACTION | HIDDEN),
    ENUM(video_type, 1, video_type, NVCAFFE17 | SSD),
    INT32(device_id, 2, NVCAFFE17 | SSD),
    FLOAT(scale, 2, ACTION | HIDDEN, .value = 1),
    PATH(mean_file, 3, ACTION | HIDDEN),
    PATH(video_file, 3, NVCAFFE17 | SSD),
    UINT32(batch_size, 4, ACTION | HIDDEN),
    UINT32(skip_frames, 4, NVCAFFE17 | SSD),
    UINT32(crop_size, 5, ACTION | HIDDEN),
    BOOL(mirror, 6, ACTION | HIDDEN),
    UINT32(rand_skip, 7, ACTION | HIDDEN),
    BOOL(shuffle, 8, ACTION | HIDDEN),
    UINT32(new_height, 9, ACTION | HIDDEN),
    UINT32(new_width, 10, ACTION | HIDDEN),
    UINT32(new_length, 11, ACTION | HIDDEN, .value = 1),
    UINT32(num_segments, 12, ACTION | HIDDEN, .value = 1),
    ENUM(modality, 13, modality, ACTION | HIDDEN, .text = "FLOW"),
    STRING(name_pattern, 14, ACTION | HIDDEN),
    BOOL(encoded, 15, ACTION | HIDDEN),
    BOOL(grayscale, 16, ACTION));

MESSAGE(seg_data, "SegDataParameter",
    PATH(source, 1, ACTION),
    PATH(root_dir, 2, ACTION),
    BOOL(shuffle, 3, ACTION),
    BOOL(balance, 4, ACTION));

MESSAGE(input, "InputParameter",
    BLOCK(shape, 1, blob_shape, LATE, REPEATED));

MESSAGE(writer, "WriterParameter",
    PATH(file, 1, HIDDEN),
    PATH(folder, 2, HIDDEN),
    STRING(prefix, 3, HIDDEN),
    STRING(suffix, 4, HIDDEN),
    BOOL(normalize, 5, HIDDEN),
    FLOAT(scale, 6, HIDDEN, .value = 1));

MESSAGE(reader, "ReaderParameter",
    PATH(file, 1, HIDDEN, REQUIRED),
    UINT32(num, 2, HIDDEN, .value = 1));

MESSAGE(rgb_flow_data, "RgbFlowDataParameter",
    PATH(source, 1, HIDDEN),
    FLOAT(scale, 2, HIDDEN, .value = 1),
    PATH(mean_file, 3, HIDDEN),
    UINT32(batch_size, 4, HIDDEN),
    UINT32(crop_size, 5, HIDDEN),
    BOOL(mirror, 6, HIDDEN),
    UINT32(rand_skip, 7, HIDDEN),
    BOOL(shuffle, 8, HIDDEN),
    UINT32(new_height, 9, HIDDEN),
    UINT32(new_width, 10, HIDDEN),
    UINT32(new_length, 11, HIDDEN, .value = 1),
    UINT32(num_segments, 12, HIDDEN, .value = 1));

MESSAGE(multi_frame_data, "MultiFrameDataParameter",
    PATH(source, 1, HIDDEN),
    FLOAT(scale, 2, HIDDEN, .value = 1),
    PATH(mean_file, 3, HIDDEN),
    UINT32(batch_size, 4, HIDDEN),
    UINT32(crop_size, 5, HIDDEN),
    BOOL(mirror, 6, HIDDEN),
    UINT32(rand_skip, 7, HIDDEN),
    BOOL(shuffle, 8, HIDDEN),
    UINT32(new_height, 9, HIDDEN),
    UINT32(new_width, 10, HIDDEN),
    UINT32(new_length, 11, HIDDEN, .value = 1),
    UINT32(num_segments, 12, HIDDEN, .value = 1));
