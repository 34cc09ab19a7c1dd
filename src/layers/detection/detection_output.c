/* DetectionOutput, from SSD: turns offsets from the prior boxes, and each box's class scores, into
 * detections.
 *
 * The bottoms are the offsets (N x 4P, or N x 4PK without share_location), the scores (N x PK) and
 * PriorBox's top. The top is 1 x 1 x D x 7, a row being image, class, score, left, top, right and
 * bottom, in order of image, then class, then falling score. If the whole batch has no detection,
 * each image gets one row of its number and six -1s. */
#include "layers/detection/boxes.h"
#include "layers/options.h"
#include "layers/ranking.h"

#include <float.h>
#include <math.h>

enum { OFFSETS, SCORES, PRIORS };
enum { ROW = 7 };

typedef struct detector {
    enum { CORNER, CORNER_SIZE, CENTER_SIZE } code;
    bool shared_offsets, ignores_variance;
    int64_t classes, background;
    int64_t per_class, per_image; /* before and after suppression; CDO_HUGE for no limit */
    float min_score, max_overlap, eta;
} detector;

static int64_t read_limit(cdo_msg options, const char *field)
{
    int64_t limit = cdo_msg_int(options, field);
    return limit >= 0 && cdo_msg_has(options, field) ? limit : CDO_HUGE;
}

static cdo_status detector_setup(cdo_layer *layer, const cdo_shape *in, cdo_error *err)
{
    (void)in;
    detector *self = layer->state;
    cdo_msg options = cdo_msg_child(layer->proto, "detection_output_param");
    cdo_msg nms = cdo_msg_child(options, "nms_param");
    CDO_TRY(cdo_option_positive(layer, options, "num_classes", &self->classes, err));
    CDO_TRY(cdo_option_float_in(layer, nms, "nms_threshold", 0, INFINITY, &self->max_overlap, err));
    CDO_TRY(cdo_option_float_in(layer, nms, "eta", FLT_MIN, 1, &self->eta, err));
    self->min_score = -FLT_MAX;
    if (cdo_msg_has(options, "confidence_threshold"))
        CDO_TRY(cdo_option_float(layer, options, "confidence_threshold", &self->min_score, err));
    self->code = cdo_msg_enum_is(options, "code_type", "CENTER_SIZE")   ? CENTER_SIZE
                 : cdo_msg_enum_is(options, "code_type", "CORNER_SIZE") ? CORNER_SIZE
                                                                        : CORNER;
    self->shared_offsets = cdo_msg_bool(options, "share_location");
    self->ignores_variance = cdo_msg_bool(options, "variance_encoded_in_target");
    self->background = cdo_msg_int(options, "background_label_id");
    self->per_class = read_limit(nms, "top_k");
    self->per_image = read_limit(options, "keep_top_k");
    if (cdo_msg_has(options, "save_output_param") || cdo_msg_bool(options, "visualize"))
        cdo_note(layer->context->log,
                 "layer \"%s\": save_output_param and visualize are ignored; `cortado predict` "
                 "lists and draws detections",
                 layer->name);
    return CDO_OK;
}

/* How many boxes one class can have, and one image. */
typedef struct limits {
    int64_t priors, per_class, per_image;
} limits;

static limits limits_of(const detector *self, const cdo_shape *priors)
{
    limits most = {.priors = cdo_shape_span(priors, 2, CDO_MAX_RANK) / 4};
    most.per_class = cdo_min(self->per_class, most.priors);
    most.per_image = cdo_min(self->per_image, cdo_size_mul(self->classes, most.per_class));
    return most;
}

static cdo_status check_length(const cdo_layer *layer, const cdo_shape *in, int bottom,
                               int64_t priors, int64_t each, cdo_error *err)
{
    if (cdo_shape_span(&in[bottom], 1, CDO_MAX_RANK) == cdo_size_mul(priors, each))
        return CDO_OK;
    return cdo_layer_fail(layer, err,
                          "%s must have %" PRId64 " values for each of the %" PRId64
                          " boxes in %s; check num_classes, and the num_output of the layers that "
                          "predict them",
                          cdo_bottom_text(layer, in, bottom).text, each, priors,
                          cdo_bottom_text(layer, in, PRIORS).text);
}

