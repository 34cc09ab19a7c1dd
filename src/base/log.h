/* Formats a line and hands it to the caller's cdo_log. A NULL log is silent. */
#ifndef CDO_BASE_LOG_H
#define CDO_BASE_LOG_H

#include "base/error.h"

#define cdo_info(log, ...) cdo_log_line(log, CDO_LOG_INFO, __FILE__, __LINE__, __VA_ARGS__)
#define cdo_note(log, ...) cdo_log_line(log, CDO_LOG_NOTE, __FILE__, __LINE__, __VA_ARGS__)

void cdo_log_line(const cdo_log *log, cdo_log_level level, const char *file, int line,
                  const char *format, ...) CDO_PRINTF(5, 6);

#endif
