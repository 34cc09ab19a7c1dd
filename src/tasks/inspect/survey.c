/* The net is built again after each failure, with one more layer replaced. Layers that read from
 * an unseen one are replaced without a try, so few rounds are needed. */
#include "tasks/inspect/survey.h"

#include "formats/schema.h"
#include "layers/registry.h"

#include <string.h>

enum { MOST_ROUNDS = 32 };

typedef struct stand_in {
    cdo_layer_type type;
    cdo_shape first, others; /* of its tops */
} stand_in;

typedef struct surveyor {
    cdo_survey *survey;
    const cdo_net_options *options;
    stand_in *stand_ins;
    int count;        /* of the layers reached in this round */
    cdo_names sights; /* of each blob's last maker */
    bool any_assumed, gave_up;
    cdo_error failure; /* for lack of memory, where the net cannot be told */
} surveyor;

/* Hides the layer's `param` blocks, for which a stand-in has no parameters. */
static cdo_status stand_in_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    (void)err;
    layer->proto.node = layer->traits & CDO_FED ? layer->proto.node : NULL;
    return CDO_OK;
}

static cdo_status stand_in_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                 cdo_error *err)
{
    (void)in;
    (void)err;
    const stand_in *self = (const stand_in *)layer->type;
    for (int i = 0; i < layer->top_count; i++)
        out[i] = i ? self->others : self->first;
    return CDO_OK;
}

static bool is_type(cdo_msg proto, const char *type)
{
    return strcmp(cdo_msg_string(proto, "type"), type) == 0;
}

/* The block of a layer that names a source of data; its `node` is NULL if there is none. */
static cdo_msg source_block(cdo_msg proto)
{
    for (int i = 0; i < proto.type->count && !cdo_msg_has(proto, "bottom"); i++) {
        const cdo_field *field = &proto.type->fields[i];
        if (field->block && cdo_schema_find(field->block, "batch_size") &&
            cdo_schema_find(field->block, "source") && cdo_msg_has(proto, field->name))
            return cdo_msg_child(proto, field->name);
    }
    return (cdo_msg){0};
}

static int64_t int_or(cdo_msg block, const char *field, int64_t fallback)
{
    int64_t value = cdo_schema_find(block.type, field) ? cdo_msg_int(block, field) : 0;
    return value ? value : fallback;
}

static int64_t guess_channels(cdo_msg block, cdo_msg transform)
{
    int64_t frames = cdo_size_mul(int_or(block, "new_length", 1), int_or(block, "num_segments", 1));
    if (cdo_schema_find(block.type, "modality") && cdo_msg_enum_is(block, "modality", "FLOW"))
        return 2 * frames;
    bool grey = cdo_msg_bool(transform, "force_gray") ||
                (cdo_schema_find(block.type, "is_color") && !cdo_msg_bool(block, "is_color"));
    return grey ? frames : 3 * frames;
}

/* What the options say of the images, which is enough if they crop or resize. */
static bool guess_images(cdo_msg proto, cdo_shape *shape)
{
    cdo_msg block = source_block(proto), transform = cdo_msg_child(proto, "transform_param");
    if (!block.node)
        return false;
    int64_t crop = cdo_msg_int(transform, "crop_size");
    *shape = CDO_SHAPE(cdo_msg_int(block, "batch_size"), guess_channels(block, transform),
                       crop ? crop : int_or(block, "crop_height", int_or(block, "new_height", 0)),
                       crop ? crop : int_or(block, "crop_width", int_or(block, "new_width", 0)));
    return cdo_shape_valid(shape) && cdo_shape_count(shape) > 0;
}

static const cdo_shape *given_shape(const surveyor *s, cdo_msg proto)
{
    for (int i = 0; i < s->options->input_count && cdo_msg_has(proto, "top"); i++)
        if (strcmp(s->options->inputs[i].name, cdo_msg_string_at(proto, "top", 0)) == 0)
            return &s->options->inputs[i].shape;
    return NULL;
}

static bool reads_unseen(const surveyor *s, cdo_msg proto)
{
    for (int i = 0; i < cdo_msg_count(proto, "bottom"); i++)
        if (cdo_names_get(&s->sights, cdo_msg_string_at(proto, "bottom", i)) == CDO_UNSEEN)
            return true;
    return false;
}

static void remember_tops(surveyor *s, const cdo_surveyed_layer *layer)
{
    for (int i = 0; i < cdo_msg_count(layer->proto, "top") && !s->failure.status; i++)
        (void)cdo_names_put(&s->sights, &s->survey->pool, cdo_msg_string_at(layer->proto, "top", i),
                            (int)layer->sight, &s->failure);
}

static const cdo_layer_type *choose_type(void *context, cdo_msg proto)
{
    surveyor *s = context;
    int index = s->count++;
    cdo_surveyed_layer *layer = &s->survey->layers[index];
    layer->proto = proto;
    const cdo_shape *given = source_block(proto).node ? given_shape(s, proto) : NULL;
    if (!layer->problem && !given && !s->gave_up && !reads_unseen(s, proto)) {
        layer->sight = CDO_SEEN;
        remember_tops(s, layer);
        return NULL;
    }
    stand_in *other = &s->stand_ins[index];
    const char *name = cdo_msg_string(proto, "type");
    *other = (stand_in){.type = {.name = name,
                                 .bottoms = {0, CDO_ANY_NUMBER},
                                 .tops = {0, CDO_ANY_NUMBER},
                                 .traits = strstr(name, "Loss") ? CDO_LOSS : 0,
                                 .fixed_bottoms = UINT32_MAX,
                                 .setup = stand_in_setup,
                                 .shape = stand_in_shape}};
    cdo_shape images = given ? *given : CDO_SCALAR;
    layer->sight = given || guess_images(proto, &images) ? CDO_ASSUMED : CDO_UNSEEN;
    remember_tops(s, layer);
    s->any_assumed |= layer->sight == CDO_ASSUMED && !given;
    if (layer->sight == CDO_ASSUMED) {
        int64_t batch = cdo_shape_dim(&images, 0);
        other->type.traits = CDO_FED;
        other->first = images;
        other->others =
            is_type(proto, "DenseImageData")
                ? CDO_SHAPE(batch, 1, cdo_shape_dim(&images, 2), cdo_shape_dim(&images, 3))
                : CDO_SHAPE(batch);
    }
    return &other->type;
}

