/* Max and average pooling. A maximum keeps one byte a value: which tap of its window won. Backward
 * gathers, each input pixel asking the windows that cover it, so no two threads write one place. */
#include "backends/cpu/kernels/kernels.h"

enum { NO_WINNER = 255 };

typedef struct axis {
    int64_t in, out, kernel, stride, pad;
} axis;

typedef struct config {
    axis down, across;
    int64_t channels, byte_pitch;
    bool average;
} config;

INLINE int64_t window_start(const axis *a, int64_t out)
{
    return out * a->stride - a->pad;
}

/* The inputs that a window reads. */
INLINE cdo_span window_of(const axis *a, int64_t out)
{
    return (cdo_span){cdo_max(window_start(a, out), 0),
                      cdo_min(window_start(a, out) + a->kernel, a->in)};
}

/* The windows that read an input. */
INLINE cdo_span readers_of(const axis *a, int64_t in)
{
    return (cdo_span){cdo_ceil_div(cdo_max(in + a->pad - a->kernel + 1, 0), a->stride),
                      cdo_min((in + a->pad) / a->stride + 1, a->out)};
}

/* An average counts the padding, but not what overhangs it. */
INLINE float share_of(const config *c, int64_t y, int64_t x)
{
    int64_t height = cdo_min(c->down.kernel, c->down.in + c->down.pad - window_start(&c->down, y));
    int64_t width =
        cdo_min(c->across.kernel, c->across.in + c->across.pad - window_start(&c->across, x));
    return height > 0 && width > 0 ? 1.0f / (float)cdo_size_mul(height, width) : 0;
}

static void average_pixel(const cdo_call *call, const float *image, int64_t y, int64_t x,
                          int64_t row)
{
    const config *c = call->kernel->config;
    cdo_span down = window_of(&c->down, y), across = window_of(&c->across, x);
    int64_t channels = c->channels, width = c->across.in;
    float share = share_of(c, y, x), *to = call->y->data + row * call->y->pitch;
    for (int64_t v = 0; v < channels; v += LANES) {
        vf sum = {0};
        for (int64_t i = down.begin; i < down.end; i++) {
            vf line = {0};
            for (int64_t k = across.begin; k < across.end; k++)
                line += vf_load_n(image + (i * width + k) * channels + v, channels - v);
            sum += line;
        }
        vf_store_n(to + v, sum * share, channels - v);
    }
}

/* The pixels of one window, in the order in which ties are settled. */
typedef struct window {
    int count;
    const float *rows[NO_WINNER];
    float taps[NO_WINNER], places[NO_WINNER];
} window;

/* The first maximum or else the last NaN, and the `labels` entry of the pixel that gave it. */
INLINE vf find_maximum(const window *w, const float *labels, int64_t v, int64_t lanes, vf *label)
{
    vf best = vf_load_n(w->rows[0] + v, lanes);
    vi winner = (vi)vf_splat(labels[0]);
    for (int i = 1; i < w->count; i++) {
        vf value = vf_load_n(w->rows[i] + v, lanes);
        vi lost = value != value; /* NOLINT(misc-redundant-expression) */
        vi better = (value > best) | lost;
        winner = (better & (vi)vf_splat(labels[i])) | (~better & winner);
        best = (vf)((vi)vf_max(value, best) | lost);
    }
    *label = (vf)winner;
    return best;
}

static void maximum_pixel(const cdo_call *call, const float *image, int64_t y, int64_t x,
                          int64_t row)
{
    const config *c = call->kernel->config;
    cdo_span down = window_of(&c->down, y), across = window_of(&c->across, x);
    int64_t channels = c->channels;
    window w;
    w.count = 0;
    for (int64_t i = down.begin; i < down.end; i++)
        for (int64_t k = across.begin; k < across.end; k++, w.count++) {
            w.rows[w.count] = image + (i * c->across.in + k) * channels;
            w.places[w.count] = (float)(i * c->across.in + k);
            w.taps[w.count] = (float)((i - window_start(&c->down, y)) * c->across.kernel + k -
                                      window_start(&c->across, x));
        }
    float *to = call->y->data + row * call->y->pitch;
    float *mask = call->output_count > 1 ? call->y[1].data + row * channels : NULL;
    uint8_t *winners = call->saved ? (uint8_t *)call->saved + row * c->byte_pitch : NULL;
    for (int64_t v = 0; v < channels; v += LANES) {
        vf best = {0}, tap = vf_splat(NO_WINNER), place = vf_splat(-1); /* for an empty window */
        if (w.count > 0)
            best = find_maximum(&w, w.taps, v, channels - v, &tap);
        if (w.count > 0 && mask)
            find_maximum(&w, w.places, v, channels - v, &place);
        vf_store_n(to + v, best, channels - v);
        if (winners)
            vf_store_bytes(winners + v, tap);
        if (mask)
            vf_store_n(mask + v, place, channels - v);
    }
}

