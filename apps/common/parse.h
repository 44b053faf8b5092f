/* Numbers and shapes as users type them. Each parser takes the whole text or nothing. */
#ifndef APPS_PARSE_H
#define APPS_PARSE_H

#include "fovea/core.h"

bool parse_integer(const char *text, long low, long high, long *out);

/* A finite number. */
bool parse_real(const char *text, double *out);

/* Positive dimensions, as in "1x3x480x640". */
bool parse_shape(const char *text, fv_shape *out);

typedef struct shape_text {
    char text[FV_MAX_RANK * 21];
} shape_text;

/* The inverse of parse_shape(), with "?" for a free dimension. */
shape_text format_shape(const fv_shape *shape);

#endif
