/* What the programs write themselves; the library writes tensors, images and engines. */
#ifndef APPS_FILES_H
#define APPS_FILES_H

#include "common/console.h"

bool is_same_file(const char *path, const char *other);

/* Whether the name ends in .jpg, .jpeg or .png, in either case. */
bool is_photo_name(const char *path);

/* Like `mkdir -p`. */
fv_status make_folders(const char *path, fv_error *err);

/* The file appears whole or not at all. Pipes, devices and links are written in place. */
fv_status save_bytes(const char *path, const void *bytes, size_t size, fv_error *err);
fv_status save_text(const char *path, const char *text, fv_error *err);

#endif
