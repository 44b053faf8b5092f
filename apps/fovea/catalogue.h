/* The zoo's list of models: zoo.json, or the file that $FOVEA_ZOO names. docs/zoo.md has its keys.
 */
#ifndef APPS_CATALOGUE_H
#define APPS_CATALOGUE_H

#include <jansson.h>

#include "common/download.h"

enum {
    MAX_ZOO_FILES = 16
};

typedef struct zoo_file {
    const char *name;
    remote_file remote;
} zoo_file;

typedef struct zoo_entry {
    const char *name, *summary, *publisher, *licence, *tried;
    int is_default;
    json_t *description;
    zoo_file files[MAX_ZOO_FILES]; /* the first is the model */
    size_t file_count;
    json_t *json; /* the entry as it was read */
} zoo_entry;

typedef struct catalogue {
    zoo_entry *entries;
    size_t count;
    json_t *root; /* owns all that the entries point to */
} catalogue;

/* Close it even on failure. */
fv_status catalogue_open(catalogue *self, fv_error *err);
void catalogue_close(catalogue *self);

/* Whether `text` could name an entry: it has only letters, digits, '-' and '_'. */
bool is_zoo_name(const char *text);

/* NULL if there is no such entry, in any letter case. */
const zoo_entry *catalogue_find(const catalogue *self, const char *name);

#endif
