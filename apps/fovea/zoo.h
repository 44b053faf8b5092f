/* Models by name, kept in the user's cache. */
#ifndef APPS_ZOO_H
#define APPS_ZOO_H

#include <limits.h>

#include "common/console.h"

typedef struct zoo_path {
    char text[PATH_MAX];
} zoo_path;

/* Whether the operand MODEL is to be looked up in the zoo. A file of that name comes first. */
bool is_zoo_operand(const char *model);

/* The model file of the entry `name`, which is downloaded if the cache lacks it. */
fv_status zoo_locate(const char *name, zoo_path *out, fv_error *err);

#endif
