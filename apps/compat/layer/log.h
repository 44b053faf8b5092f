#ifndef COMPAT_LOG_H
#define COMPAT_LOG_H

#include "common/console.h"
#include "fovea/compat/log.h"

/* Writes a line of our own, marked as Fovea's. */
void log_line(fvc_log_level level, const char *format, ...) PRINTF_LIKE(2);

/* Brings the library's messages into this log. */
void log_adopt_library(void);

/* Drops those of this thread, for a call that will be made again. */
void log_mute_library(bool is_muted);

#endif
