#include "formats/upgrade.h"

#include "base/names.h"

#include <string.h>

static const struct {
    const char *name, *v1, *v0, *block; /* `block` takes a V0 layer's options */
} types[] = {
    {"AbsVal", "ABSVAL", "", NULL},
    {"Accuracy", "ACCURACY", "accuracy", NULL},
    {"ArgMax", "ARGMAX", "", NULL},
    {"BNLL", "BNLL", "bnll", NULL},
    {"Concat", "CONCAT", "concat", "concat_param"},
    {"ContrastiveLoss", "CONTRASTIVE_LOSS", "", NULL},
    {"Convolution", "CONVOLUTION", "conv", "convolution_param"},
    {"Data", "DATA", "data", "data_param"},
    {"DataAugmentation", "AUGMENTATION", "", NULL},
    {"Deconvolution", "DECONVOLUTION", "", NULL},
    {"Downsample", "DOWNSAMPLE", "", NULL},
    {"Dropout", "DROPOUT", "dropout", "dropout_param"},
    {"DummyData", "DUMMY_DATA", "", NULL},
    {"Eltwise", "ELTWISE", "", NULL},
    {"EuclideanLoss", "EUCLIDEAN_LOSS", "euclidean_loss", NULL},
    {"Exp", "EXP", "", NULL},
    {"Flatten", "FLATTEN", "flatten", NULL},
    {"HDF5Data", "HDF5_DATA", "hdf5_data", "hdf5_data_param"},
    {"HDF5Output", "HDF5_OUTPUT", "hdf5_output", NULL},
    {"HingeLoss", "HINGE_LOSS", "", NULL},
    {"Im2col", "IM2COL", "im2col", "convolution_param"},
    {"ImageData", "IMAGE_DATA", "images", "image_data_param"},
    {"InfogainLoss", "INFOGAIN_LOSS", "infogain_loss", "infogain_loss_param"},
    {"InnerProduct", "INNER_PRODUCT", "innerproduct", "inner_product_param"},
    {"L1Loss", "L1LOSS", "", NULL},
    {"LRN", "LRN", "lrn", "lrn_param"},
    {"MVN", "MVN", "", NULL},
    {"MemoryData", "MEMORY_DATA", "", NULL},
    {"MultinomialLogisticLoss", "MULTINOMIAL_LOGISTIC_LOSS", "multinomial_logistic_loss", NULL},
    {"Pooling", "POOLING", "pool", "pooling_param"},
    {"Power", "POWER", "", NULL},
    {"ReLU", "RELU", "relu", NULL},
    {"Sigmoid", "SIGMOID", "sigmoid", NULL},
    {"SigmoidCrossEntropyLoss", "SIGMOID_CROSS_ENTROPY_LOSS", "", NULL},
    {"Silence", "SILENCE", "", NULL},
    {"Sin", "SIN", "", NULL},
    {"Slice", "SLICE", "", NULL},
    {"Softmax", "SOFTMAX", "softmax", NULL},
    {"SoftmaxWithLoss", "SOFTMAX_LOSS", "softmax_loss", NULL},
    {"Split", "SPLIT", "split", NULL},
    {"TanH", "TANH", "tanh", NULL},
    {"Threshold", "THRESHOLD", "", NULL},
    {"WindowData", "WINDOW_DATA", "window_data", "window_data_param"},
};

static int find_type(const char *old_name)
{
    for (int i = 0; *old_name && i < CDO_COUNT_OF(types); i++)
        if (strcmp(old_name, types[i].v1) == 0 || strcmp(old_name, types[i].v0) == 0)
            return i;
    return -1;
}

const char *cdo_upgrade_type_name(const char *old_name)
{
    int type = find_type(old_name);
    return type < 0 ? NULL : types[type].name;
}

static const char *new_field_name(const char *name)
{
    static const char *const renamed[][2] = {
        {"biasterm", "bias_term"},
        {"kernelsize", "kernel_size"},
        {"meanfile", "mean_file"},
        {"batchsize", "batch_size"},
        {"cropsize", "crop_size"},
        {"shuffle_images", "shuffle"},
        {"det_fg_threshold", "fg_threshold"},
        {"det_bg_threshold", "bg_threshold"},
        {"det_fg_fraction", "fg_fraction"},
        {"det_context_pad", "context_pad"},
        {"det_crop_mode", "crop_mode"},
        {"aug_param", "augmentation_param"},
    };
    for (int i = 0; i < CDO_COUNT_OF(renamed); i++)
        if (strcmp(name, renamed[i][0]) == 0)
            return renamed[i][1];
    return name;
}