static void forward_lines(void *context, cdo_span lines, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    const config *c = call->kernel->config;
    for (int64_t line = lines.begin; line < lines.end; line++) {
        const float *image =
            call->x->data + line / c->down.out * c->down.in * c->across.in * c->channels;
        int64_t y = line % c->down.out;
        for (int64_t x = 0; x < c->across.out; x++)
            (c->average ? average_pixel : maximum_pixel)(call, image, y, x,
                                                         line * c->across.out + x);
    }
}

static cdo_status forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    const config *c = call->kernel->config;
    cdo_parallel_for(call->threads, call->y->shape.dim[0] * c->down.out,
                     2 * grain_for(c->across.out * c->channels), forward_lines, (void *)call);
    return CDO_OK;
}

/* The windows that cover one input pixel, a batch at a time. */
typedef struct readers {
    int count;
    const float *dy[16];
    const uint8_t *winners[16];
    float keys[16]; /* the pixel's tap in that window, or for an average its share */
} readers;

INLINE void take_from(const config *c, const readers *r, float *dx, bool add)
{
    int64_t channels = c->channels;
    bool average = c->average;
    for (int64_t v = 0; v < channels; v += LANES) {
        vf sum = {0};
        for (int i = 0; i < r->count; i++) {
            vf dy = vf_load_n(r->dy[i] + v, channels - v);
            sum += average ? dy * r->keys[i]
                           : (vf)((vf_load_bytes(r->winners[i] + v) == r->keys[i]) & (vi)dy);
        }
        vf_put_n(dx + v, sum, channels - v, add);
    }
}

static void backward_pixel(const cdo_call *call, int64_t sample, int64_t i, int64_t k,
                           cdo_span down, float *dx)
{
    const config *c = call->kernel->config;
    cdo_span across = readers_of(&c->across, k);
    bool add = call->dx->accumulate;
    readers r;
    r.count = 0;
    for (int64_t y = down.begin; y < down.end; y++)
        for (int64_t x = across.begin; x < across.end; x++, r.count++) {
            if (r.count == CDO_COUNT_OF(r.dy)) {
                take_from(c, &r, dx, add);
                r.count = 0;
                add = true;
            }
            int64_t row = (sample * c->down.out + y) * c->across.out + x;
            r.dy[r.count] = call->dy->data + row * call->dy->pitch;
            r.winners[r.count] =
                c->average ? NULL : (const uint8_t *)call->saved + row * c->byte_pitch;
            r.keys[r.count] = c->average
                                  ? share_of(c, y, x)
                                  : (float)((i - window_start(&c->down, y)) * c->across.kernel + k -
                                            window_start(&c->across, x));
        }
    take_from(c, &r, dx, add);
}

static void backward_lines(void *context, cdo_span lines, int thread)
{
    (void)thread;
    const cdo_call *call = context;
    const config *c = call->kernel->config;
    for (int64_t line = lines.begin; line < lines.end; line++) {
        int64_t sample = line / c->down.in, i = line % c->down.in;
        cdo_span down = readers_of(&c->down, i);
        for (int64_t k = 0; k < c->across.in; k++)
            backward_pixel(call, sample, i, k, down,
                           call->dx->data + (line * c->across.in + k) * c->channels);
    }
}

static void backward(const cdo_call *call)
{
    const config *c = call->kernel->config;
    cdo_parallel_for(call->threads, call->dx->shape.dim[0] * c->down.in,
                     4 * grain_for(c->across.in * c->channels), backward_lines, (void *)call);
}

static axis axis_of(const cdo_request *request, int index)
{
    const cdo_pooling *op = &request->layers[0]->operation.pooling;
    int64_t in = request->in->dim[2 + index], out = request->out->dim[2 + index];
    return op->global ? (axis){in, out, in, 1, 0}
                      : (axis){in, out, op->kernel[index], op->stride[index], op->pad[index]};
}

cdo_status cdo_select_pooling(const cdo_choice *choice)
{
    const cdo_request *request = choice->request;
    if (request->in->rank != 4)
        return CDO_OK;
    config *c;
    CDO_TRY(CDO_NEW(choice->pool, c, 1, choice->err));
    *c = (config){.down = axis_of(request, 0),
                  .across = axis_of(request, 1),
                  .channels = channels_of(request->in),
                  .byte_pitch = vectors_in(channels_of(request->in)) * LANES,
                  .average = request->layers[0]->operation.pooling.average};
    int64_t taps = cdo_size_mul(c->down.kernel, c->across.kernel);
    if (!c->average && taps > NO_WINNER)
        return CDO_OK;
    double results = (double)cdo_shape_count(request->out);
    double cost =
        cdo_cost(8 * results * (double)taps, (double)cdo_shape_count(request->in) + results);
    *choice->kernel =
        (cdo_kernel){.algorithm = c->average ? "vector" : "byte mask",
                     .layout = CDO_NEEDS_CHANNELS_LAST,
                     .writes_views = true,
                     .repeatable = true,
                     .saved_bytes = c->average ? 0 : rows_of(request->out) * c->byte_pitch,
                     .forward_cost = cost,
                     .backward_cost = cost,
                     .forward = forward,
                     .backward = backward,
                     .config = c};
    return CDO_OK;
}
