/* Telling files apart, and describing the binary ones. */
#include "tasks/inspect/inspect.h"

#include "data/database.h"
#include "data/image.h"
#include "formats/blob_file.h"
#include "formats/safetensors.h"
#include "formats/solver_state.h"

#include <math.h>

enum { SAMPLED_RECORDS = 1000, MOST_MEANS = 64 };

static void report_container(cdo_report *r, const char *kind, cdo_container container)
{
    cdo_report_text(r, r->root, "kind", kind);
    cdo_report_text(r, r->root, "format", container == CDO_HDF5 ? "HDF5" : "binary protobuf");
}

static cdo_status report_weights(cdo_report *r, const char *path, cdo_error *err)
{
    cdo_weights *weights;
    CDO_TRY(cdo_weights_open(path, &weights, err));
    report_container(r, "weights", weights->container);
    cdo_report_text(r, r->root, "name", weights->net_name);
    cdo_report_text(r, r->root, "dialect", cdo_dialect_name(weights->dialect));
    cJSON *rows = cdo_report_list(r, r->root, "layers");
    int64_t total = 0;
    for (int i = 0; i < weights->layer_count; i++) {
        const cdo_stored_layer *layer = &weights->layers[i];
        cJSON *row = cdo_report_object(r, rows, NULL);
        cdo_report_text(r, row, "name", layer->name);
        cdo_report_text(r, row, "type", layer->type);
        cJSON *shapes = cdo_report_list(r, row, "shapes");
        int64_t count = 0;
        for (int j = 0; j < layer->blob_count; j++) {
            const cdo_shape *shape = cdo_stored_layer_has(layer, j) ? &layer->blobs[j].shape : NULL;
            cdo_report_shape(r, shapes, NULL, shape);
            count = cdo_size_add(count, shape ? cdo_shape_count(shape) : 0);
        }
        cdo_report_count(r, row, "parameters", count);
        total = cdo_size_add(total, count);
    }
    cdo_report_count(r, r->root, "parameters", total);
    cdo_weights_close(weights);
    return CDO_OK;
}

static cdo_status report_state(cdo_report *r, const char *path, cdo_error *err)
{
    cdo_solver_state *state;
    CDO_TRY(cdo_solver_state_open(path, &state, err));
    const cdo_solver_progress *progress = &state->progress;
    report_container(r, "solver state", state->container);
    cdo_report_count(r, r->root, "iter", progress->iter);
    cdo_report_count(r, r->root, "current_step", progress->current_step);
    cdo_report_text(r, r->root, "learned_net", progress->learned_net);
    cdo_report_bool(r, r->root, "resumes_exactly", progress->resume.present);
    if (progress->resume.present) {
        cdo_phrase seed = {""}; /* as text, since many readers of JSON round at 53 bits */
        cdo_phrase_add(&seed, "%" PRIu64, progress->resume.seed);
        cdo_report_text(r, r->root, "solver_type", progress->resume.solver_type);
        cdo_report_text(r, r->root, "seed", seed.text);
    }
    cJSON *rows = cdo_report_list(r, r->root, "history");
    for (int i = 0; i < state->history_count; i++) {
        cJSON *row = cdo_report_object(r, rows, NULL);
        cdo_report_count(r, row, "index", i);
        cdo_report_shape(r, row, "shape", &state->history[i].shape);
    }
    cdo_solver_state_close(state);
    return CDO_OK;
}

static cdo_status report_blob(cdo_report *r, const char *path, cdo_error *err)
{
    cdo_shape shape;
    float *values, least = NAN, most = NAN;
    CDO_TRY(cdo_binaryproto_read(path, &shape, &values, err));
    int64_t count = cdo_shape_count(&shape), channels = cdo_shape_dim(&shape, 1), not_finite = 0;
    for (int64_t i = 0; i < count; i++) {
        least = fminf(least, values[i]);
        most = fmaxf(most, values[i]);
        not_finite += !isfinite(values[i]);
    }
    cdo_report_text(r, r->root, "kind", "blob");
    cdo_report_shape(r, r->root, "shape", &shape);
    cdo_report_number(r, r->root, "min", least);
    cdo_report_number(r, r->root, "max", most);
    if (shape.rank == 4 && shape.dim[0] == 1 && count && channels <= MOST_MEANS) {
        cJSON *means = cdo_report_list(r, r->root, "channel_means");
        for (int64_t c = 0, pixels = count / channels; c < channels; c++) {
            double sum = 0;
            for (int64_t i = 0; i < pixels; i++)
                sum += values[c * pixels + i];
            cdo_report_number(r, means, NULL, sum / (double)pixels);
        }
    }
    if (not_finite)
        cdo_report_note(r, r->root, "Values that are NaN or infinite: %" PRId64 ".", not_finite);
    cdo_free(values);
    return CDO_OK;
}

