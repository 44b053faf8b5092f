/* Whole files in and out. Messages name the path. */
#ifndef FV_BASE_FILE_H
#define FV_BASE_FILE_H

#include <stdio.h>

#include "base/limits.h"

typedef struct fv_bytes {
    uint8_t *data;
    size_t size;
} fv_bytes;

/* "cannot VERB PATH: the reason in errno", as FV_ERR_IO or FV_ERR_MEMORY. */
fv_status fv_file_fail(const char *verb, const char *path, fv_error *err);

/* Reads a file or a pipe, and puts a NUL after its bytes. The caller frees `out->data`. */
fv_status fv_file_read(const char *path, fv_limit *limit, fv_bytes *out, fv_error *err);

/*
 * A file that appears under its name whole or not at all. It has no name until then, so a killed
 * process leaves nothing, except on file systems without O_TMPFILE, such as NFS and FAT.
 */
typedef struct fv_file_writer {
    FILE *stream;
    char *path;
    char *temporary; /* its name meanwhile, if it has one */
    bool in_place;   /* `path` is a device or a pipe */
    bool replaces;
} fv_file_writer;

/* On success, end with exactly one of fv_file_commit() and fv_file_abandon(). */
fv_status fv_file_begin(const char *path, fv_file_writer *writer, fv_error *err);
/* Also reports any earlier error on the stream, so single writes need no check. */
fv_status fv_file_commit(fv_file_writer *writer, fv_error *err);
void fv_file_abandon(fv_file_writer *writer);

fv_status fv_file_write(const char *path, const void *data, size_t size, fv_error *err);

/* Makes the folder and any missing parents. */
fv_status fv_make_folders(const char *path, fv_error *err);
/* Likewise, for the folder that is to hold the file `path`. */
fv_status fv_make_folder_of(const char *path, fv_error *err);

#endif
