/* Where the original looks for files. */
#ifndef COMPAT_SEARCH_H
#define COMPAT_SEARCH_H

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

/* What follows the last slash. */
const char *file_name(const char *path);

/* What follows the last dot of that, or "". */
const char *extension_of(const char *path);

/* The folder of the running program, without a slash at its end. */
file_path program_folder(void);

/*
 * Looks for `name` as it is given, beside the program, and in the folders of an installation.
 * If it is nowhere, `out` is `name`.
 */
bool locate(const char *name, file_path *out);

#endif
