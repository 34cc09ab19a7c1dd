#include "data/feed.h"

#include "base/memory.h"
#include "data/order.h"
#include "data/prefetch.h"
#include "data/scan.h"

#include <pthread.h>

enum { SKIP_STREAM, ORDER_STREAM, CUT_STREAM, PART_STREAM };
enum { EXTREMES = 3 }; /* the lowest, the narrowest and the largest */
/* Large batches are loaded one ahead. Small ones, up to this many or this much. */
enum { MAX_BATCHES_AHEAD = 16, AHEAD_BYTES = 1 << 20 };
enum { MAX_WORKERS = 32, MAX_GRAIN = 16, VALUES_PER_SPAN = 1 << 16 };
/* As measured: the stack and heap that a worker touches, and a decoder's tables. */
enum { WORKER_BYTES = 48 << 10, DECODER_BYTES = 128 << 10 };

typedef struct sample {
    cdo_piece image, labels;
} sample;

struct cdo_feed {
    cdo_feed_options options;
    cdo_label_range image_range;
    cdo_shape first, current; /* the first item as stored, and a sample of the batch in hand */
    bool sizes_may_differ, shapes_may_differ; /* of items, and of batches */
    int64_t count, skip;                      /* 0 until the dataset is counted */
    int64_t held_bytes, loader_bytes;         /* the second is allowed for each worker's buffers */
    int extreme_count;
    int64_t extreme_passes[EXTREMES];

    cdo_prefetch_options ahead;
    cdo_prefetch *prefetch;
    cdo_loader *loaders; /* by worker */
    sample *samples;     /* draw k is in k % capacity */
};

static cdo_status check_image(const cdo_feed *feed, const cdo_view *image, cdo_error *err)
{
    cdo_shape shape = cdo_view_shape(image);
    bool same_channels = shape.dim[0] == feed->first.dim[0];
    if (!cdo_shape_equal(&shape, &feed->first) && !(feed->sizes_may_differ && same_channels))
        return cdo_refuse(err, "it is %s (channels x height x width), but the first is %s; %s",
                          cdo_shape_text(&shape).text, cdo_shape_text(&feed->first).text,
                          same_channels ? feed->options.size_remedy
                                        : "store one kind, or for encoded images set force_color");
    CDO_TRY(cdo_transform_check(feed->options.transform, image, err));
    return cdo_label_range_check(&feed->image_range, image, err);
}

/* All that can go wrong with an item does so here, for batches and scans alike. */
static cdo_status load_item(const cdo_feed *feed, cdo_loader *loader, int64_t index, cdo_error *err)
{
    const cdo_dataset *dataset = feed->options.dataset;
    CDO_TRY(dataset->load(dataset, loader, index, err));
    if (check_image(feed, &loader->image, err) != CDO_OK)
        return dataset->blame(dataset, loader, index, err);
    return CDO_OK;
}

static cdo_random stream_of(const cdo_feed *feed, int purpose, int64_t number)
{
    return cdo_random_fork(cdo_random_fork(feed->options.random, (uint64_t)purpose),
                           (uint64_t)number);
}

static int64_t item_of(const cdo_feed *feed, int64_t draw)
{
    const cdo_dataset *dataset = feed->options.dataset;
    if (dataset->pick)
        return dataset->pick(dataset, draw % feed->options.batch,
                             stream_of(feed, ORDER_STREAM, draw));
    int64_t epoch = (draw + feed->skip) / feed->count, place = (draw + feed->skip) % feed->count;
    return feed->options.shuffle
               ? cdo_permute(stream_of(feed, ORDER_STREAM, epoch), feed->count, place)
               : place;
}

static cdo_status load_draw(void *context, int worker, int64_t draw, cdo_error *err)
{
    const cdo_feed *feed = context;
    cdo_loader *loader = &feed->loaders[worker];
    sample *s = &feed->samples[draw % feed->ahead.capacity];
    loader->stream = stream_of(feed, PART_STREAM, draw);
    CDO_TRY(load_item(feed, loader, item_of(feed, draw), err));
    cdo_cut cut = cdo_transform_choose(feed->options.transform, &loader->image,
                                       stream_of(feed, CUT_STREAM, draw));
    CDO_TRY(cdo_transform_rescale(feed->options.transform, &loader->image, &cut, &loader->rescaler,
                                  err));
    CDO_TRY(cdo_piece_cut(&s->image, &loader->image, cut, err));
    if (!feed->options.dataset->has_masks)
        cut = (cdo_cut){.window = {.height = 1, .width = 1}};
    return cdo_piece_cut(&s->labels, &loader->labels, cut, err);
}