/* The field of a `param` block that takes over one of the old lists, or NULL. */
static const char *param_field(const char *name)
{
    static const char *const lists[][2] = {{"param", "name"},
                                           {"blob_share_mode", "share_mode"},
                                           {"blobs_lr", "lr_mult"},
                                           {"weight_decay", "decay_mult"}};
    for (int i = 0; i < CDO_COUNT_OF(lists); i++)
        if (strcmp(name, lists[i][0]) == 0)
            return lists[i][1];
    return NULL;
}

typedef struct upgrade {
    cdo_pool *pool;
    const cdo_log *log;
    cdo_error *err;
} upgrade;

static cdo_status set_in_block(const upgrade *u, cdo_node *layer, const char *block_name, int index,
                               const char *name, cdo_value value)
{
    cdo_node *block;
    CDO_TRY(cdo_node_need_block(u->pool, layer, block_name, index, value.place, &block, u->err));
    return cdo_node_set(u->pool, block, name, value, u->err);
}

/* Puts one value of a V0 or V1 layer where the current format has it. */
static cdo_status move_value(const upgrade *u, cdo_node *layer, const char *options,
                             const cdo_entry *entry, int index)
{
    const char *name = new_field_name(entry->field->name);
    cdo_value value = entry->values[index];
    if (param_field(name))
        return set_in_block(u, layer, "param", index, param_field(name), value);
    if (cdo_schema_find(layer->type, name))
        return (entry->field->repeated ? cdo_node_add : cdo_node_set)(u->pool, layer, name, value,
                                                                      u->err);
    if (options && cdo_schema_find(cdo_schema_find(layer->type, options)->block, name))
        return set_in_block(u, layer, options, 0, name, value);
    cdo_note(u->log, "%s:%d: a %s layer has no use for %s, which is ignored", value.place.file,
             value.place.line, cdo_node_text(layer, "type"), entry->field->name);
    return CDO_OK;
}

static cdo_status move_fields(const upgrade *u, cdo_node *layer, const char *options,
                              const cdo_node *old)
{
    for (int i = 0; old && i < old->entry_count; i++) {
        const cdo_entry *entry = &old->entries[i];
        if (strcmp(entry->field->name, "type") == 0 || strcmp(entry->field->name, "layer") == 0)
            continue;
        for (int j = 0; j < entry->count; j++)
            CDO_TRY(move_value(u, layer, options, entry, j));
    }
    return CDO_OK;
}

static cdo_status move_transform(const upgrade *u, cdo_node *layer, const char *options)
{
    static const char *const moved[] = {"scale", "mean_file", "crop_size", "mirror"};
    cdo_node *block = options ? cdo_node_block(layer, options, 0) : NULL;
    for (int i = 0; i < CDO_COUNT_OF(moved); i++) {
        const cdo_value *value = cdo_node_value(block, moved[i], 0);
        if (value) {
            CDO_TRY(set_in_block(u, layer, "transform_param", 0, moved[i], *value));
            cdo_node_clear(block, moved[i]);
        }
    }
    return CDO_OK;
}

/* A type that was never known keeps its name, for the registry to refuse. */
static cdo_status convert_layer(const upgrade *u, const cdo_node *old, cdo_node **layer)
{
    const cdo_node *v0 = cdo_node_block(old, "layer", 0);
    const cdo_value *written = cdo_node_value(v0 ? v0 : old, "type", 0);
    int type = written ? find_type(written->text) : -1;
    const char *options = type < 0 ? NULL : types[type].block;
    CDO_TRY(cdo_node_create(u->pool, &cdo_schema_layer, old->place, layer, u->err));
    if (written) {
        cdo_value name =
            cdo_text_value(type < 0 ? written->text : types[type].name, written->place);
        CDO_TRY(cdo_node_add(u->pool, *layer, "type", name, u->err));
    }
    CDO_TRY(move_fields(u, *layer, options, old));
    CDO_TRY(move_fields(u, *layer, options, v0));
    return move_transform(u, *layer, options);
}

