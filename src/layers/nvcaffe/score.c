/* DetectNet's ScoreDetections, which matches detections with true boxes, and its mAP, which counts
 * the outcomes. That "mAP" is precision times recall, and is kept so that it compares with DIGITS.
 */
#include "layers/detection/boxes.h"
#include "layers/nvcaffe/box_list.h"

#include <math.h>

enum { TRUTH, FOUND };
enum { HIT = 1, FALSE_ALARM, MISS }; /* in the last column */

static cdo_status check_list(const cdo_layer *layer, const cdo_shape *in, int bottom,
                             cdo_error *err)
{
    const cdo_shape *list = &in[bottom];
    if (list->rank != 3 || list->dim[1] > CDO_LIST_ROWS || list->dim[2] != CDO_LIST_COLUMNS)
        return cdo_layer_fail(layer, err,
                              "%s must be a list of boxes: N x at most %d x %d, as the cluster "
                              "and score layers make",
                              cdo_bottom_text(layer, in, bottom).text, CDO_LIST_ROWS,
                              CDO_LIST_COLUMNS);
    return CDO_OK;
}

static cdo_status score_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                              cdo_error *err)
{
    CDO_TRY(check_list(layer, in, TRUTH, err));
    CDO_TRY(check_list(layer, in, FOUND, err));
    if (in[TRUTH].dim[0] != in[FOUND].dim[0])
        return cdo_refuse_pair(layer, in, TRUTH, FOUND, "have equally many images", err);
    *out = CDO_SHAPE(in->dim[0], CDO_LIST_ROWS, CDO_LIST_COLUMNS);
    return CDO_OK;
}

/* The rows of one image that are not padding. */
typedef struct contenders {
    int count;
    const float *rows[CDO_LIST_ROWS];
    bool matched[CDO_LIST_ROWS];
} contenders;

static contenders gather(const cdo_tensor *list, int64_t sample)
{
    contenders all = {0};
    for (int64_t i = 0, rows = list->shape.dim[1]; i < rows; i++) {
        const float *row = list->data + (sample * rows + i) * CDO_LIST_COLUMNS;
        if (row[0] != 0 || row[1] != 0 || row[2] != 0 || row[3] != 0)
            all.rows[all.count++] = row;
    }
    return all;
}

static float area(cdo_box box)
{
    return (box.right - box.left) * (box.bottom - box.top);
}

/* Areas in float and their ratio in double, as in the fork, which settles a ratio of just 0.7. */
static bool matches(cdo_box a, cdo_box b)
{
    float shared = fmaxf(0, fminf(a.right, b.right) - fmaxf(a.left, b.left)) *
                   fmaxf(0, fminf(a.bottom, b.bottom) - fmaxf(a.top, b.top));
    return shared > 0 && (double)shared / (area(a) + area(b) - shared) >= 0.7;
}

static void list_those(cdo_box_list *list, const contenders *all, bool matched, int outcome)
{
    for (int i = 0; i < all->count; i++)
        if (all->matched[i] == matched)
            cdo_box_list_add(list, all->rows[i], (float)outcome);
}

static cdo_status score_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    for (int64_t n = 0; n < call->y->shape.dim[0]; n++) {
        contenders truth = gather(&call->x[TRUTH], n), found = gather(&call->x[FOUND], n);
        for (int t = 0; t < truth.count; t++)
            for (int f = 0; f < found.count && !truth.matched[t]; f++)
                if (!found.matched[f] &&
                    matches(cdo_box_load(truth.rows[t]), cdo_box_load(found.rows[f])))
                    truth.matched[t] = found.matched[f] = true;
        cdo_box_list list = cdo_box_list_start(call->y, n);
        list_those(&list, &found, true, HIT);
        list_those(&list, &found, false, FALSE_ALARM);
        list_those(&list, &truth, false, MISS);
        if (list.count > CDO_LIST_ROWS)
            cdo_box_list_note_overflow(call->layer, call->layer->state);
    }
    return CDO_OK;
}

const cdo_layer_type cdo_layer_score_detections = {
    .name = "Python:caffe.layers.detectnet.mean_ap.ScoreDetections",
    .summary = "Matches true boxes with detections at an IoU of 0.7, and marks each box 1 (found), "
               "2 (false) or 3 (missed).",
    .options = "python_param",
    .bottoms = {2, 2},
    .tops = {1, 1},
    .traits = CDO_PER_SAMPLE,
    .fixed_bottoms = CDO_BITS_FROM(0),
    .fixed_tops = CDO_BITS_FROM(0),
    .state_size = sizeof(bool),
    .shape = score_shape,
    .forward = score_forward,
};

static cdo_status mean_ap_shape(const cdo_layer *layer, const cdo_shape *in, cdo_shape *out,
                                cdo_error *err)
{
    out[0] = out[1] = out[2] = CDO_SHAPE(1);
    return check_list(layer, in, 0, err);
}

static double percent(int64_t hits, int64_t others)
{
    return hits ? 100.0 * (double)hits / (double)(hits + others) : 0;
}

static cdo_status mean_ap_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    int64_t counts[MISS + 1] = {0};
    for (int64_t i = 0, rows = cdo_shape_span(&call->x->shape, 0, 2); i < rows; i++)
        for (int outcome = HIT; outcome <= MISS; outcome++)
            counts[outcome] += call->x->data[i * CDO_LIST_COLUMNS + 4] == (float)outcome;
    double precision = percent(counts[HIT], counts[FALSE_ALARM]);
    double recall = percent(counts[HIT], counts[MISS]);
    call->y[0].data[0] = (float)(precision * recall / 100);
    call->y[1].data[0] = (float)precision;
    call->y[2].data[0] = (float)recall;
    return CDO_OK;
}

const cdo_layer_type cdo_layer_mean_ap = {
    .name = "Python:caffe.layers.detectnet.mean_ap.mAP",
    .summary = "Precision times recall (DIGITS's \"mAP\"), precision and recall of scored boxes, "
               "in percent.",
    .options = "python_param",
    .bottoms = {1, 1},
    .tops = {3, 3},
    .fixed_bottoms = CDO_BITS_FROM(0),
    .fixed_tops = CDO_BITS_FROM(0),
    .shape = mean_ap_shape,
    .forward = mean_ap_forward,
};
