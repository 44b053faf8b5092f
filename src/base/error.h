#ifndef FV_BASE_ERROR_H
#define FV_BASE_ERROR_H

#include "fovea/core.h"

#define FV_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/* Returns from the calling function if `call` fails. */
#define FV_TRY(call)                     \
    do {                                 \
        const fv_status tried_ = (call); \
        if (tried_ != FV_OK)             \
            return tried_;               \
    } while (0)

FV_PRINTF(3, 4) void fv_error_set(fv_error *err, fv_status status, const char *format, ...);

/* Fills `err` and yields `status`. A macro, so that analysers see which status comes back. */
#define fv_fail(err, status, ...) (fv_error_set(err, status, __VA_ARGS__), (fv_status)(status))

#define fv_out_of_memory(err) fv_fail(err, FV_ERR_MEMORY, "out of memory")

/* Puts "CONTEXT: " before the message in `err`. */
FV_PRINTF(2, 3) void fv_error_prefix(fv_error *err, const char *format, ...);

#endif
