#include "base/error.h"

#include <stdio.h>
#include <string.h>

CDO_PRINTF(2, 0) static void append_list(cdo_error *err, const char *format, va_list args)
{
    size_t used = strlen(err->message);
    vsnprintf(err->message + used, sizeof err->message - used, format, args);
}

cdo_status cdo_error_append(cdo_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_list(err, format, args);
    va_end(args);
    return err->status;
}

static void start_at(cdo_error *err, cdo_place place)
{
    err->message[0] = '\0';
    if (!place.file)
        return;
    cdo_error_append(err, "%s", place.file);
    if (place.line > 0)
        cdo_error_append(err, ":%d", place.line);
    if (place.line > 0 && place.column > 0)
        cdo_error_append(err, ":%d", place.column);
    cdo_error_append(err, ": ");
}

void cdo_error_set(cdo_error *err, cdo_status status, cdo_place place, const char *format, ...)
{
    err->status = status;
    start_at(err, place);
    va_list args;
    va_start(args, format);
    append_list(err, format, args);
    va_end(args);
}

cdo_status cdo_error_prefix(cdo_error *err, cdo_place place, const char *format, ...)
{
    cdo_error cause = *err;
    start_at(err, place);
    va_list args;
    va_start(args, format);
    append_list(err, format, args);
    va_end(args);
    return cdo_error_append(err, ": %s", cause.message);
}
