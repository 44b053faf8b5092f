/* The command lines of jetson-inference. Private; see net.h. */
#ifndef FOVEA_COMPAT_ARGS_H
#define FOVEA_COMPAT_ARGS_H

#include "fovea/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A command line, parsed by the original's rules. Immutable. */
typedef struct fvc_args fvc_args;

/** Sets of flags, to be joined with |. */
typedef enum fvc_flags {
    FVC_FLAGS_IMAGENET = 1 << 0, /**< a network's bit is 1 << its fvc_net_kind */
    FVC_FLAGS_DETECTNET = 1 << 1,
    FVC_FLAGS_SEGNET = 1 << 2,
    FVC_FLAGS_POSENET = 1 << 3,
    FVC_FLAGS_DEPTHNET = 1 << 4,
    FVC_FLAGS_BACKGROUNDNET = 1 << 5,
    FVC_FLAGS_ACTIONNET = 1 << 6,
    FVC_FLAGS_SOURCE = 1 << 7,
    FVC_FLAGS_OUTPUT = 1 << 8,
    FVC_FLAGS_LOG = 1 << 9
} fvc_flags;

/**
 * Copies `argv`, whose first entry is the program's name unless it is a flag, and applies any flags
 * of the log. A known flag's value follows `=` or is the next argument. Of a flag that is repeated,
 * the first text counts but the last number. The caller frees `*out` with fvc_args_destroy().
 */
FV_API fv_status fvc_args_parse(int argc, const char *const *argv, fvc_args **out, fv_error *err);

/** NULL is allowed. */
FV_API void fvc_args_destroy(fvc_args *args);

/** In these three `args` may be NULL, and `name` has no leading dash. */
FV_API bool fvc_args_has(const fvc_args *args, const char *name);
FV_API const char *fvc_args_text(const fvc_args *args, const char *name, const char *otherwise);

/** Leaves `*value` alone if the flag is absent. Fails unless it is a number within the bounds. */
FV_API fv_status fvc_args_number(const fvc_args *args, const char *name, double low, double high,
                                 double *value, fv_error *err);

/** The arguments that are no flags, from 0. NULL past the last. */
FV_API const char *fvc_args_position(const fvc_args *args, int index);

/** Logs a warning for each flag outside `sets`, which hold those of the sets' programs too. */
FV_API void fvc_args_warn_unknown(const fvc_args *args, unsigned sets);

/** Help on the flags of `sets`, for fv_free(). NULL when out of memory. */
FV_API char *fvc_usage(unsigned sets);

#ifdef __cplusplus
}
#endif

#endif
