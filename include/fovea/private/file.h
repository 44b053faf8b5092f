/*
 * Writing files as the library does.
 *
 * The headers of this folder serve Fovea's own programs and Python package alone. They are not
 * installed, and their symbols carry the release's number, so they may change freely.
 */
#ifndef FOVEA_PRIVATE_FILE_H
#define FOVEA_PRIVATE_FILE_H

#include <stdio.h>

#include "fovea/core.h"

/**
 * A file that appears under its name whole or not at all. It has no name until then, so a killed
 * process leaves nothing, except on file systems without O_TMPFILE, such as NFS and FAT.
 */
typedef struct fv_file_writer {
    FILE *stream;
    char *path;
    char *temporary; /**< its name meanwhile, if it has one */
    bool in_place;   /**< `path` is a device, a pipe, or where stdout or stderr goes */
    bool replaces;
} fv_file_writer;

/** On success, end with exactly one of fv_file_commit() and fv_file_abandon(). */
FV_API fv_status fv_file_begin(const char *path, fv_file_writer *writer, fv_error *err);

/** Also reports any earlier error on the stream, so single writes need no check. */
FV_API fv_status fv_file_commit(fv_file_writer *writer, fv_error *err);

FV_API void fv_file_abandon(fv_file_writer *writer);

FV_API fv_status fv_file_write(const char *path, const void *data, size_t size, fv_error *err);

/** Makes the folder and any missing parents. */
FV_API fv_status fv_make_folders(const char *path, fv_error *err);

/** Likewise, for the folder that is to hold the file `path`. */
FV_API fv_status fv_make_folder_of(const char *path, fv_error *err);

#endif
