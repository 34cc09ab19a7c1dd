/* One net with its weights, ready to run: what every command but `train` works on.
 *
 *   cdo_model model;
 *   status = cdo_model_open(&model, &settings, &(cdo_model_options){path, CDO_TEST}, err);
 *   ... look at model.net, to choose the blobs to pin ...
 *   status = cdo_model_start(&model, &(cdo_run_options){0}, "a.caffemodel", CDO_FOR_SCORING, err);
 *   ... cdo_runner_blob(model.runner, ...), cdo_runner_forward(model.runner, ...) ...
 *   cdo_model_close(&model); */
#ifndef CDO_TRAIN_MODEL_H
#define CDO_TRAIN_MODEL_H

#include "train/engine.h"
#include "train/settings.h"

typedef struct cdo_model {
    cdo_settings settings;
    cdo_document *document;
    cdo_net *net;
    cdo_engine *engine; /* these two once started */
    cdo_runner *runner;
} cdo_model;

typedef struct cdo_model_options {
    const char *path; /* of the prototxt */
    cdo_phase phase;
    bool describe; /* log each layer, as Caffe does */
    /* Shapes for input blobs, in place of the declared ones. */
    int input_count;
    const cdo_named_shape *inputs;
} cdo_model_options;

/* Reads the prototxt and builds the net, but allocates no blob. The stages and level of `settings`
 * join those of the file's `state`. Call cdo_model_close afterwards, even after a failure. */
cdo_status cdo_model_open(cdo_model *model, const cdo_settings *settings,
                          const cdo_model_options *options, cdo_error *err);

/* What becomes of a layer that no weights file supplies. */
typedef enum cdo_weights_use {
    CDO_FOR_TRAINING, /* it starts from its filler */
    CDO_FOR_SCORING   /* it is refused if its filler is random or zero */
} cdo_weights_use;

/* Plans, allocates, and loads `weights`: files separated by commas, or NULL. */
cdo_status cdo_model_start(cdo_model *model, const cdo_run_options *options, const char *weights,
                           cdo_weights_use use, cdo_error *err);

void cdo_model_close(cdo_model *model);

#endif
