/* Building a net as far as it can be built, to look at and not to run. A layer that cannot be set
 * up, because its data is absent or its type unknown, is replaced by a stand-in with the same
 * bottoms and tops. */
#ifndef CDO_TASKS_INSPECT_SURVEY_H
#define CDO_TASKS_INSPECT_SURVEY_H

#include "graph/net.h"

typedef enum cdo_sight {
    CDO_SEEN,    /* the layer itself was set up */
    CDO_ASSUMED, /* a source whose shapes come from its options or from the caller */
    CDO_UNSEEN   /* its shapes are unknown */
} cdo_sight;

typedef struct cdo_surveyed_layer {
    cdo_msg proto; /* a stand-in's cdo_layer has none */
    cdo_sight sight;
    const char *problem; /* why it could not be set up; NULL if that is an earlier layer's doing */
    bool at_fault;       /* the problem is in the net, and not just in its data */
} cdo_surveyed_layer;

typedef struct cdo_survey {
    cdo_net *net;
    cdo_surveyed_layer *layers; /* as in the net */
    cdo_pool pool;
} cdo_survey;

/* `options->inputs` may name the tops of data layers too. Fails only if the layers cannot even be
 * wired together. Close the survey in either case. */
cdo_status cdo_survey_open(cdo_survey *survey, cdo_msg proto, const cdo_net_options *options,
                           cdo_error *err);
void cdo_survey_close(cdo_survey *survey);

/* NULL if it is unknown. */
const cdo_shape *cdo_survey_top_shape(const cdo_survey *survey, int layer, int top);

/* The work of one forward pass. `operations` counts a multiply-add as two, and anything else as one
 * for each value that it reads. Both are -1 if unknown. */
typedef struct cdo_work {
    int64_t multiply_adds, operations;
} cdo_work;

cdo_work cdo_survey_work(const cdo_survey *survey, int index);

#endif
