#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void fv_error_set(fv_error *err, fv_status status, const char *format, ...)
{
    if (!err)
        return;
    /* Built aside, since an argument may be the old message. */
    fv_error made = {.status = status};
    va_list args;
    va_start(args, format);
    vsnprintf(made.message, sizeof made.message, format, args);
    va_end(args);
    *err = made;
}

void fv_error_prefix(fv_error *err, const char *format, ...)
{
    if (!err)
        return;
    char context[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    fv_error_set(err, err->status, "%s: %s", context, err->message);
}