static cdo_status report_safetensors(cdo_report *r, const char *path, cdo_error *err)
{
    cdo_safetensors *file;
    CDO_TRY(cdo_safetensors_open(path, &file, err));
    cdo_report_text(r, r->root, "kind", "safetensors");
    cJSON *rows = cdo_report_list(r, r->root, "tensors");
    for (int i = 0; i < file->count; i++) {
        cJSON *row = cdo_report_object(r, rows, NULL);
        cdo_report_text(r, row, "name", file->tensors[i].name);
        cdo_report_text(r, row, "type", file->tensors[i].dtype);
        cdo_report_shape(r, row, "shape", &file->tensors[i].shape);
    }
    cdo_safetensors_close(file);
    return CDO_OK;
}

static cdo_status report_datasets(cdo_report *r, cdo_hdf5 *file, cdo_error *err)
{
    cdo_pool pool = {0};
    const char **names;
    int count;
    cdo_status status = cdo_hdf5_list(file, "/", &pool, &names, &count, err);
    cdo_report_text(r, r->root, "kind", "HDF5 data");
    cJSON *rows = cdo_report_list(r, r->root, "datasets");
    for (int i = 0; status == CDO_OK && i < count; i++) {
        cdo_shape shape;
        bool numbers = cdo_hdf5_shape(file, names[i], &shape, err) == CDO_OK;
        cJSON *row = cdo_report_object(r, rows, NULL);
        cdo_report_text(r, row, "name", names[i]);
        cdo_report_shape(r, row, "shape", numbers ? &shape : NULL);
    }
    cdo_pool_release(&pool);
    return status;
}

typedef struct record_summary {
    cdo_phrase key;
    const char *encoding;
    cdo_shape shape; /* of the first, as are the two above */
    int64_t other_shapes, least_label, most_label;
    cdo_image image;
} record_summary;

static cdo_status add_record(record_summary *s, const cdo_record *record, cdo_error *err)
{
    cdo_datum datum;
    CDO_TRY(cdo_datum_parse(record->value, record->value_bytes, &datum, err));
    cdo_shape shape = CDO_SHAPE(datum.channels, datum.height, datum.width);
    if (datum.encoded) {
        CDO_TRY(
            cdo_image_decode(&s->image, datum.data, datum.data_bytes, CDO_STORED_CHANNELS, err));
        shape = CDO_SHAPE(s->image.channels, s->image.height, s->image.width);
    }
    if (!s->encoding) {
        cdo_phrase_add(&s->key, "%.*s", (int)cdo_min(record->key_bytes, sizeof s->key),
                       (const char *)record->key);
        s->encoding = datum.encoded ? "image files" : datum.data_bytes ? "bytes" : "floats";
        s->shape = shape;
        s->least_label = s->most_label = datum.label;
    }
    s->other_shapes += !cdo_shape_equal(&shape, &s->shape);
    s->least_label = cdo_min(s->least_label, datum.label);
    s->most_label = cdo_max(s->most_label, datum.label);
    return CDO_OK;
}

static cdo_status sample_records(cdo_cursor *cursor, int64_t count, record_summary *s,
                                 cdo_error *err)
{
    for (int64_t i = 0; i < count; i++) {
        cdo_record record;
        CDO_TRY(cdo_cursor_read(cursor, i, &record, err));
        if (add_record(s, &record, err) != CDO_OK)
            return cdo_cursor_blame(cursor, err);
    }
    return CDO_OK;
}

