/* Working out what someone meant by a field that is not in the schema. */
#include "formats/prototxt.h"

#include <string.h>

/* Well-known fields of forks that cortado does not follow, each between spaces. */
static const struct {
    const char *fields, *fork;
} foreign[] = {
    {" hole hole_h hole_w image_seg_data_param seg_accuracy_param dense_crf_param "
     "mat_write_param mat_read_param label_type ",
     "DeepLab's Caffe"},
    {" multi_stage_meanfield_param ", "CRF-as-RNN's Caffe"},
    {" box_annotator_ohem_param ", "R-FCN's Caffe"},
    {" roi_align_param ", "the Mask R-CNN ports of Caffe"},
    {" center_loss_param ", "caffe-face"},
    {" margin_inner_product_param ", "SphereFace's Caffe"},
    {" region_loss_param yolov3_param yolo_detection_output_param yolov3_detection_output_param "
     "reorg_param mish_param ",
     "the YOLO ports of Caffe"},
    {" cpm_transform_param imresize_param nms_param ", "OpenPose's training Caffe"},
    {" kernel_depth temporal_stride temporal_pad convolution3d_param pooling3d_param ",
     "C3D's Caffe"},
    {" label_divide_factor ", "ENet's Caffe"},
    {" flow ", "LRCN's Caffe"},
    {" lstm_param ", "the caffe-lstm fork"},
    {" ctc_loss_param ctc_decoder_param ", "the CTC forks of Caffe"},
    {" quantization_param ", "Ristretto, or Intel's Caffe"},
    {" filter_stride unpooling_param parse_evaluate_param ", "ParseNet's Caffe"},
    {" flow_warp_param channel_norm_param ", "FlowNet 2's Caffe"},
    {" deformable_convolution_param ", "the Deformable ConvNets ports of Caffe"},
    {" focal_loss_param ", "the focal-loss forks of Caffe"},
};

static const char *fork_of(const char *name)
{
    cdo_phrase key = {""};
    cdo_phrase_add(&key, " %s ", name);
    for (int i = 0; i < CDO_COUNT_OF(foreign); i++)
        if (strstr(foreign[i].fields, key.text))
            return foreign[i].fork;
    return NULL;
}

/* Lists the blocks of `type` that have the field, and counts them. */
static int list_homes(const cdo_message_type *type, const char *name, cdo_phrase *homes)
{
    enum { MOST_SHOWN = 4 };
    int count = 0;
    for (int i = 0; i < type->count; i++) {
        const cdo_field *field = &type->fields[i];
        if (!field->block || field != cdo_schema_find(type, field->name) ||
            !cdo_schema_find(field->block, name))
            continue;
        if (count < MOST_SHOWN)
            cdo_phrase_add(homes, "%s%s { }", count ? " or " : "", field->name);
        else if (count == MOST_SHOWN)
            cdo_phrase_add(homes, " or the like");
        count++;
    }
    return count;
}

cdo_phrase cdo_unknown_field_advice(const cdo_message_type *type, const char *name)
{
    cdo_near_match match = {.word = name};
    for (int i = 0; i < type->count; i++)
        cdo_near_match_offer(&match, type->fields[i].name);
    cdo_phrase advice = {""}, homes = {""};
    const char *fork = fork_of(name);
    if (type == &cdo_schema_net && cdo_schema_find(&cdo_schema_solver, name))
        cdo_phrase_add(&advice, "; it is a solver's field, and a solver file goes with --solver");
    else if (type == &cdo_schema_net && strcmp(name, "item") == 0)
        cdo_phrase_add(&advice, "; this looks like a label map, so check the path");
    else if (type == &cdo_schema_solver && cdo_schema_find(&cdo_schema_net, name))
        cdo_phrase_add(&advice,
                       "; it is a net's field, and a solver names its net with net: \"FILE\"");
    else if (type == &cdo_schema_layer && cdo_schema_find(&cdo_schema_v1_layer, name))
        cdo_phrase_add(&advice,
                       "; it belongs to the older \"layers\" blocks: in a \"layer\", write "
                       "param { lr_mult: ... decay_mult: ... }");
    else if (type == &cdo_schema_v1_layer && cdo_schema_find(&cdo_schema_layer, name))
        cdo_phrase_add(&advice, "; it needs the current format: convert the rest of the file with "
                                "upgrade_net_proto_text, then add it");
    else if (list_homes(type, name, &homes))
        cdo_phrase_add(&advice, "; it belongs inside %s", homes.text);
    else if (fork)
        cdo_phrase_add(&advice, "; it comes from %s, which cortado does not support", fork);
    else if (match.best)
        advice = cdo_near_match_text(&match);
    else
        cdo_phrase_add(&advice, "; no dialect that cortado knows has it, so it may come from "
                                "another fork: remove it if the net works without it");
    return advice;
}