static bool is_padding(const cdo_node *old)
{
    return strcmp(cdo_node_text(cdo_node_block(old, "layer", 0), "type"), "padding") == 0;
}

/* V0 had a layer for padding, which now belongs to the convolution or pooling that reads it. */
static cdo_status fold_padding(const upgrade *u, const cdo_node *net, const cdo_names *makers,
                               cdo_node *old)
{
    const cdo_node *v0 = cdo_node_block(old, "layer", 0);
    const char *type = cdo_node_text(v0, "type");
    for (int i = 0; i < cdo_node_count(old, "bottom"); i++) {
        cdo_value *bottom = cdo_node_value(old, "bottom", i);
        const cdo_node *padding =
            cdo_node_block(net, "layers", cdo_names_get(makers, bottom->text));
        if (!is_padding(padding))
            continue;
        if ((strcmp(type, "conv") != 0 && strcmp(type, "pool") != 0) ||
            cdo_node_count(old, "bottom") != 1 || cdo_node_count(padding, "bottom") != 1)
            return cdo_fail_at(u->err, old->place,
                               "layer \"%s\" reads \"%s\" from a padding layer; that must have one "
                               "bottom, and be the only one of a conv or pool layer",
                               cdo_node_text(v0, "name"), bottom->text);
        const cdo_value *pad = cdo_node_value(cdo_node_block(padding, "layer", 0), "pad", 0);
        *bottom = *cdo_node_value(padding, "bottom", 0);
        CDO_TRY(set_in_block(u, old, "layer", 0, "pad",
                             pad ? *pad : (cdo_value){.place = padding->place}));
    }
    return CDO_OK;
}

cdo_status cdo_upgrade_layers(cdo_pool *pool, cdo_node *net, const cdo_log *log, cdo_error *err)
{
    const cdo_node *first_old = cdo_node_block(net, "layers", 0);
    const cdo_node *first_new = cdo_node_block(net, "layer", 0);
    if (first_old && first_new)
        return cdo_fail_at(err, first_old->place,
                           "the net mixes the old \"layers\" (line %d) with the current \"layer\" "
                           "(line %d); convert the old ones with upgrade_net_proto_text",
                           first_old->place.line, first_new->place.line);
    upgrade u = {pool, log, err};
    cdo_names makers = {0};
    for (int i = 0; i < cdo_node_count(net, "layers"); i++) {
        cdo_node *old = cdo_node_block(net, "layers", i), *layer;
        CDO_TRY(fold_padding(&u, net, &makers, old));
        for (int top = 0; top < cdo_node_count(old, "top"); top++)
            CDO_TRY(cdo_names_put(&makers, pool, cdo_node_value(old, "top", top)->text, i, err));
        if (is_padding(old))
            continue;
        CDO_TRY(convert_layer(&u, old, &layer));
        CDO_TRY(
            cdo_node_add(pool, net, "layer", (cdo_value){.node = layer, .place = old->place}, err));
    }
    cdo_node_clear(net, "layers");
    return CDO_OK;
}

static cdo_status check_input_counts(const cdo_node *net, cdo_error *err)
{
    int inputs = cdo_node_count(net, "input"), shapes = cdo_node_count(net, "input_shape");
    int dims = cdo_node_count(net, "input_dim");
    if (shapes && shapes < inputs)
        return cdo_fail_at(err, cdo_node_value(net, "input", shapes)->place,
                           "the net has %d input and %d input_shape; give each input its shape",
                           inputs, shapes);
    /* Caffe ignores spare shapes. Spare sizes mean that the four it took are the wrong ones. */
    if (!shapes && dims && inputs && dims != 4 * inputs)
        return cdo_fail_at(
            err, cdo_node_value(net, "input_dim", 0)->place,
            "the net has %d input_dim for %d input, and needs %d, four for each; for "
            "other ranks write input_shape { dim: ... }",
            dims, inputs, 4 * inputs);
    return CDO_OK;
}

