/* Text as people type and save it: files, JSON, numbers and colours. */
#ifndef FV_TASKS_TEXT_H
#define FV_TASKS_TEXT_H

#include <errno.h>
#include <jansson.h>

#include "base/error.h"

/* A UTF-8 file, without its byte order mark. The caller frees `*out`. */
fv_status fv_text_read(const char *path, char **out, fv_error *err);

/*
 * Jansson, and the parsers here, give NULL alike for bad text and for want of memory. After such a
 * NULL this tells which, if errno was cleared before.
 */
static inline bool fv_was_out_of_memory(void)
{
    return errno == ENOMEM;
}

/* json_loads(). Messages name `origin` and the line. */
fv_status fv_json_parse(const char *text, size_t flags, const char *origin, json_t **out,
                        fv_error *err);

/*
 * An array of the numbers in `text`, whatever the locale, with any of `separators` between them.
 * A number may be a fraction, as in 1/255. NULL if the text holds anything else.
 */
json_t *fv_parse_numbers(const char *text, const char *separators);

/* An array of the numbers in "#RRGGBB[AA]" or "R G B [A]", or NULL. Ranges are not checked. */
json_t *fv_parse_colour(const char *text);

/* Whether `value` is an array of `least` to `most` numbers from `low` to `high`. */
bool fv_is_numbers(const json_t *value, size_t least, size_t most, double low, double high,
                   bool whole);

static inline bool fv_is_colour(const json_t *value)
{
    return fv_is_numbers(value, 3, 4, 0, 255, true);
}

#endif
