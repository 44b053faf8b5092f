/* Networks by name: the user's networks/models.json, and then our own list of the same form. */
#ifndef COMPAT_MANIFEST_H
#define COMPAT_MANIFEST_H

#include <jansson.h>

#include "kinds.h"
#include "search.h"

/* `*entry` is NULL if the name is unknown. The caller ends with json_decref(). */
fv_status manifest_find(const net_kind *kind, const char *name, json_t **entry, fv_error *err);

/* The entry's folder, which is downloaded if it is missing and has a URL. */
fv_status manifest_folder(const net_kind *kind, const char *name, const json_t *entry,
                          file_path *out, fv_error *err);

/* Adds to the message of `err` how to get another model for the same job. */
void manifest_suggest_zoo(const net_kind *kind, fv_error *err);

#endif