static cdo_status detector_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                 cdo_error *err)
{
    const detector *self = layer->state;
    CDO_TRY(cdo_check_rank(layer, in, OFFSETS, 2, CDO_MAX_RANK, err));
    CDO_TRY(cdo_check_rank(layer, in, SCORES, 2, CDO_MAX_RANK, err));
    CDO_TRY(cdo_check_rank(layer, in, PRIORS, 3, CDO_MAX_RANK, err));
    if (in[OFFSETS].dim[0] != in[SCORES].dim[0])
        return cdo_refuse_pair(layer, in, OFFSETS, SCORES, "have the same size on axis 0", err);
    cdo_fold priors = cdo_fold_at(&in[PRIORS], 1);
    if (priors.outer < 1 || priors.extent < (self->ignores_variance ? 1 : 2) || priors.inner < 4 ||
        priors.inner % 4 != 0)
        return cdo_layer_fail(layer, err,
                              "%s must be 1 x 2 x (4 for each box), as PriorBox makes it; join "
                              "several with a Concat on axis 2",
                              cdo_bottom_text(layer, in, PRIORS).text);
    limits most = limits_of(self, &in[PRIORS]);
    int64_t offsets = 4 * (self->shared_offsets ? 1 : self->classes);
    CDO_TRY(check_length(layer, in, OFFSETS, most.priors, offsets, err));
    CDO_TRY(check_length(layer, in, SCORES, most.priors, self->classes, err));
    out[0] = CDO_SHAPE(1, 1, cdo_size_mul(in[OFFSETS].dim[0], cdo_max(most.per_image, 1)), ROW);
    return CDO_OK;
}

/* The search of one image. Each class has `most.per_class` places in `ranked` and `boxes`. */
typedef struct search {
    const detector *self;
    limits most;
    const float *offsets, *scores, *priors;
    cdo_ranked *ranked, *overall;
    int64_t *kept; /* by class */
    cdo_box *boxes;
} search;

static cdo_workspace detector_workspace(const cdo_layer *layer, const cdo_shape *in,
                                        const cdo_shape *out)
{
    (void)out;
    const detector *self = layer->state;
    limits most = limits_of(self, &in[PRIORS]);
    int64_t places = self->classes * most.per_class;
    return (cdo_workspace){.scratch_bytes = (places + most.per_image) * sizeof(cdo_ranked) +
                                            self->classes * sizeof(int64_t) +
                                            places * sizeof(cdo_box)};
}

static cdo_box decode(const search *s, int64_t prior, int64_t label)
{
    const detector *self = s->self;
    const float *offset =
        s->offsets + 4 * (self->shared_offsets ? prior : prior * self->classes + label);
    float shift[4];
    for (int i = 0; i < 4; i++)
        shift[i] =
            offset[i] * (self->ignores_variance ? 1 : s->priors[4 * (s->most.priors + prior) + i]);
    cdo_box box = cdo_box_load(s->priors + 4 * prior);
    if (self->code == CENTER_SIZE)
        return cdo_box_adjust(box, shift);
    float across = self->code == CORNER_SIZE ? box.right - box.left : 1;
    float down = self->code == CORNER_SIZE ? box.bottom - box.top : 1;
    return (cdo_box){box.left + shift[0] * across, box.top + shift[1] * down,
                     box.right + shift[2] * across, box.bottom + shift[3] * down};
}

