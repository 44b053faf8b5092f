/* Where the original looks for files. */
#ifndef COMPAT_SEARCH_H
#define COMPAT_SEARCH_H

#include "common/paths.h"

/* The folder of the running program, without a slash at its end. */
file_path program_folder(void);

/*
 * Looks for `name` as it is given, beside the program, and in the folders of an installation.
 * If it is nowhere, `out` is `name`.
 */
bool locate(const char *name, file_path *out);

#endif
