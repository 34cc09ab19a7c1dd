/* Blobs, fillers and the rules that choose layers. */
#include "formats/schema/rows.h"

/* clang-format off */
ENUMERATION(engine, {"DEFAULT", 0}, {"CAFFE", 1}, {"CUDNN", 2}, {"DEPTHWISE", 3});

ENUMERATION(dim_check_mode, {"STRICT", 0}, {"PERMISSIVE", 1});

ENUMERATION(phase, {"TRAIN", 0}, {"TEST", 1});

ENUMERATION(pool_method, {"MAX", 0}, {"AVE", 1}, {"STOCHASTIC", 2});

ENUMERATION(number_type, {"DOUBLE", 0}, {"FLOAT", 1}, {"FLOAT16", 2}, {"INT", 3}, {"UINT", 4},
    {"BOOL", 5});

static ENUMERATION(variance_norm, {"FAN_IN", 0}, {"FAN_OUT", 1}, {"AVERAGE", 2});

MESSAGE(filler, "FillerParameter",
    STRING(type, 1, ALL, .text = "constant"),
    FLOAT(value, 2, ALL),
    FLOAT(min, 3, ALL),
    FLOAT(max, 4, ALL, .value = 1),
    FLOAT(mean, 5, ALL),
    FLOAT(std, 6, ALL, .value = 1),
    INT32(sparse, 7, ALL, .value = -1),
    ENUM(variance_norm, 8, variance_norm, ALL),
    FLOAT(diag_val, 9, HIDDEN, REPEATED),
    PATH(file, 10, HIDDEN),
    FLOAT(border_ratio, 11, HIDDEN));

MESSAGE(blob_shape, "BlobShape",
    INT64(dim, 1, ALL, PACKED));

MESSAGE(blob_proto, "BlobProto",
    INT32(num, 1, ALL),
    INT32(channels, 2, ALL),
    INT32(height, 3, ALL),
    INT32(width, 4, ALL),
    FLOAT(data, 5, ALL, PACKED),
    FLOAT(diff, 6, ALL, PACKED),
    BLOCK(shape, 7, blob_shape, ALL),
    DOUBLE(double_data, 8, LATE, PACKED),
    DOUBLE(double_diff, 9, LATE, PACKED),
    ENUM(raw_data_type, 10, number_type, NVCAFFE17),
    ENUM(raw_diff_type, 11, number_type, NVCAFFE17),
    BYTES(raw_data, 12, NVCAFFE17),
    BYTES(raw_diff, 13, NVCAFFE17));

MESSAGE(net_state_rule, "NetStateRule",
    ENUM(phase, 1, phase, ALL),
    INT32(min_level, 2, ALL),
    INT32(max_level, 3, ALL),
    STRING(stage, 4, ALL, REPEATED),
    STRING(not_stage, 5, ALL, REPEATED));

MESSAGE(net_state, "NetState",
    ENUM(phase, 1, phase, ALL, .text = "TEST"),
    INT32(level, 2, ALL),
    STRING(stage, 3, ALL, REPEATED));

MESSAGE(param_spec, "ParamSpec",
    STRING(name, 1, ALL),
    ENUM(share_mode, 2, dim_check_mode, ALL),
    FLOAT(lr_mult, 3, ALL, .value = 1),
    FLOAT(decay_mult, 4, ALL, .value = 1));
