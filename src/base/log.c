#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static void print_warnings(void *user, fv_log_level level, const char *message)
{
    (void)user;
    if (level == FV_LOG_WARNING)
        fprintf(stderr, "fovea: warning: %s\n", message);
}

static fv_log_fn *sink = print_warnings;
static void *sink_user;

void fv_set_log(fv_log_fn *log, void *user)
{
    sink = log ? log : print_warnings;
    sink_user = user;
}

void fv_log(fv_log_level level, const char *format, ...)
{
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    sink(sink_user, level, message);
}
