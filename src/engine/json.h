/*
 * Building reports with Jansson. Running out of memory makes a value NULL, and a NULL makes
 * whatever it is put in NULL, so that only fv_json_finish() has to check.
 */
#ifndef FV_ENGINE_JSON_H
#define FV_ENGINE_JSON_H

#include <jansson.h>

#include "base/error.h"

/* Names in models are any bytes. If they are not UTF-8, those past ASCII become '?'. */
json_t *fv_json_text(const char *text);
/* null for what JSON cannot say: infinities and NaNs. */
json_t *fv_json_number(double number);
/* An array of dimensions, or null if even the rank is unknown. */
json_t *fv_json_shape(const fv_shape *shape);

/* These take over their last argument. */
void fv_json_append(json_t **array, json_t *item);
void fv_json_merge(json_t **object, json_t *members);

/* json_dumps(), which when memory runs out can leave part of a key out and succeed. */
char *fv_json_dump(const json_t *root, size_t flags);

/* Takes over `root`, and gives the text for a public call. */
fv_status fv_json_finish(json_t *root, char **out, fv_error *err);

#endif
