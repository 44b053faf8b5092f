#include "common/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool parse_integer(const char *text, long low, long high, long *out)
{
    char *end;
    errno = 0;
    *out = strtol(text, &end, 10);
    return end != text && !*end && errno == 0 && *out >= low && *out <= high;
}

bool parse_real(const char *text, double *out)
{
    char *end;
    *out = strtod(text, &end);
    return end != text && !*end && isfinite(*out);
}

bool parse_shape(const char *text, fv_shape *out)
{
    *out = (fv_shape){0};
    while (out->rank < FV_MAX_RANK && isdigit((unsigned char)*text)) {
        char *end;
        errno = 0;
        int64_t dim = strtoll(text, &end, 10);
        if (dim < 1 || errno != 0)
            return false;
        out->dims[out->rank++] = dim;
        if (*end != 'x' && *end != 'X')
            return !*end;
        text = end + 1;
    }
    return false;
}

shape_text format_shape(const fv_shape *shape)
{
    if (shape->rank < 0)
        return (shape_text){"unknown"};

    shape_text result = {"scalar"};
    char *end = result.text;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis > 0)
            *end++ = 'x';
        if (shape->dims[axis] == FV_FREE_DIM)
            end += sprintf(end, "?");
        else
            end += sprintf(end, "%" PRId64, shape->dims[axis]);
    }
    return result;
}
