#ifndef APPS_FILES_H
#define APPS_FILES_H

#include "common/console.h"
#include "fovea/private/file.h"

bool is_same_file(const char *path, const char *other);

/* Whether the name ends in .jpg, .jpeg or .png, in either case. */
bool is_photo_name(const char *path);

/* The file appears whole or not at all. */
fv_status save_text(const char *path, const char *text, fv_error *err);

#endif
