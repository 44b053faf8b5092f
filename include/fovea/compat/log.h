/* The log of jetson-utils. Private; see net.h. */
#ifndef FOVEA_COMPAT_LOG_H
#define FOVEA_COMPAT_LOG_H

#include "fovea/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum fvc_log_level {
    FVC_LOG_SILENT = 0,
    FVC_LOG_ERROR = 1,
    FVC_LOG_WARNING = 2,
    FVC_LOG_SUCCESS = 3,
    FVC_LOG_INFO = 4,
    FVC_LOG_VERBOSE = 5, /**< the default */
    FVC_LOG_DEBUG = 6
} fvc_log_level;

/** Writes `text` as it is, with no newline added, if `level` is shown. Any thread may call it. */
FV_API void fvc_log(fvc_log_level level, const char *text);

FV_API void fvc_log_printf(fvc_log_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

FV_API fvc_log_level fvc_log_get_level(void);
FV_API void fvc_log_set_level(fvc_log_level level);

/** The level of a word of --log-level; FVC_LOG_VERBOSE for an unknown one. */
FV_API fvc_log_level fvc_log_level_named(const char *name);

/** "stdout", which is the default, "stderr" or a path. A failure leaves the log where it was. */
FV_API fv_status fvc_log_set_file(const char *name, fv_error *err);

/** Fails if any text could not be written to the present file. */
FV_API fv_status fvc_log_check(fv_error *err);

/** Lasts until the next fvc_log_set_file(). */
FV_API const char *fvc_log_get_file(void);

#ifdef __cplusplus
}
#endif

#endif
