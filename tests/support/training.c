#include "support/training.h"

#include "base/file.h"

#include <stdio.h>
#include <string.h>

#define DENSE(outputs)                                                                             \
    " type: 'InnerProduct' inner_product_param { num_output: " #outputs                            \
    " weight_filler { type: 'xavier' } } }\n"

const char training_net[] =
    "name: 'small'\n"
    "layer { name: 'data' type: 'DummyData' top: 'x' top: 'y' dummy_data_param {\n"
    "  shape { dim: [4, 5] } shape { dim: [4, 2] }\n"
    "  data_filler { type: 'gaussian' } data_filler { type: 'uniform' } } }\n"
    "layer { name: 'first' bottom: 'x' top: 'a' param { } param { lr_mult: 0 }" DENSE(3) //
    "layer { name: 'norm' type: 'BatchNorm' bottom: 'a' top: 'a' }\n"
    "layer { name: 'drop' type: 'Dropout' bottom: 'a' top: 'a' }\n"
    "layer { name: 'second' bottom: 'a' top: 'b' param { name: 'w' }" DENSE(3) //
    "layer { name: 'twin' bottom: 'b' top: 'c' param { name: 'w' }" DENSE(3)   //
    "layer { name: 'last' bottom: 'c' top: 'd'" DENSE(2)                       //
    "layer { name: 'loss' type: 'EuclideanLoss' bottom: 'd' bottom: 'y' top: 'loss' }\n";

void training_write(const char *net, const char *fields)
{
    char text[2048];
    snprintf(text, sizeof text, "net: 'net.prototxt' solver_mode: CPU random_seed: 5\n%s\n",
             fields);
    write_text("solver.prototxt", text);
    write_text("net.prototxt", net);
}

static char logged[1 << 16];

static void keep_line(void *context, cdo_log_level level, const char *file, int line,
                      const char *text)
{
    (void)context, (void)file, (void)line;
    size_t used = strlen(logged);
    snprintf(logged + used, sizeof logged - used, "%s%s\n", level == CDO_LOG_NOTE ? "W " : "",
             text);
}

cdo_settings training_settings(void)
{
    static const cdo_log log = {.write = keep_line};
    logged[0] = '\0';
    return (cdo_settings){.load.log = &log, .threads = 1};
}

const char *training_log(void)
{
    return logged;
}

void training_check_log(const char *file, int line, const char *text)
{
    if (!strstr(logged, text))
        testing_fail(file, line, "no \"%s\" in the log:\n%s", text, logged);
}

cdo_status training_solve(cdo_solver_options options, cdo_error *err)
{
    cdo_settings settings = training_settings();
    if (!options.path)
        options.path = "solver.prototxt";
    cdo_solver *solver;
    CDO_TRY(cdo_solver_create(&settings, &options, &solver, err));
    cdo_status status = cdo_solver_solve(solver, err);
    cdo_solver_destroy(solver);
    return status;
}

bool same_bytes(const char *path, const char *other_path)
{
    cdo_error err;
    cdo_file a, b;
    assert_ok(cdo_file_open(&a, path, CDO_HUGE, &err));
    assert_ok(cdo_file_open(&b, other_path, CDO_HUGE, &err));
    bool same = a.size == b.size && memcmp(a.data, b.data, (size_t)a.size) == 0;
    cdo_file_close(&a);
    cdo_file_close(&b);
    return same;
}
