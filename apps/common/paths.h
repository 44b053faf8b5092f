/* The names of files, and what lies under them. */
#ifndef APPS_PATHS_H
#define APPS_PATHS_H

#include <limits.h>

#include "common/console.h"

/* "" stands for none. */
typedef struct file_path {
    char text[PATH_MAX];
} file_path;

/* A path that is too long becomes one that names no file. */
file_path path_of(const char *format, ...) PRINTF_LIKE(1);

bool path_exists(const char *path);
bool is_folder(const char *path);
bool is_same_file(const char *path, const char *other);

/* What follows the last slash. */
const char *file_name(const char *path);

/* What follows the last dot of that, or "". */
const char *extension_of(const char *path);

/* These two ignore letter case. */
bool has_extension(const char *path, const char *extension);
bool is_photo_name(const char *path); /* of a JPEG or a PNG */

#endif