static void plan_ahead(cdo_feed *feed, const cdo_loader *loader)
{
    const cdo_feed_options *o = &feed->options;
    int64_t pixels = cdo_shape_span(&feed->current, 1, 3);
    int64_t sample_bytes = cdo_shape_count(&feed->current) * loader->image.type +
                           (o->dataset->has_masks ? pixels : 1) * loader->labels.type +
                           (int64_t)sizeof(sample) + CDO_CACHE_LINE;
    int64_t workers = cdo_clamp(o->threads, 1, MAX_WORKERS);
    int64_t batches =
        cdo_clamp(AHEAD_BYTES / cdo_size_mul(sample_bytes, o->batch), 1, MAX_BATCHES_AHEAD);
    int64_t capacity = cdo_max(batches * o->batch, workers);
    feed->ahead = (cdo_prefetch_options){.workers = (int)workers,
                                         .capacity = capacity,
                                         .grain = cdo_clamp(o->batch / (2 * workers), 1, MAX_GRAIN),
                                         .load = load_draw,
                                         .context = feed};
    int64_t stored_bytes = cdo_shape_count(&feed->first) * loader->image.type;
    int64_t worker_bytes = WORKER_BYTES + (loader->cursor ? stored_bytes : 0);
    feed->loader_bytes = cdo_loader_bytes(loader);
    if (loader->picture.pixels.data) { /* half as much again for a larger one */
        feed->loader_bytes += feed->loader_bytes / 2;
        worker_bytes += DECODER_BYTES;
    }
    worker_bytes += feed->loader_bytes;
    if (o->transform->ratio_count) /* a rescaler's result, and at most as much twice over */
        worker_bytes += 3 * cdo_shape_count(&feed->current);
    int64_t mean_bytes = cdo_shape_count(&o->transform->mean_shape) * CDO_FLOAT32;
    feed->held_bytes = cdo_size_add(cdo_size_mul(capacity, sample_bytes),
                                    workers * worker_bytes + mean_bytes + o->dataset->held_bytes);
}

static cdo_status inspect_first(cdo_feed *feed, cdo_loader *loader, cdo_error *err)
{
    const cdo_dataset *dataset = feed->options.dataset;
    const cdo_transform *transform = feed->options.transform;
    CDO_TRY(dataset->load(dataset, loader, 0, err));
    feed->first = feed->current = cdo_view_shape(&loader->image);
    if (check_image(feed, &loader->image, err) != CDO_OK)
        return dataset->blame(dataset, loader, 0, err);
    if (transform->crop_height)
        feed->current =
            CDO_SHAPE(feed->first.dim[0], transform->crop_height, transform->crop_width);
    feed->shapes_may_differ = feed->options.batch == 1 && !transform->crop_height;
    feed->sizes_may_differ = feed->options.batch == 1 || transform->crop_height;
    plan_ahead(feed, loader);
    return CDO_OK;
}

cdo_status cdo_feed_open(const cdo_feed_options *options, cdo_feed **feed, cdo_error *err)
{
    CDO_TRY(CDO_ALLOC(*feed, 1, err));
    (*feed)->options = *options;
    cdo_loader loader = {0};
    cdo_status status = inspect_first(*feed, &loader, err);
    cdo_loader_release(&loader);
    if (status != CDO_OK) {
        cdo_feed_close(*feed);
        *feed = NULL;
    }
    return status;
}

static void release_loaders(cdo_loader *loaders, int count)
{
    for (int i = 0; loaders && i < count; i++)
        cdo_loader_release(&loaders[i]);
    cdo_free(loaders);
}

void cdo_feed_close(cdo_feed *feed)
{
    if (!feed)
        return;
    cdo_prefetch_stop(feed->prefetch);
    release_loaders(feed->loaders, feed->ahead.workers);
    for (int64_t i = 0; feed->samples && i < feed->ahead.capacity; i++) {
        cdo_buffer_release(&feed->samples[i].image.values);
        cdo_buffer_release(&feed->samples[i].labels.values);
    }
    cdo_free(feed->samples);
    cdo_free(feed);
}

int64_t cdo_feed_held_bytes(const cdo_feed *feed)
{
    return feed->held_bytes;
}

