/* Users' text files. */
#ifndef COMPAT_TEXT_H
#define COMPAT_TEXT_H

#include <jansson.h>

#include "common/console.h"

/* The whole file, without a byte order mark. The caller frees `*out`. */
fv_status read_text(const char *path, char **out, fv_error *err);

/* The caller ends with json_decref(). */
fv_status read_json(const char *path, json_t **out, fv_error *err);

#endif
