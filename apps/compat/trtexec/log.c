#include "log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static bool is_verbose;

static void begin_line(FILE *stream, char severity)
{
    time_t now = time(NULL);
    struct tm local;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));
    fprintf(stream, "[%s] [%c] ", stamp, severity);
}

static void print_line(FILE *stream, char severity, const char *format, va_list arguments)
{
    flockfile(stream);
    begin_line(stream, severity);
    vfprintf(stream, format, arguments);
    fputc('\n', stream);
    funlockfile(stream);
}

#define DEFINE_LOGGER(name, stream, severity)            \
    void name(const char *format, ...)                   \
    {                                                    \
        va_list arguments;                               \
        va_start(arguments, format);                     \
        print_line(stream, severity, format, arguments); \
        va_end(arguments);                               \
    }

static void log_verbose(const char *format, ...) PRINTF_LIKE(1);

DEFINE_LOGGER(log_verbose, stdout, 'V')
DEFINE_LOGGER(log_info, stdout, 'I')
DEFINE_LOGGER(log_warning, stderr, 'W')
DEFINE_LOGGER(log_error, stderr, 'E')

static void log_library(void *user, fv_log_level level, const char *message)
{
    (void)user;
    if (level == FV_LOG_WARNING)
        log_warning("[Fovea] %s", message);
    else if (level == FV_LOG_INFO)
        log_info("[Fovea] %s", message);
    else if (is_verbose)
        log_verbose("[Fovea] %s", message);
}

void log_open(bool verbose)
{
    is_verbose = verbose;
    fv_set_log(log_library, NULL);
}

void log_begin(void)
{
    begin_line(stdout, 'I');
}

void log_heading(const char *title)
{
    log_info("%s", "");
    log_info("=== %s ===", title);
}
