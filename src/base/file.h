/* Whole files in and out. Messages name the path. */
#ifndef FV_BASE_FILE_H
#define FV_BASE_FILE_H

#include "base/limits.h"
#include "fovea/private/file.h"

typedef struct fv_bytes {
    uint8_t *data;
    size_t size;
} fv_bytes;

/* "cannot VERB PATH: the reason in errno", as FV_ERR_IO or FV_ERR_MEMORY. */
fv_status fv_file_fail(const char *verb, const char *path, fv_error *err);

/* Reads a file or a pipe, and puts a NUL after its bytes. The caller frees `out->data`. */
fv_status fv_file_read(const char *path, fv_limit *limit, fv_bytes *out, fv_error *err);

#endif
