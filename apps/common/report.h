/* Reading the library's JSON reports. */
#ifndef APPS_REPORT_H
#define APPS_REPORT_H

#include <jansson.h>

#include "common/console.h"

/* Parses `text` and frees it. The caller ends with json_decref(). */
fv_status report_parse(char *text, json_t **out, fv_error *err);

/* 0 if `key` is absent. */
double report_number(const json_t *object, const char *key);

/* "" if `key` is absent. */
const char *report_text(const json_t *object, const char *key);

fv_shape report_shape(const json_t *object, const char *key);

/* Prints one line on stdout. */
void report_print(const json_t *report);

/* Writes a file that appears whole or not at all. */
fv_status report_save(const char *path, const json_t *report, fv_error *err);

#endif