void cdo_feed_expect_labels(cdo_feed *feed, cdo_label_range images, cdo_label_range labels)
{
    const cdo_transform *t = feed->options.transform;
    if (t->scale == 1 && !t->mean_count &&
        !t->mean_file) /* else stored values are not the labels */
        feed->image_range = images;
    feed->options.dataset->label_range = labels;
}

cdo_shape cdo_feed_shape(const cdo_feed *feed)
{
    const int64_t *dim = feed->current.dim;
    return CDO_SHAPE(feed->options.batch, dim[0], dim[1], dim[2]);
}

static cdo_status count_items(cdo_feed *feed, cdo_error *err)
{
    if (feed->options.rand_skip)
        feed->skip = cdo_random_below(stream_of(feed, SKIP_STREAM, 0), 0, feed->options.rand_skip);
    return feed->options.dataset->count(feed->options.dataset, &feed->count, err);
}

static cdo_status wait_for(cdo_feed *feed, int64_t first, cdo_error *err)
{
    if (!feed->prefetch) {
        CDO_TRY(count_items(feed, err));
        if (!feed->loaders)
            CDO_TRY(CDO_ALLOC(feed->loaders, feed->ahead.workers, err));
        if (!feed->samples)
            CDO_TRY(CDO_ALLOC(feed->samples, feed->ahead.capacity, err));
        CDO_TRY(cdo_prefetch_start(&feed->ahead, &feed->prefetch, err));
    }
    return cdo_prefetch_wait(feed->prefetch, first, feed->options.batch, err);
}

static cdo_shape shape_of_draw(const cdo_feed *feed, int64_t draw)
{
    const cdo_piece *image = &feed->samples[draw % feed->ahead.capacity].image;
    return CDO_SHAPE(image->channels, image->cut.window.height, image->cut.window.width);
}

cdo_status cdo_feed_peek(cdo_feed *feed, int64_t pass, bool *reshaped, cdo_error *err)
{
    *reshaped = false;
    if (!feed->shapes_may_differ)
        return CDO_OK;
    int64_t draw = cdo_first_draw(pass, 1);
    CDO_TRY(wait_for(feed, draw, err));
    cdo_shape shape = shape_of_draw(feed, draw);
    *reshaped = !cdo_shape_equal(&shape, &feed->current);
    feed->current = shape;
    return CDO_OK;
}

typedef struct emission {
    const cdo_feed *feed;
    int64_t first;
    float *images, *labels;
} emission;

static void emit_planes(void *context, cdo_span planes, int thread)
{
    (void)thread;
    const emission *e = context;
    const cdo_feed *feed = e->feed;
    int64_t channels = feed->current.dim[0], pixels = cdo_shape_span(&feed->current, 1, 3);
    int64_t label_count = feed->options.dataset->has_masks ? pixels : 1;
    for (int64_t plane = planes.begin; plane < planes.end; plane++) {
        int64_t n = plane / channels, channel = plane % channels;
        const sample *s = &feed->samples[(e->first + n) % feed->ahead.capacity];
        cdo_piece_emit(&s->image, channel, feed->options.transform, e->images + plane * pixels);
        if (channel == 0 && e->labels)
            cdo_piece_emit(&s->labels, 0, NULL, e->labels + n * label_count);
    }
}

cdo_status cdo_feed_read(cdo_feed *feed, int64_t pass, float *images, float *labels,
                         cdo_threads *threads, cdo_error *err)
{
    int64_t batch = feed->options.batch;
    emission e = {feed, cdo_first_draw(pass, batch), images, labels};
    CDO_TRY(wait_for(feed, e.first, err));
    cdo_shape shape = shape_of_draw(feed, e.first);
    if (!cdo_shape_equal(&shape, &feed->current))
        return cdo_refuse(err, "a sample of \"%s\" is %s, where the net is shaped for %s; %s",
                          feed->options.source, cdo_shape_text(&shape).text,
                          cdo_shape_text(&feed->current).text, feed->options.size_remedy);
    int64_t grain = cdo_ceil_div(VALUES_PER_SPAN, cdo_shape_span(&shape, 1, 3));
    cdo_parallel_for(threads, batch * shape.dim[0], grain, emit_planes, &e);
    cdo_prefetch_advance(feed->prefetch, e.first + batch);
    return CDO_OK;
}

