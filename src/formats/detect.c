/* Only clues that a fork's own files show are listed. Any other field is read in every dialect and
 * decides nothing, so a stray `threads` cannot change what a BatchNorm means. */
#include "formats/detect.h"

#include <string.h>

enum {
    NVIDIA = CDO_NVCAFFE | CDO_NVCAFFE17,
    WITH_BN = CDO_SEGNET | CDO_ACTION,
    WITH_VIDEO = CDO_ACTION | CDO_HIDDEN,
    WITH_SSD = CDO_SSD | CDO_NVCAFFE17
};

/* A message has one of `fields`; or its field has one of `values`, where a final * matches any
 * ending. Where clues disagree the earlier wins, so those that settle a layer's meaning lead. */
static const struct clue {
    const char *message, *fields, *values;
    unsigned dialects;
} clues[] = {
    {"BNParameter", "bn_mode shift_filler scale_filler", NULL, CDO_SEGNET},
    {"BNParameter", "slope_filler bias_filler frozen momentum eps engine", NULL, CDO_ACTION},
    {"LayerParameter", "type", "BN", WITH_BN},
    {"BatchNormParameter", "scale_bias", NULL, CDO_NVCAFFE17},
    {"BatchNormParameter", "scale_filler bias_filler engine", NULL, NVIDIA},
    {"NetParameter",
     "default_forward_type default_backward_type default_forward_math default_backward_math "
     "global_grad_scale",
     NULL, CDO_NVCAFFE17},
    {"LayerParameter", "forward_type backward_type forward_math backward_math", NULL,
     CDO_NVCAFFE17},
    {"SolverParameter", "store_blobs_in_old_format solver_data_type", NULL, CDO_NVCAFFE17},
    {"LayerParameter", "type", "DetectNetTransformation", NVIDIA},
    {"PythonParameter", "module", "caffe.layers.detectnet*", NVIDIA},
    {"LayerParameter", "type", "MultiFrameData FlowTransformer CharbonnierLoss SSIMLoss Downsample",
     CDO_HIDDEN},
    {"FillerParameter", "type", "file borderMask flowBorderMask", CDO_HIDDEN},
    {"LayerParameter", "l1_loss_param", NULL, CDO_HIDDEN},
    {"LayerParameter", "type", "Gather Scatter SyncBN BatchReduction SegData", CDO_ACTION},
    {"NetParameter", "mem_param", NULL, CDO_ACTION},
    {"SolverParameter", "richness group_id", NULL, CDO_ACTION},
    {"LayerParameter", "type", "Upsample DenseImageData", CDO_SEGNET},
    {"LossParameter", "class_weighting weight_by_label_freqs", NULL, CDO_SEGNET},
    {"DropoutParameter", "sample_weights_test", NULL, CDO_SEGNET},
    {"LayerParameter", "type",
     "PriorBox DetectionOutput MultiBoxLoss AnnotatedData DetectionEvaluate", WITH_SSD},
    {"VideoDataParameter", "video_type video_file", NULL, WITH_SSD},
    {"VideoDataParameter", "source", NULL, WITH_VIDEO},
    {"TransformationParameter", "fix_crop multi_scale is_flow", NULL, WITH_VIDEO},
};

static bool lists(const char *words, const char *word)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        bool any_ending = words[length - 1] == '*';
        if (strncmp(words, word, length - any_ending) == 0 && (any_ending || !word[length]))
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

/* With one bottom, Upsample is the YOLO ports' and says nothing. */
static bool is_neutral(const char *type, int bottom_count)
{
    return strcmp(type, "Upsample") == 0 && bottom_count != 2;
}

unsigned cdo_dialects_of_type(const char *type, int bottom_count)
{
    for (int i = 0; i < CDO_COUNT_OF(clues) && !is_neutral(type, bottom_count); i++)
        if (clues[i].values && strcmp(clues[i].message, cdo_schema_layer.name) == 0 &&
            lists(clues[i].values, type))
            return clues[i].dialects;
    return CDO_ALL_DIALECTS;
}

unsigned cdo_dialects_narrow(unsigned possible, unsigned clue)
{
    return possible & clue ? possible & clue : possible;
}

cdo_dialect cdo_dialects_choose(unsigned possible)
{
    if (possible == WITH_SSD)
        return CDO_SSD;
    return (cdo_dialect)(possible & -possible);
}

typedef struct evidence {
    bool seen[CDO_COUNT_OF(clues)];
    bool several_devices;
    const cdo_node *bn, *batch_norm; /* a layer of each type */
} evidence;

static void gather(const cdo_node *node, evidence *found)
{
    const char *type = node->type == &cdo_schema_layer ? cdo_node_text(node, "type") : "";
    if (strcmp(type, "BN") == 0 && !found->bn)
        found->bn = node;
    if (strcmp(type, "BatchNorm") == 0 && !found->batch_norm)
        found->batch_norm = node;
    if (node->type == &cdo_schema_solver)
        found->several_devices = cdo_node_count(node, "device_id") > 1;
    if (is_neutral(type, cdo_node_count(node, "bottom")))
        return;
    for (int i = 0; i < node->entry_count; i++) {
        const cdo_entry *entry = &node->entries[i];
        for (int c = 0; c < CDO_COUNT_OF(clues) && entry->count; c++)
            found->seen[c] |= strcmp(clues[c].message, node->type->name) == 0 &&
                              lists(clues[c].fields, entry->field->name) &&
                              (!clues[c].values || lists(clues[c].values, entry->values[0].text));
        for (int j = 0; j < entry->count && entry->field->block; j++)
            gather(entry->values[j].node, found);
    }
}

static void note_choice(const cdo_log *log, const cdo_node *layer, cdo_dialect chosen,
                        cdo_dialect other)
{
    cdo_note(log,
             "%s:%d: the %s of layer \"%s\" could be that of dialect %s or %s, which differ; "
             "taking %s (--dialect %s chooses the other)",
             layer->place.file, layer->place.line, cdo_node_text(layer, "type"),
             cdo_node_text(layer, "name"), cdo_dialect_name(chosen), cdo_dialect_name(other),
             cdo_dialect_name(chosen), cdo_dialect_name(other));
}

cdo_dialect cdo_dialect_detect(const cdo_node *root, cdo_dialect of_weights, const cdo_log *log)
{
    evidence found = {0};
    gather(root, &found);
    unsigned possible = CDO_ALL_DIALECTS;
    for (int i = 0; i < CDO_COUNT_OF(clues); i++)
        if (found.seen[i])
            possible = cdo_dialects_narrow(possible, clues[i].dialects);
    if (found.several_devices)
        possible = cdo_dialects_narrow(possible, CDO_ACTION);
    /* Weights matter only to the two layers whose blobs differ. Those that say bvlc hold BatchNorms
     * of three blobs, as 0.17 writes and 0.15 does not. */
    if (found.bn || found.batch_norm)
        possible = cdo_dialects_narrow(possible, of_weights);
    if (found.batch_norm && possible == NVIDIA && of_weights == CDO_BVLC)
        possible = CDO_NVCAFFE17;
    if (found.bn && cdo_node_count(found.bn, "param") > 2)
        possible = cdo_dialects_narrow(possible, CDO_ACTION);
    if (found.bn && possible == WITH_BN)
        note_choice(log, found.bn, CDO_SEGNET, CDO_ACTION);
    if (found.batch_norm && possible == NVIDIA)
        note_choice(log, found.batch_norm, CDO_NVCAFFE, CDO_NVCAFFE17);
    return cdo_dialects_choose(possible);
}
