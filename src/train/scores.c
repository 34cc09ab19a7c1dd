#include "train/scores.h"

#include <string.h>

/* An output's size may change between batches; a batch adds nothing to the elements it lacks. */
typedef struct cdo_output_sums {
    int64_t count;
    double *sums;
} output_sums;

static cdo_status add_output(output_sums *output, cdo_tensor tensor, cdo_error *err)
{
    int64_t count = cdo_shape_count(&tensor.shape);
    if (count > output->count) {
        double *grown = cdo_realloc(output->sums, count, sizeof *grown, err);
        if (!grown)
            return CDO_NO_MEMORY;
        memset(grown + output->count, 0, (size_t)(count - output->count) * sizeof *grown);
        *output = (output_sums){count, grown};
    }
    for (int64_t i = 0; i < count; i++)
        output->sums[i] += tensor.data[i];
    return CDO_OK;
}

cdo_status cdo_scores_add_batch(cdo_scores *scores, cdo_runner *runner, cdo_error *err)
{
    const cdo_net *net = scores->net;
    if (!scores->output)
        CDO_TRY(CDO_ALLOC(scores->output, net->output_count, err));
    double loss;
    CDO_TRY(cdo_runner_forward(runner, &loss, err));
    for (int i = 0; i < net->output_count; i++)
        CDO_TRY(add_output(&scores->output[i], cdo_runner_blob(runner, net->outputs[i]), err));
    scores->loss += loss;
    scores->batches++;
    return CDO_OK;
}

static void log_value(const cdo_log *log, const char *title, int64_t number, const cdo_blob *blob,
                      double value)
{
    cdo_phrase before = {""}, after = {""};
    if (title)
        cdo_phrase_add(&before, "    %s net output #%" PRId64 ": ", title, number);
    if (blob->loss_weight != 0)
        cdo_phrase_add(&after, " (* %g = %g loss)", blob->loss_weight, blob->loss_weight * value);
    cdo_info(log, "%s%s = %g%s", before.text, blob->name, value, after.text);
}

void cdo_scores_log(const cdo_scores *scores, const char *title, const cdo_log *log)
{
    const cdo_net *net = scores->net;
    int64_t number = 0;
    for (int i = 0; scores->batches && i < net->output_count; i++)
        for (int64_t k = 0; k < scores->output[i].count; k++)
            log_value(log, title, number++, &net->blobs[net->outputs[i]],
                      scores->output[i].sums[k] / (double)scores->batches);
}

void cdo_scores_release(cdo_scores *scores)
{
    for (int i = 0; scores->output && i < scores->net->output_count; i++)
        cdo_free(scores->output[i].sums);
    cdo_free(scores->output);
    *scores = (cdo_scores){.net = scores->net};
}

void cdo_outputs_log(const cdo_net *net, const cdo_runner *runner, const char *title,
                     const cdo_log *log)
{
    int64_t number = 0;
    for (int i = 0; i < net->output_count; i++) {
        cdo_tensor tensor = cdo_runner_blob(runner, net->outputs[i]);
        for (int64_t k = 0, count = cdo_shape_count(&tensor.shape); k < count; k++)
            log_value(log, title, number++, &net->blobs[net->outputs[i]], tensor.data[k]);
    }
}
