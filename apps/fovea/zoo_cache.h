/* Models by name, kept in the user's cache. */
#ifndef APPS_ZOO_CACHE_H
#define APPS_ZOO_CACHE_H

#include "catalogue.h"
#include "common/paths.h"

/* Where an entry lies in the cache. */
typedef struct zoo_place {
    file_path folder, lock, description, files[MAX_ZOO_FILES];
} zoo_place;

fv_status zoo_find_place(const zoo_entry *entry, zoo_place *out, fv_error *err);

/* Judges by their sizes alone. */
bool zoo_has_files(const zoo_entry *entry, const zoo_place *at);

/* Downloads each file that is missing or has the wrong hash. */
fv_status zoo_pull(const zoo_entry *entry, const zoo_place *at, fv_error *err);

/* Whether the operand MODEL is to be looked up in the zoo. A file of that name comes first. */
bool is_zoo_operand(const char *model);

/* The model file of the entry `name`, which is downloaded if the cache lacks it. */
fv_status zoo_locate(const char *name, file_path *out, fv_error *err);

#endif