cdo_status cdo_feed_blame_shape(const cdo_feed *feed, int64_t pass, cdo_error *err)
{
    const cdo_dataset *dataset = feed->options.dataset;
    int64_t index = item_of(feed, cdo_first_draw(pass, 1));
    cdo_loader loader = {0};
    cdo_error cause;
    if (dataset->load(dataset, &loader, index, &cause) == CDO_OK) {
        (void)cdo_refuse(&cause, "it is %s, and the first is %s; %s",
                         cdo_shape_text(&feed->current).text, cdo_shape_text(&feed->first).text,
                         feed->options.size_remedy);
        dataset->blame(dataset, &loader, index, &cause);
        cdo_error_append(err, "\n  The net was reshaped for %s", cause.message);
    }
    cdo_loader_release(&loader);
    return err->status;
}

/* The item that goes furthest by some measure; the earliest of equals. */
typedef struct extreme {
    int64_t measure, index;
} extreme;

typedef struct survey {
    const cdo_feed *feed;
    bool whole;    /* in stored order, or else by draw */
    int64_t first; /* draw */
    cdo_loader *loaders;
    pthread_mutex_t lock;
    extreme extremes[EXTREMES];
} survey;

static void note_size(survey *s, const cdo_view *image, int64_t index)
{
    int64_t measures[EXTREMES] = {-image->height, -image->width, image->height * image->width};
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < EXTREMES; i++) {
        extreme *e = &s->extremes[i];
        if (!e->measure || measures[i] > e->measure ||
            (measures[i] == e->measure && index < e->index))
            *e = (extreme){measures[i], index};
    }
    pthread_mutex_unlock(&s->lock);
}

static cdo_status check_item(void *context, int thread, int64_t number, cdo_error *err)
{
    survey *s = context;
    const cdo_feed *feed = s->feed;
    const int64_t *probes = feed->options.dataset->probes;
    int64_t index = !s->whole ? item_of(feed, s->first + number) : probes ? probes[number] : number;
    if (feed->options.dataset->check)
        CDO_TRY(
            feed->options.dataset->check(feed->options.dataset, &s->loaders[thread], index, err));
    CDO_TRY(load_item(feed, &s->loaders[thread], index, err));
    cdo_shape shape = cdo_view_shape(&s->loaders[thread].image);
    if (feed->shapes_may_differ && !cdo_shape_equal(&shape, &feed->first))
        note_size(s, &s->loaders[thread].image, index);
    return CDO_OK;
}

static void note_large_items(const survey *s, int loader_count, const cdo_log *log)
{
    enum { WORTH_NOTING_BYTES = 4 << 20 };
    const cdo_feed *feed = s->feed;
    int64_t largest = 0;
    for (int i = 0; i < loader_count; i++)
        largest = cdo_max(largest, cdo_loader_bytes(&s->loaders[i]));
    int64_t excess = (largest - feed->loader_bytes) * feed->ahead.workers;
    if (excess > WORTH_NOTING_BYTES)
        cdo_note(log,
                 "%s has pictures much larger than its first, so decoding may take %s more "
                 "memory than planned. List the largest first, or resize them.",
                 feed->options.source, cdo_bytes_text(excess).text);
}

cdo_status cdo_feed_scan(cdo_feed *feed, cdo_span passes, cdo_threads *threads, const cdo_log *log,
                         cdo_error *err)
{
    if (!feed->prefetch)
        CDO_TRY(count_items(feed, err));
    const cdo_dataset *dataset = feed->options.dataset;
    int64_t all = dataset->probes ? dataset->probe_count : feed->count;
    int64_t draws = cdo_size_mul(passes.end - passes.begin, feed->options.batch);
    survey s = {.feed = feed,
                .whole = draws >= all,
                .first = cdo_first_draw(passes.begin, feed->options.batch),
                .lock = PTHREAD_MUTEX_INITIALIZER};
    CDO_TRY(CDO_ALLOC(s.loaders, cdo_threads_count(threads), err));
    cdo_scan scan = {feed->options.source, cdo_min(draws, all), check_item, &s, threads, log};
    cdo_status status = cdo_scan_run(&scan, err);
    note_large_items(&s, cdo_threads_count(threads), log);
    release_loaders(s.loaders, cdo_threads_count(threads));
    pthread_mutex_destroy(&s.lock);
    feed->extreme_count = 0;
    for (int i = 0; i < EXTREMES && s.extremes[i].measure; i++) {
        int64_t pass = s.first; /* the batch is 1 */
        while (item_of(feed, pass) != s.extremes[i].index)
            pass++;
        feed->extreme_passes[feed->extreme_count++] = pass;
    }
    return status;
}

int cdo_feed_extreme_passes(const cdo_feed *feed, const int64_t **passes)
{
    *passes = feed->extreme_passes;
    return feed->extreme_count;
}
