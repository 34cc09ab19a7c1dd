#include "base/log.h"

#include <stdio.h>
#include <string.h>

void cdo_log_line(const cdo_log *log, cdo_log_level level, const char *file, int line,
                  const char *format, ...)
{
    if (!log || !log->write)
        return;
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const char *slash = strrchr(file, '/');
    log->write(log->context, level, slash ? slash + 1 : file, line, text);
}