static cdo_status record_problem(surveyor *s, cdo_surveyed_layer *layer, bool at_fault,
                                 cdo_error *err)
{
    layer->at_fault = at_fault;
    layer->problem = cdo_pool_printf(&s->survey->pool, err, "%s", err->message);
    return layer->problem ? CDO_OK : CDO_NO_MEMORY;
}

/* An unknown type is worth telling even where no shape reaches it. */
static cdo_status check_types(surveyor *s, cdo_error *err)
{
    for (int i = 0; i < s->count; i++) {
        cdo_surveyed_layer *layer = &s->survey->layers[i];
        const cdo_layer_type *type;
        if (layer->sight != CDO_SEEN && cdo_layer_type_find(layer->proto, &type, err) != CDO_OK)
            CDO_TRY(record_problem(s, layer, true, err));
    }
    return CDO_OK;
}

cdo_status cdo_survey_open(cdo_survey *survey, cdo_msg proto, const cdo_net_options *options,
                           cdo_error *err)
{
    *survey = (cdo_survey){0};
    surveyor s = {.survey = survey, .options = options};
    CDO_TRY(CDO_NEW(&survey->pool, survey->layers, cdo_msg_count(proto, "layer"), err));
    CDO_TRY(CDO_NEW(&survey->pool, s.stand_ins, cdo_msg_count(proto, "layer"), err));
    cdo_net_options with_stand_ins = *options;
    with_stand_ins.find_type = choose_type;
    with_stand_ins.context = &s;
    with_stand_ins.log = NULL; /* or each round would repeat the notes */
    for (int round = 1;; round++) {
        s.count = 0;
        s.any_assumed = false;
        s.gave_up = round == MOST_ROUNDS;
        cdo_status status = cdo_net_create(proto, &with_stand_ins, &survey->net, err);
        if (s.failure.status)
            return (*err = s.failure).status;
        if (status == CDO_OK)
            return check_types(&s, err);
        cdo_surveyed_layer *last = s.count ? &survey->layers[s.count - 1] : NULL;
        if (status != CDO_BAD_INPUT || !last || last->sight != CDO_SEEN)
            return status;
        bool lacks_data = source_block(last->proto).node || is_type(last->proto, "Input");
        CDO_TRY(record_problem(&s, last, !lacks_data && !s.any_assumed, err));
    }
}

void cdo_survey_close(cdo_survey *survey)
{
    cdo_net_destroy(survey->net);
    cdo_pool_release(&survey->pool);
    *survey = (cdo_survey){0};
}

const cdo_shape *cdo_survey_top_shape(const cdo_survey *survey, int layer, int top)
{
    const cdo_net *net = survey->net;
    return survey->layers[layer].sight == CDO_UNSEEN
               ? NULL
               : &net->blobs[net->layers[layer].tops[top]].shape;
}

static int64_t total_count(const cdo_shape *shapes, int count)
{
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total = cdo_size_add(total, cdo_shape_count(&shapes[i]));
    return total;
}

static int64_t multiply_adds(const cdo_layer *layer, int64_t in, int64_t out)
{
    const cdo_operation *op = &layer->operation;
    if (op->kind == CDO_OP_CONVOLUTION) /* each value on the narrow side meets one filter */
        return cdo_size_mul(op->convolution.transposed ? in : out,
                            cdo_shape_span(&layer->params[0].shape, 1, CDO_MAX_RANK));
    if (op->kind == CDO_OP_INNER_PRODUCT)
        return cdo_size_mul(out, op->inner_product.inputs);
    /* A recurrent layer uses each of its matrices once a step and stream. */
    int64_t weights = 0;
    for (int i = 0; layer->traits & CDO_MULTIPLIES && i < layer->param_count; i++)
        if (layer->params[i].shape.rank == 2)
            weights = cdo_size_add(weights, cdo_shape_count(&layer->params[i].shape));
    return weights ? cdo_size_mul(weights, cdo_shape_span(&layer->in[0], 0, 2)) : 0;
}

cdo_work cdo_survey_work(const cdo_survey *survey, int index)
{
    const cdo_layer *layer = &survey->net->layers[index];
    const cdo_operation *op = &layer->operation;
    if (!layer->bottom_count || layer->traits & (CDO_COPIES | CDO_IDENTITY) ||
        op->kind == CDO_OP_CONCAT)
        return (cdo_work){0, 0};
    if (survey->layers[index].sight == CDO_UNSEEN)
        return (cdo_work){-1, -1};
    int64_t in = total_count(layer->in, layer->bottom_count);
    int64_t products = multiply_adds(layer, in, total_count(layer->out, layer->top_count));
    if (products)
        return (cdo_work){products, cdo_size_mul(2, products)};
    if (op->kind == CDO_OP_POOLING && !op->pooling.global)
        in = cdo_size_mul(cdo_shape_count(&layer->out[0]),
                          cdo_size_mul(op->pooling.kernel[0], op->pooling.kernel[1]));
    return (cdo_work){0, op->kind == CDO_OP_LRN ? cdo_size_mul(in, op->lrn.size) : in};
}
