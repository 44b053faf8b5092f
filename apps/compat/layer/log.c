#include "log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "fovea/private/media.h"

static _Atomic fvc_log_level shown = FVC_LOG_VERBOSE;
static _Thread_local bool is_library_muted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *destination; /* NULL is stdout */
static char *destination_name;
static _Atomic int write_error; /* the errno of the last write to it that failed, or 0 */

static const char *colour_of(fvc_log_level level)
{
    return level == FVC_LOG_ERROR     ? "\033[0;31m"
           : level == FVC_LOG_WARNING ? "\033[0;33m"
           : level == FVC_LOG_SUCCESS ? "\033[0;32m"
                                      : NULL;
}

void fvc_log(fvc_log_level level, const char *text)
{
    if (level > shown || level == FVC_LOG_SILENT)
        return;
    pthread_mutex_lock(&lock);
    FILE *stream = destination ? destination : stdout;
    const int written = colour_of(level) && isatty(fileno(stream))
                            ? fprintf(stream, "%s%s\033[0m", colour_of(level), text)
                            : fputs(text, stream);
    if (written < 0 || fflush(stream) != 0)
        write_error = errno;
    pthread_mutex_unlock(&lock);
}

void fvc_log_printf(fvc_log_level level, const char *format, ...)
{
    if (level > shown)
        return;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0) {
        fvc_log(level, text);
        free(text);
    }
}

void log_line(fvc_log_level level, const char *format, ...)
{
    char message[sizeof(fv_error) + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fv_uri_hide_passwords(message);
    fvc_log_printf(level, "[fovea]  %s%s\n", level == FVC_LOG_WARNING ? "warning: " : "", message);
}

fvc_log_level fvc_log_get_level(void)
{
    return shown;
}

void fvc_log_set_level(fvc_log_level level)
{
    shown = level;
}

fvc_log_level fvc_log_level_named(const char *name)
{
    static const struct {
        const char *name;
        fvc_log_level level;
    } levels[] = {
        {"silent", FVC_LOG_SILENT},   {"none", FVC_LOG_SILENT}, {"disable", FVC_LOG_SILENT},
        {"disabled", FVC_LOG_SILENT}, {"error", FVC_LOG_ERROR}, {"warning", FVC_LOG_WARNING},
        {"success", FVC_LOG_SUCCESS}, {"info", FVC_LOG_INFO},   {"debug", FVC_LOG_DEBUG},
    };
    for (size_t i = 0; name && i < COUNT_OF(levels); i++)
        if (strcasecmp(levels[i].name, name) == 0)
            return levels[i].level;
    return FVC_LOG_VERBOSE;
}

const char *fvc_log_get_file(void)
{
    return destination_name ? destination_name : "stdout";
}

static fv_status cannot_write(const char *name, int cause, fv_error *err)
{
    return FAIL(err, FV_ERR_IO, "cannot write the log to %s: %s", name, strerror(cause));
}

fv_status fvc_log_check(fv_error *err)
{
    return write_error ? cannot_write(fvc_log_get_file(), write_error, err) : FV_OK;
}

static fv_status redirect(const char *name, fv_error *err)
{
    /* A script hands its command line to several objects, and each would empty the file. */
    if (strcmp(name, fvc_log_get_file()) == 0)
        return FV_OK;
    char *copy = strdup(name);
    if (!copy)
        return OUT_OF_MEMORY(err);
    FILE *stream = strcasecmp(name, "stdout") == 0   ? stdout
                   : strcasecmp(name, "stderr") == 0 ? stderr
                                                     : fopen(name, "we");
    if (!stream) {
        free(copy);
        return cannot_write(name, errno, err);
    }
    if (destination && destination != stdout && destination != stderr)
        fclose(destination);
    free(destination_name);
    destination = stream;
    destination_name = copy;
    write_error = 0;
    return FV_OK;
}

fv_status fvc_log_set_file(const char *name, fv_error *err)
{
    pthread_mutex_lock(&lock);
    const fv_status status = redirect(name, err);
    pthread_mutex_unlock(&lock);
    return status;
}

static void pass_on(void *user, fv_log_level level, const char *message)
{
    (void)user;
    if (!is_library_muted)
        log_line(level == FV_LOG_WARNING ? FVC_LOG_WARNING
                 : level == FV_LOG_INFO  ? FVC_LOG_INFO
                                         : FVC_LOG_DEBUG,
                 "%s", message);
}

static void install(void)
{
    fv_set_log(pass_on, NULL);
}

void log_adopt_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}

void log_mute_library(bool is_muted)
{
    is_library_muted = is_muted;
}
