/* trtexec's log lines: a local time, a severity, and the text. */
#ifndef TRTEXEC_LOG_H
#define TRTEXEC_LOG_H

#include "common/console.h"

/* Routes the library's messages here too. */
void log_open(bool verbose);

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_error(const char *format, ...) PRINTF_LIKE(1);

/* Starts an information line, which the caller goes on with on stdout. */
void log_begin(void);

/* An empty line, then "=== title ===". */
void log_heading(const char *title);

#endif