/* Leaves the class's surviving boxes at the start of its places, best first. */
static int64_t search_class(const search *s, int64_t label)
{
    const detector *self = s->self;
    cdo_ranked *ranked = s->ranked + label * s->most.per_class;
    cdo_box *boxes = s->boxes + label * s->most.per_class;
    cdo_ranking ranking = {.items = ranked, .limit = s->most.per_class};
    for (int64_t prior = 0; prior < s->most.priors; prior++) {
        float score = s->scores[prior * self->classes + label];
        if (score > self->min_score)
            cdo_ranking_offer(&ranking, score, prior);
    }
    cdo_ranking_sort(&ranking);

    int64_t kept = 0;
    float max_overlap = self->max_overlap;
    for (int64_t i = 0; i < ranking.count; i++) {
        cdo_box box = decode(s, ranked[i].index, label);
        if (cdo_box_overlaps(box, boxes, kept, 0, max_overlap))
            continue;
        ranked[kept] = ranked[i];
        boxes[kept++] = box;
        if (max_overlap > 0.5f)
            max_overlap *= self->eta;
    }
    return kept;
}

static void search_classes(void *context, cdo_span span, int thread)
{
    (void)thread;
    const search *s = context;
    for (int64_t label = span.begin; label < span.end; label++)
        s->kept[label] = label == s->self->background ? 0 : search_class(s, label);
}

/* Cuts the classes' lists down to the image's best. */
static void keep_best(const search *s)
{
    cdo_ranking ranking = {.items = s->overall, .limit = s->most.per_image};
    for (int64_t label = 0; label < s->self->classes; label++) {
        for (int64_t i = 0, at = label * s->most.per_class; i < s->kept[label]; i++, at++)
            cdo_ranking_offer(&ranking, s->ranked[at].score, at);
        s->kept[label] = 0;
    }
    for (int64_t i = 0; i < ranking.count; i++)
        s->kept[s->overall[i].index / s->most.per_class]++;
}

static float *write_row(float *row, int64_t image, int64_t label, float score, cdo_box box)
{
    row[0] = image;
    row[1] = label;
    row[2] = score;
    cdo_box_store(box, row + 3);
    return row + ROW;
}

static cdo_status detector_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    const detector *self = call->layer->state;
    const cdo_tensor *offsets = &call->x[OFFSETS];
    search s = {.self = self,
                .most = limits_of(self, &call->x[PRIORS].shape),
                .priors = call->x[PRIORS].data,
                .ranked = call->scratch};
    s.overall = s.ranked + self->classes * s.most.per_class;
    s.kept = (int64_t *)(s.overall + s.most.per_image);
    s.boxes = (cdo_box *)(s.kept + self->classes);

    int64_t images = offsets->shape.dim[0];
    float *y = call->y[0].data, *row = y;
    for (int64_t image = 0; image < images; image++) {
        s.offsets = offsets->data + image * cdo_shape_span(&offsets->shape, 1, CDO_MAX_RANK);
        s.scores = call->x[SCORES].data + image * s.most.priors * self->classes;
        cdo_parallel_for(call->threads, self->classes, cdo_grain(4 * s.most.priors), search_classes,
                         &s);
        keep_best(&s);
        for (int64_t label = 0; label < self->classes; label++)
            for (int64_t i = 0, at = label * s.most.per_class; i < s.kept[label]; i++, at++)
                row = write_row(row, image, label, s.ranked[at].score, s.boxes[at]);
    }
    if (row == y)
        for (int64_t image = 0; image < images; image++)
            row = write_row(row, image, -1, -1, (cdo_box){-1, -1, -1, -1});
    call->y[0].shape.dim[2] = (row - y) / ROW;
    return CDO_OK;
}

const cdo_layer_type cdo_layer_detection_output = {
    .name = "DetectionOutput",
    .summary = "Decodes boxes and suppresses those that overlap (SSD, for inference only).",
    .options = "detection_output_param",
    .bottoms = {3, 4}, /* the last is an image for SSD's own viewer */
    .tops = {1, 1},
    .traits = CDO_DYNAMIC_SHAPE,
    .fixed_bottoms = CDO_BITS_FROM(0),
    .fixed_tops = CDO_BIT(0),
    .state_size = sizeof(detector),
    .setup = detector_setup,
    .shape = detector_shape,
    .workspace = detector_workspace,
    .forward = detector_forward,
};