static cdo_status add_input_shape(const upgrade *u, const cdo_node *net, int input, cdo_node *layer)
{
    const cdo_value *whole = cdo_node_value(net, "input_shape", input);
    const cdo_value *dims = cdo_node_value(net, "input_dim", 4 * input);
    if (!whole && !dims)
        return CDO_OK;
    cdo_node *options, *shape;
    CDO_TRY(cdo_node_need_block(u->pool, layer, "input_param", 0, layer->place, &options, u->err));
    if (whole)
        return cdo_node_add(u->pool, options, "shape", *whole, u->err);
    CDO_TRY(cdo_node_need_block(u->pool, options, "shape", input, dims->place, &shape, u->err));
    for (int i = 0; i < 4; i++)
        CDO_TRY(cdo_node_add(u->pool, shape, "dim", dims[i], u->err));
    return CDO_OK;
}

cdo_status cdo_upgrade_inputs(cdo_pool *pool, cdo_node *net, cdo_error *err)
{
    const cdo_value *first = cdo_node_value(net, "input", 0);
    if (!first)
        return CDO_OK;
    CDO_TRY(check_input_counts(net, err));
    upgrade u = {.pool = pool, .err = err};
    int count = cdo_node_count(net, "layer");
    cdo_node *layer;
    CDO_TRY(cdo_node_need_block(pool, net, "layer", count, first->place, &layer, err));
    CDO_TRY(cdo_node_add(pool, layer, "name", cdo_text_value("input", first->place), err));
    CDO_TRY(cdo_node_add(pool, layer, "type", cdo_text_value("Input", first->place), err));
    for (int i = 0; i < cdo_node_count(net, "input"); i++) {
        CDO_TRY(cdo_node_add(pool, layer, "top", first[i], err));
        CDO_TRY(add_input_shape(&u, net, i, layer));
    }
    cdo_value *layers = cdo_node_value(net, "layer", 0), added = layers[count];
    memmove(layers + 1, layers, (size_t)count * sizeof *layers);
    layers[0] = added;
    cdo_node_clear(net, "input");
    cdo_node_clear(net, "input_shape");
    cdo_node_clear(net, "input_dim");
    return CDO_OK;
}

cdo_status cdo_upgrade_batch_norm(cdo_pool *pool, cdo_node *net, cdo_dialect dialect,
                                  cdo_error *err)
{
    if (dialect == CDO_NVCAFFE) /* its first two blobs are a scale and a bias, which do learn */
        return CDO_OK;
    for (int i = 0; i < cdo_node_count(net, "layer"); i++) {
        cdo_node *layer = cdo_node_block(net, "layer", i);
        if (strcmp(cdo_node_text(layer, "type"), "BatchNorm") != 0 ||
            cdo_node_count(layer, "param") != 3)
            continue;
        for (int j = 0; j < 3; j++) {
            cdo_node *param = cdo_node_block(layer, "param", j);
            cdo_value zero = {.real = 0, .place = param->place};
            CDO_TRY(cdo_node_set(pool, param, "lr_mult", zero, err));
            CDO_TRY(cdo_node_set(pool, param, "decay_mult", zero, err));
        }
    }
    return CDO_OK;
}

cdo_status cdo_upgrade_solver_type(cdo_pool *pool, cdo_node *solver, cdo_error *err)
{
    static const char *const by_number[] = {"SGD",      "Nesterov", "AdaGrad", "RMSProp",
                                            "AdaDelta", "Adam",     "SAG"};
    const cdo_value *old = cdo_node_value(solver, "solver_type", 0);
    if (!old)
        return CDO_OK;
    const cdo_enum_type *choices = cdo_schema_find(solver->type, "solver_type")->enumeration;
    cdo_value type =
        cdo_text_value(by_number[cdo_enum_by_name(choices, old->text)->number], old->place);
    cdo_node_clear(solver, "solver_type");
    return cdo_node_set(pool, solver, "type", type, err);
}

cdo_status cdo_upgrade_solver(cdo_pool *pool, cdo_node *solver, cdo_error *err)
{
    const cdo_value *old = cdo_node_value(solver, "solver_type", 0);
    const cdo_value *current = cdo_node_value(solver, "type", 0);
    if (old && current)
        return cdo_fail_at(err, old->place,
                           "solver_type: %s and type: \"%s\" (line %d) both name the solver; keep "
                           "only type",
                           old->text, current->text, current->place.line);
    return cdo_upgrade_solver_type(pool, solver, err);
}
