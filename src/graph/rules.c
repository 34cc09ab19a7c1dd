/* A layer's `include` and `exclude` rules. */
#include "graph/build.h"

#include <string.h>

static bool has_stage(const cdo_net_options *options, const char *stage)
{
    for (int i = 0; i < options->stage_count; i++)
        if (strcmp(options->stages[i], stage) == 0)
            return true;
    return false;
}

static bool rule_holds(cdo_msg rule, const cdo_net_options *options)
{
    if (cdo_msg_has(rule, "phase") &&
        cdo_msg_enum_is(rule, "phase", "TRAIN") != (options->phase == CDO_TRAIN))
        return false;
    if (cdo_msg_has(rule, "min_level") && options->level < cdo_msg_int(rule, "min_level"))
        return false;
    if (cdo_msg_has(rule, "max_level") && options->level > cdo_msg_int(rule, "max_level"))
        return false;
    for (int i = 0; i < cdo_msg_count(rule, "stage"); i++)
        if (!has_stage(options, cdo_msg_string_at(rule, "stage", i)))
            return false;
    for (int i = 0; i < cdo_msg_count(rule, "not_stage"); i++)
        if (has_stage(options, cdo_msg_string_at(rule, "not_stage", i)))
            return false;
    return true;
}

static bool any_holds(cdo_msg layer, const char *field, const cdo_net_options *options)
{
    for (int i = 0; i < cdo_msg_count(layer, field); i++)
        if (rule_holds(cdo_msg_child_at(layer, field, i), options))
            return true;
    return false;
}

cdo_status cdo_rules_admit(cdo_msg layer, const cdo_net_options *options, bool *admitted,
                           cdo_error *err)
{
    bool includes = cdo_msg_has(layer, "include");
    if (includes && cdo_msg_has(layer, "exclude"))
        return cdo_fail_at(err, cdo_msg_place(layer, "exclude"),
                           "layer \"%s\" has both include and exclude rules; keep one kind",
                           cdo_msg_string(layer, "name"));
    *admitted =
        includes ? any_holds(layer, "include", options) : !any_holds(layer, "exclude", options);
    return CDO_OK;
}
