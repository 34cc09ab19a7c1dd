#include "train/settings.h"

cdo_status cdo_settings_load_net(const cdo_settings *settings, const char *path, cdo_dialect hint,
                                 cdo_document **document, cdo_error *err)
{
    cdo_load_options options = settings->load;
    options.weights_dialect = hint;
    return cdo_document_load_net(path, &options, document, err);
}

cdo_net_options cdo_settings_net_options(const cdo_settings *settings, cdo_phase phase,
                                         uint64_t seed)
{
    return (cdo_net_options){.phase = phase,
                             .seed = seed,
                             .threads = settings->threads,
                             .overrides = settings->load.overrides,
                             .log = settings->load.log};
}

/* Makes room for `count` more stages, and points `added` at it. */
static cdo_status add_stages(cdo_net_options *options, int count, cdo_pool *pool,
                             const char ***added, cdo_error *err)
{
    const char **stages;
    CDO_TRY(CDO_NEW(pool, stages, options->stage_count + count, err));
    for (int i = 0; i < options->stage_count; i++)
        stages[i] = options->stages[i];
    *added = stages + options->stage_count;
    options->stages = stages;
    options->stage_count += count;
    return CDO_OK;
}

cdo_status cdo_net_options_merge(cdo_net_options *options, cdo_msg state, cdo_pool *pool,
                                 cdo_error *err)
{
    if (cdo_msg_has(state, "phase"))
        options->phase = cdo_msg_enum_is(state, "phase", "TRAIN") ? CDO_TRAIN : CDO_TEST;
    if (cdo_msg_has(state, "level"))
        options->level = (int)cdo_msg_int(state, "level");
    const char **added;
    int count = cdo_msg_count(state, "stage");
    CDO_TRY(add_stages(options, count, pool, &added, err));
    for (int i = 0; i < count; i++)
        added[i] = cdo_msg_string_at(state, "stage", i);
    return CDO_OK;
}

cdo_status cdo_settings_merge_state(const cdo_settings *settings, cdo_net_options *options,
                                    cdo_pool *pool, cdo_error *err)
{
    if (settings->has_level) {
        if (options->level && !settings->level)
            cdo_note(options->log,
                     "The level is 0, not the file's %d: as in Caffe, --level replaces it even "
                     "when left out. Give --level %d to keep it.",
                     options->level, options->level);
        options->level = settings->level;
    }
    const char **added;
    CDO_TRY(add_stages(options, settings->stage_count, pool, &added, err));
    for (int i = 0; i < settings->stage_count; i++)
        added[i] = settings->stages[i];
    return CDO_OK;
}

cdo_status cdo_settings_create_engine(const cdo_settings *settings, bool solver_wants_gpu,
                                      cdo_engine **engine, cdo_error *err)
{
    const cdo_log *log = settings->load.log;
    cdo_engine_options options = {.threads = settings->threads, .isa = settings->isa, .log = log};
    CDO_TRY(cdo_engine_create(&options, engine, err));
    if (settings->gpus || solver_wants_gpu)
        cdo_note(log, "%s asks for a GPU, but this build has no GPU back end: running on the CPU.",
                 settings->gpus ? "--gpu" : "solver_mode (GPU by default)");
    cdo_info(log, "Use CPU.");
    cdo_info(log, "Threads: %d, instruction set: %s",
             cdo_threads_count(cdo_engine_threads(*engine)), cdo_engine_isa(*engine));
    return CDO_OK;
}

cdo_status cdo_settings_start_engine(const cdo_settings *settings, cdo_engine *engine,
                                     cdo_error *err)
{
    cdo_memory_use use = cdo_engine_memory(engine);
    cdo_info(settings->load.log,
             "Planned memory: %s (weights %s, gradients %s, solver state %s, activations and "
             "scratch %s, data %s, program %s)",
             cdo_bytes_text(use.total).text, cdo_bytes_text(use.weights).text,
             cdo_bytes_text(use.gradients).text, cdo_bytes_text(use.solver_state).text,
             cdo_bytes_text(cdo_size_add(use.arena, use.pinned)).text,
             cdo_bytes_text(use.data).text, cdo_bytes_text(use.program).text);
    return cdo_engine_start(engine, err);
}
