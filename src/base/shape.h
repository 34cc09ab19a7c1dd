/* The shape of a blob, always in Caffe's order of axes. */
#ifndef CDO_BASE_SHAPE_H
#define CDO_BASE_SHAPE_H

#include "base/size.h"
#include "base/text.h"

enum { CDO_MAX_RANK = 8 };

/* The most values in one blob. Every shape in a net has passed cdo_shape_valid, so byte counts
 * and indices derived from it cannot overflow. */
#define CDO_MAX_COUNT (INT64_C(1) << 44)

typedef struct cdo_shape {
    int rank; /* 0 for a scalar, which holds one value */
    int64_t dim[CDO_MAX_RANK];
} cdo_shape;

/* CDO_SHAPE(2, 3, 5) */
#define CDO_SHAPE(...)                                                                             \
    ((cdo_shape){.rank = CDO_COUNT_OF(((int64_t[]){__VA_ARGS__})), .dim = {__VA_ARGS__}})
#define CDO_SCALAR ((cdo_shape){0})

/* The product of axes [from, to), clipped to the rank. Saturates at CDO_HUGE. */
int64_t cdo_shape_span(const cdo_shape *shape, int from, int to);
int64_t cdo_shape_count(const cdo_shape *shape);
/* Of that many floats. Saturates likewise. */
int64_t cdo_shape_bytes(const cdo_shape *shape);
/* An axis, or 1 past the rank, as Caffe's num(), channels(), height() and width() give. */
int64_t cdo_shape_dim(const cdo_shape *shape, int axis);
bool cdo_shape_equal(const cdo_shape *a, const cdo_shape *b);
/* No negative axis, and at most CDO_MAX_COUNT values even with empty axes left out. */
bool cdo_shape_valid(const cdo_shape *shape);
/* "4 x 3 x 32 x 32", or "a scalar". */
cdo_phrase cdo_shape_text(const cdo_shape *shape);

#endif