static cdo_status report_records(cdo_report *r, cdo_database *database, cdo_error *err)
{
    int64_t count;
    cdo_cursor *cursor;
    record_summary s = {0};
    CDO_TRY(cdo_database_count(database, &count, err));
    CDO_TRY(cdo_cursor_open(database, &cursor, err));
    cdo_status status = sample_records(cursor, cdo_min(count, SAMPLED_RECORDS), &s, err);
    cdo_cursor_close(cursor);
    cdo_image_release(&s.image);
    CDO_TRY(status);
    cdo_report_count(r, r->root, "records", count);
    cdo_report_text(r, r->root, "first_key", s.key.text);
    cdo_report_text(r, r->root, "stored_as", s.encoding);
    cdo_report_shape(r, r->root, "shape", &s.shape);
    cdo_report_integer(r, r->root, "min_label", s.least_label);
    cdo_report_integer(r, r->root, "max_label", s.most_label);
    if (count > SAMPLED_RECORDS)
        cdo_report_note(r, r->root, "Only the first %d records were read.", SAMPLED_RECORDS);
    if (s.other_shapes)
        cdo_report_note(r, r->root, "Records whose shape is not that of the first: %" PRId64 ".",
                        s.other_shapes);
    return CDO_OK;
}

static cdo_status report_database(cdo_report *r, const char *path, cdo_error *err)
{
    cdo_database *database;
    CDO_TRY(cdo_database_open(path, &database, err));
    cdo_report_text(r, r->root, "kind", "database");
    cdo_report_text(r, r->root, "format", cdo_database_kind_name(cdo_database_kind_of(path)));
    cdo_status status = report_records(r, database, err);
    cdo_database_close(database);
    return status;
}

static cdo_status report_binary(cdo_report *r, const char *path, cdo_content content,
                                cdo_error *err)
{
    if (content == CDO_CONTENT_HDF5) {
        cdo_hdf5 *file;
        CDO_TRY(cdo_hdf5_open(path, &file, err));
        content = cdo_hdf5_content(file);
        cdo_status status = content == CDO_CONTENT_HDF5 ? report_datasets(r, file, err) : CDO_OK;
        cdo_hdf5_close(file);
        if (content == CDO_CONTENT_HDF5)
            return status;
    }
    switch (content) {
    case CDO_CONTENT_WEIGHTS:
        return report_weights(r, path, err);
    case CDO_CONTENT_SOLVER_STATE:
        return report_state(r, path, err);
    case CDO_CONTENT_BLOB:
        return report_blob(r, path, err);
    case CDO_CONTENT_SAFETENSORS:
        return report_safetensors(r, path, err);
    default:
        return cdo_refuse_content(err, path, content, "one of Caffe's files");
    }
}

static cdo_status report_any(const char *path, const cdo_inspect_options *options, cdo_report *r,
                             cdo_error *fault, cdo_error *err)
{
    cdo_content content = CDO_CONTENT_UNKNOWN;
    bool database = cdo_path_is_folder(path) || cdo_database_kind_of(path) != CDO_NO_DATABASE;
    if (!database) {
        cdo_file file;
        CDO_TRY(cdo_content_open(&file, path, 0, &content, err));
        cdo_file_close(&file);
    }
    cdo_report_text(r, r->root, "file", path);
    if (content == CDO_CONTENT_TEXT)
        CDO_TRY(cdo_inspect_text(path, options, r, fault, err));
    else if (options->svg_path || options->dot_path || options->shape_count)
        return cdo_refuse(err, "\"%s\" is no prototxt; only a net's can be drawn or given shapes",
                          path);
    else
        CDO_TRY(database ? report_database(r, path, err) : report_binary(r, path, content, err));
    if (r->out_of_memory)
        return cdo_fail(err, CDO_NO_MEMORY, "out of memory while describing \"%s\"", path);
    return cdo_overrides_check_used(options->settings->load.overrides, err);
}

cdo_status cdo_inspect(const char *path, const cdo_inspect_options *options, cdo_report *report,
                       cdo_error *err)
{
    cdo_error fault = {CDO_OK, ""};
    *report = (cdo_report){.root = cJSON_CreateObject()};
    cdo_status status = report_any(path, options, report, &fault, err);
    if (status != CDO_OK) {
        cJSON_Delete(report->root);
        report->root = NULL;
        return status;
    }
    *err = fault;
    return fault.status;
}
