#include "common/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "fovea/private/media.h"

/* In a log file progress cannot be overwritten, so it gets a line only this often. */
enum {
    PROGRESS_SECONDS = 5
};

/* Guarded by the lock of stderr. */
static struct {
    const char *program;
    fv_log_level level;
    bool is_terminal;
    bool shows_progress;
    time_t last_line;
} console;

void describe_error(fv_error *err, fv_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->status = status;
}

void console_clear(void)
{
    flockfile(stderr);
    if (console.shows_progress)
        fputs("\r\033[K", stderr);
    console.shows_progress = false;
    funlockfile(stderr);
}

static void print_line(const char *kind, const char *message)
{
    /* Even a URI in the wrong place, such as the model's, keeps its secret. */
    char *shown = strdupa(message);
    fv_uri_hide_passwords(shown);
    console_clear();
    fprintf(stderr, "%s: %s%s\n", console.program, kind, shown);
    console.last_line = time(NULL);
}

static void print_progress(const char *message)
{
    if (console.is_terminal) {
        /* With wrapping off, a long message stays on the one line that gets erased. */
        fprintf(stderr, "\r\033[K\033[?7l%s\033[?7h", message);
        console.shows_progress = true;
    } else if (time(NULL) - console.last_line >= PROGRESS_SECONDS) {
        print_line("", message);
    }
}

static void print_message(void *user, fv_log_level level, const char *message)
{
    (void)user;
    if (level > console.level)
        return;
    flockfile(stderr);
    if (level == FV_LOG_PROGRESS)
        print_progress(message);
    else
        print_line(level == FV_LOG_WARNING ? "warning: " : "", message);
    funlockfile(stderr);
}

/* The next file opened would take a closed stream's descriptor, and receive what we print. */
static void hold_closed_streams(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDONLY);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    close(descriptor);
}

void console_open(const char *program, fv_log_level level)
{
    hold_closed_streams();
    /* A write that fails must return, so that it is reported and the other outputs are finished. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    console.program = program;
    console.level = level;
    console.is_terminal = isatty(STDERR_FILENO);
    console.last_line = time(NULL);
    fv_set_log(print_message, NULL);
}

void console_log(fv_log_level level, const char *format, ...)
{
    char message[sizeof(fv_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    print_message(NULL, level, message);
}

void console_error(const fv_error *err)
{
    flockfile(stderr);
    print_line("error: ", err->message);
    funlockfile(stderr);
}

fv_status console_flush(fv_error *err)
{
    if (fflush(stdout) != 0)
        return FAIL(err, FV_ERR_IO, "cannot write to standard output: %s", strerror(errno));
    if (ferror(stdout))
        return FAIL(err, FV_ERR_IO, "cannot write to standard output");
    return FV_OK;
}
