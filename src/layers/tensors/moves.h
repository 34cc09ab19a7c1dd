/* Moving values about, on all threads: the work of most layers in this folder. */
#ifndef CDO_LAYERS_TENSORS_MOVES_H
#define CDO_LAYERS_TENSORS_MOVES_H

#include "layers/call.h"

/* `count` rows of `length` values, which start a pitch apart. No two rows of `to` overlap. */
typedef struct cdo_rows {
    int64_t count, length;
    const float *from;
    float *to;
    int64_t from_pitch, to_pitch;
    bool add; /* to += from, in place of to = from */
} cdo_rows;

void cdo_rows_move(cdo_threads *threads, cdo_rows rows);
/* A single row. */
void cdo_values_move(cdo_threads *threads, const float *from, float *to, int64_t count, bool add);

/* Adds sample i of `dy` to sample sources[i] of `dx`, unless the data of either is NULL. */
void cdo_samples_return(cdo_threads *threads, const cdo_tensor *dy, const int64_t *sources,
                        float *dx);

/* `whole` is `parts` laid end to end along `axis`. Both skip a part whose data is NULL. */
void cdo_parts_join(cdo_threads *threads, const cdo_tensor *parts, int count,
                    const cdo_tensor *whole, int axis, bool add);
void cdo_parts_cut(cdo_threads *threads, const cdo_tensor *whole, const cdo_tensor *parts,
                   int count, int axis, bool add);

/* Axis i of `to` is axis order[i] of `from`, whose shape is `shape`. */
void cdo_axes_reorder(cdo_threads *threads, const float *from, const cdo_shape *shape,
                      const int *order, float *to, bool add);

#endif
