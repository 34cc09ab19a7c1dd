#include "layers/nvcaffe/warp.h"

#include "layers/options.h"

#include <math.h>

enum { X, Y };

cdo_warp cdo_warp_stretch(const int64_t from[2], const int64_t to[2])
{
    return (cdo_warp){.from = {from[X], from[Y]},
                      .to = {to[X], to[Y]},
                      .scaled = {(double)to[X], (double)to[Y]},
                      .cosine = 1,
                      .canvas = {(double)to[X], (double)to[Y]}};
}

void cdo_warp_rotate(cdo_warp *warp, double degrees)
{
    double angle = degrees * acos(-1) / 180;
    warp->sine = sin(angle);
    warp->cosine = cos(angle);
    for (int axis = X; axis <= Y; axis++)
        warp->canvas[axis] = round(warp->scaled[axis] * fabs(warp->cosine) +
                                   warp->scaled[1 - axis] * fabs(warp->sine));
}

/* In float, as in the fork: the last bits decide which true boxes count as duplicates. */
cdo_rect cdo_warp_box(const cdo_warp *warp, cdo_rect box)
{
    if (warp->flip) /* the fork's flip is a pixel off */
        box.start[X] = (float)warp->from[X] - box.start[X] - box.size[X] - 1;
    double centre[2];
    for (int axis = X; axis <= Y; axis++) {
        float factor = (float)warp->scaled[axis] / (float)warp->from[axis];
        box.start[axis] *= factor;
        box.size[axis] *= factor;
        centre[axis] = box.start[axis] + (box.size[axis] - warp->scaled[axis]) / 2;
    }
    double turned[] = {centre[X] * warp->cosine - centre[Y] * warp->sine,
                       centre[X] * warp->sine + centre[Y] * warp->cosine};
    for (int axis = X; axis <= Y; axis++) {
        if (warp->sine != 0)
            box.start[axis] = (float)(turned[axis] + (warp->canvas[axis] - box.size[axis]) / 2);
        box.start[axis] -= (float)warp->offset[axis];
    }
    return box;
}

/* The four pixels along one axis that make a new one. */
typedef struct taps {
    int64_t at[4];
    float weight[4];
} taps;

/* The cubic with a = -0.75, within a pixel of its centre and from there to two. */
static float inner_weight(float t)
{
    return (1.25f * t - 2.25f) * t * t + 1;
}

static float outer_weight(float t)
{
    return ((-0.75f * t + 3.75f) * t - 6) * t + 3;
}

/* For a place given from the centre of the scaled image. */
static taps taps_at(const cdo_warp *warp, int axis, double place)
{
    if (!(fabs(place) < warp->scaled[axis] / 2))
        return (taps){0};
    double size = (double)warp->from[axis], side = axis == X && warp->flip ? -1 : 1;
    double source = side * place * size / warp->scaled[axis] + (size - 1) / 2;
    double whole = floor(source);
    float t = (float)(source - whole);
    taps found = {
        .weight = {outer_weight(1 + t), inner_weight(t), inner_weight(1 - t), outer_weight(2 - t)}};
    for (int k = 0; k < 4; k++)
        found.at[k] = cdo_clamp((int64_t)whole + k - 1, 0, warp->from[axis] - 1);
    return found;
}

/* The middle of an output pixel, from the centre of the canvas. */
static double on_canvas(const cdo_warp *warp, int axis, int64_t pixel)
{
    return (double)pixel + 0.5 + warp->offset[axis] - warp->canvas[axis] / 2;
}

static float blend(const taps *t, const float *row)
{
    return t->weight[0] * row[t->at[0]] + t->weight[1] * row[t->at[1]] +
           t->weight[2] * row[t->at[2]] + t->weight[3] * row[t->at[3]];
}

typedef struct job {
    const cdo_warp *warp;
    int64_t planes;
    const float *from;
    float *to;
    const taps *columns;
    float *lines; /* one of the old width for each new row */
} job;

static void blend_rows(const taps *t, const float *plane, int64_t width, float *restrict line)
{
    const float *a = plane + t->at[0] * width, *b = plane + t->at[1] * width,
                *c = plane + t->at[2] * width, *d = plane + t->at[3] * width;
    for (int64_t x = 0; x < width; x++)
        line[x] =
            t->weight[0] * a[x] + t->weight[1] * b[x] + t->weight[2] * c[x] + t->weight[3] * d[x];
}

/* Without a rotation, the axes are filtered one after the other. */
static void upright_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const job *j = context;
    const int64_t *from = j->warp->from, *to = j->warp->to;
    float *line = j->lines + rows.begin * from[X];
    for (int64_t y = rows.begin; y < rows.end; y++) {
        taps down = taps_at(j->warp, Y, on_canvas(j->warp, Y, y));
        for (int64_t plane = 0; plane < j->planes; plane++) {
            blend_rows(&down, j->from + plane * from[Y] * from[X], from[X], line);
            float *row = j->to + (plane * to[Y] + y) * to[X];
            for (int64_t x = 0; x < to[X]; x++)
                row[x] = blend(&j->columns[x], line);
        }
    }
}

static void rotated_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const job *j = context;
    const cdo_warp *warp = j->warp;
    const int64_t *from = warp->from, *to = warp->to;
    for (int64_t y = rows.begin; y < rows.end; y++)
        for (int64_t x = 0; x < to[X]; x++) {
            double u = on_canvas(warp, X, x), v = on_canvas(warp, Y, y);
            taps across = taps_at(warp, X, u * warp->cosine + v * warp->sine);
            taps down = taps_at(warp, Y, v * warp->cosine - u * warp->sine);
            for (int64_t plane = 0; plane < j->planes; plane++) {
                float sum = 0;
                for (int k = 0; k < 4; k++)
                    sum += down.weight[k] *
                           blend(&across, j->from + (plane * from[Y] + down.at[k]) * from[X]);
                j->to[(plane * to[Y] + y) * to[X] + x] = sum;
            }
        }
}

int64_t cdo_warp_scratch_bytes(const cdo_warp *warp)
{
    return cdo_size_add(cdo_size_mul(warp->to[X], sizeof(taps)),
                        cdo_size_mul(cdo_size_mul(warp->to[Y], warp->from[X]), sizeof(float)));
}

void cdo_warp_planes(const cdo_warp *warp, int64_t planes, const float *from, float *to,
                     void *scratch, cdo_threads *threads)
{
    taps *columns = scratch;
    bool upright = warp->sine == 0;
    for (int64_t x = 0; upright && x < warp->to[X]; x++)
        columns[x] = taps_at(warp, X, on_canvas(warp, X, x));
    job j = {warp, planes, from, to, columns, (float *)(columns + warp->to[X])};
    cdo_parallel_for(threads, warp->to[Y], cdo_grain(planes * warp->to[X]),
                     upright ? upright_rows : rotated_rows, &j);
}
