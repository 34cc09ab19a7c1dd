#include "layers/tensors/moves.h"

#include "layers/options.h"

#include <string.h>

static void move_run(const float *restrict from, float *restrict to, int64_t count, bool add)
{
    if (!add) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        to[i] += from[i];
}

/* The span counts values, not rows, so that a few long rows are shared out too. */
static void move_rows(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_rows *rows = context;
    int64_t row = span.begin / rows->length, column = span.begin % rows->length;
    for (int64_t left = span.end - span.begin; left > 0; row++, column = 0) {
        int64_t run = cdo_min(left, rows->length - column);
        move_run(rows->from + row * rows->from_pitch + column,
                 rows->to + row * rows->to_pitch + column, run, rows->add);
        left -= run;
    }
}

void cdo_rows_move(cdo_threads *threads, cdo_rows rows)
{
    if (rows.count > 0 && rows.length > 0)
        cdo_parallel_for(threads, rows.count * rows.length, cdo_grain(1), move_rows, &rows);
}

void cdo_values_move(cdo_threads *threads, const float *from, float *to, int64_t count, bool add)
{
    cdo_rows_move(threads,
                  (cdo_rows){.count = 1, .length = count, .from = from, .to = to, .add = add});
}

void cdo_samples_return(cdo_threads *threads, const cdo_tensor *dy, const int64_t *sources,
                        float *dx)
{
    if (!dx || !dy->data)
        return;
    int64_t length = cdo_shape_span(&dy->shape, 1, CDO_MAX_RANK);
    for (int64_t i = 0; i < dy->shape.dim[0]; i++)
        cdo_values_move(threads, dy->data + i * length, dx + sources[i] * length, length, true);
}

static void move_parts(cdo_threads *threads, const cdo_tensor *whole, const cdo_tensor *parts,
                       int count, int axis, bool join, bool add)
{
    int64_t outer = cdo_shape_span(&whole->shape, 0, axis);
    int64_t pitch = cdo_shape_span(&whole->shape, axis, CDO_MAX_RANK);
    float *at = whole->data;
    for (int i = 0; i < count; i++) {
        float *part = parts[i].data;
        int64_t length = cdo_shape_span(&parts[i].shape, axis, CDO_MAX_RANK);
        if (part)
            cdo_rows_move(threads, join ? (cdo_rows){outer, length, part, at, length, pitch, add}
                                        : (cdo_rows){outer, length, at, part, pitch, length, add});
        at += length;
    }
}

void cdo_parts_join(cdo_threads *threads, const cdo_tensor *parts, int count,
                    const cdo_tensor *whole, int axis, bool add)
{
    move_parts(threads, whole, parts, count, axis, true, add);
}

void cdo_parts_cut(cdo_threads *threads, const cdo_tensor *whole, const cdo_tensor *parts,
                   int count, int axis, bool add)
{
    move_parts(threads, whole, parts, count, axis, false, add);
}

/* The axes of the result, and how far one step along each moves through the source. */
typedef struct walk {
    int rank;
    int64_t dim[CDO_MAX_RANK + 1], step[CDO_MAX_RANK + 1];
    const float *from;
    float *to;
    bool add;
} walk;

/* Axes that stay neighbours merge, so that rows are as long as they can be. */
static void walk_append(walk *w, int64_t dim, int64_t step)
{
    int last = w->rank - 1;
    if (dim == 1)
        return;
    if (w->dim[last] == 1 || w->step[last] == dim * step) {
        w->dim[last] *= dim;
        w->step[last] = step;
    } else {
        w->dim[w->rank] = dim;
        w->step[w->rank++] = step;
    }
}

static void gather_rows(void *context, cdo_span span, int thread)
{
    (void)thread;
    const walk *w = context;
    int64_t length = w->dim[w->rank - 1], step = w->step[w->rank - 1];
    for (int64_t row = span.begin; row < span.end; row++) {
        const float *from = w->from;
        int64_t rest = row;
        for (int axis = w->rank - 2; axis >= 0; rest /= w->dim[axis--])
            from += rest % w->dim[axis] * w->step[axis];
        float *to = w->to + row * length;
        if (step == 1)
            move_run(from, to, length, w->add);
        else
            for (int64_t i = 0; i < length; i++)
                to[i] = w->add ? to[i] + from[i * step] : from[i * step];
    }
}

void cdo_axes_reorder(cdo_threads *threads, const float *from, const cdo_shape *shape,
                      const int *order, float *to, bool add)
{
    int64_t count = cdo_shape_count(shape);
    if (count == 0)
        return;
    walk w = {.rank = 1, .dim = {1}, .step = {1}, .from = from, .to = to, .add = add};
    for (int i = 0; i < shape->rank; i++)
        walk_append(&w, shape->dim[order[i]], cdo_shape_span(shape, order[i] + 1, CDO_MAX_RANK));
    int64_t length = w.dim[w.rank - 1];
    cdo_parallel_for(threads, count / length, cdo_grain(length), gather_rows, &w);
}
