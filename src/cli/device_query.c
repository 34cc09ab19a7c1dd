/* cortado device_query */
#include "backends/cpu/isa.h"
#include "base/system.h"
#include "cli/settings.h"

#include <stdio.h>

static cdo_status describe(const cdo_args *args, const cdo_settings *settings, cdo_error *err)
{
    cdo_engine *engine;
    cdo_engine_options options = {.threads = settings->threads, .isa = settings->isa};
    CDO_TRY(cdo_engine_create(&options, &engine, err));
    if (settings->gpus)
        cdo_note(args->log, "Cannot query GPU %s: this build has no GPU back end.", settings->gpus);
    printf("GPUs:             none, as this build has no GPU back end\n");
    printf("Threads:          %d\n", cdo_threads_count(cdo_engine_threads(engine)));
    printf("Available memory: %s\n", cdo_bytes_text(cdo_available_memory()).text);
    printf("Instruction sets:");
    for (int i = 0; i < cdo_cpu_isa_count(); i++)
        printf(" %s", cdo_cpu_isa_name(i));
    printf("\nIn use:           %s\n", cdo_engine_isa(engine));
    cdo_engine_destroy(engine);
    return CDO_OK;
}

static cdo_status run(const cdo_args *args, cdo_error *err)
{
    return cdo_with_settings(args, describe, err);
}

const cdo_command cdo_command_device_query = {
    .name = "device_query",
    .summary = "Describe the devices that nets would run on",
    .usage = "[flags]",
    .example = "cortado device_query",
    .groups = CDO_THREAD_FLAGS | CDO_ENGINE_FLAGS | CDO_CAFFE_FLAGS,
    .run = run,
};
