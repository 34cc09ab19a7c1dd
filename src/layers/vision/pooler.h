/* Pooling every plane of bottom 0 with one window: all of Pooling, or one level of SPP. */
#ifndef CDO_LAYERS_VISION_POOLER_H
#define CDO_LAYERS_VISION_POOLER_H

#include "layers/layer.h"

typedef enum cdo_pooler_method {
    CDO_TAKE_MAXIMUM,
    CDO_TAKE_AVERAGE,
    CDO_TAKE_SAMPLE,     /* STOCHASTIC in TRAIN: one value, with odds in proportion to it */
    CDO_TAKE_EXPECTATION /* STOCHASTIC in TEST: the mean of that */
} cdo_pooler_method;

typedef struct cdo_pooler {
    cdo_pooler_method method;
    cdo_pooling window;
    int64_t rows, columns; /* of an output plane */
    int64_t offset;        /* of the first output plane within a sample of top 0 */
} cdo_pooler;

/* Reads the field `pool`, and adds the traits that the method needs. */
cdo_pooler_method cdo_pooler_method_read(cdo_layer *layer, cdo_msg options);
/* Bottom 0 has 4 axes, and planes that the winners' positions can address. */
cdo_status cdo_pooler_check_input(const cdo_layer *layer, const cdo_shape *in, cdo_error *err);
/* The number of windows along height (0) or width (1); below 1 if none fits. */
int64_t cdo_pooler_windows(const cdo_pooling *window, int axis, int64_t size, bool round_down);
/* The part of window `index` that lies inside an axis. Multiplies `padded_size` by the length of
 * the part inside the padded axis. */
cdo_span cdo_pooler_cut(const cdo_pooling *window, int axis, int64_t index, int64_t size,
                        int64_t *padded_size);
cdo_workspace cdo_pooler_workspace(cdo_pooler_method method, const cdo_shape *out);

/* A second top, if any, gets each winner's position in its plane. */
void cdo_pooler_forward(const cdo_call *call, const cdo_pooler *pooler);
void cdo_pooler_backward(const cdo_call *call, const cdo_pooler *pooler);

#endif
