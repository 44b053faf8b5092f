/* How the programs report: results on stdout, everything else on stderr. */
#ifndef APPS_CONSOLE_H
#define APPS_CONSOLE_H

#include "fovea/core.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the caller if `call` fails. */
#define TRY(call)                 \
    do {                          \
        fv_status tried = (call); \
        if (tried != FV_OK)       \
            return tried;         \
    } while (0)

/* Fills `err` and yields `code`. A macro, so that static analysis sees what it yields. */
#define FAIL(err, code, ...) (describe_error(err, code, __VA_ARGS__), (code))
void describe_error(fv_error *err, fv_status status, const char *format, ...) PRINTF_LIKE(3);

#define OUT_OF_MEMORY(err) FAIL(err, FV_ERR_MEMORY, "out of memory")

/* Starts a program. The library's log goes to stderr, less the messages above `level`. */
void console_open(const char *program, fv_log_level level);

/* Writes a line of the program's own to that log. */
void console_log(fv_log_level level, const char *format, ...) PRINTF_LIKE(2);

void console_error(const fv_error *err);

/* Takes the progress line off the terminal. Call it before printing results. */
void console_clear(void);

/* Flushes stdout, and fails if any result so far could not be written. */
fv_status console_flush(fv_error *err);

#endif
