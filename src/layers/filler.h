/* Caffe's fillers: the first values of a parameter, and DummyData's tops. */
#ifndef CDO_LAYERS_FILLER_H
#define CDO_LAYERS_FILLER_H

#include "base/memory.h"
#include "base/random.h"
#include "base/threads.h"
#include "formats/message.h"

typedef struct cdo_filler {
    const struct cdo_filler_type *type;
    cdo_msg options;     /* its FillerParameter, unless made by cdo_filler_constant */
    float value;         /* of a constant */
    const float *values; /* from a file, for the whole blob */
} cdo_filler;

cdo_filler cdo_filler_constant(float value);
/* Reads a FillerParameter, and refuses one that is unknown, impossible, or unfit for `shape`. */
cdo_status cdo_filler_read(cdo_msg options, const cdo_shape *shape, cdo_pool *pool,
                           cdo_filler *filler, cdo_error *err);
/* Whether the values depend on the stream. */
bool cdo_filler_is_random(const cdo_filler *filler);
bool cdo_filler_is_zero(const cdo_filler *filler);
/* Whether it makes a mask that is the same for every sample. */
bool cdo_filler_is_mask(const cdo_filler *filler);
/* The values depend on the stream alone, not on the threads. */
void cdo_filler_fill(const cdo_filler *filler, const cdo_shape *shape, float *data,
                     cdo_random stream, cdo_threads *threads);

#endif
