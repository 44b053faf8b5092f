/* The user's cache of tuning records: a JSON file for each device and version of the library. */
#ifndef FV_ENGINE_TUNE_CACHE_H
#define FV_ENGINE_TUNE_CACHE_H

#include <jansson.h>

/* An object of records by key; empty, with a warning, if the file is damaged. */
json_t *fv_cache_read(const char *device_name);

/* Adds `records` to whatever the file holds by now. A failure is only a warning. */
void fv_cache_merge(const char *device_name, json_t *records);

#endif
