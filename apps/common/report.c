#include "common/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fovea/private/file.h"

/* Enough digits to tell any two float32 values apart. */
#define STYLE (JSON_REAL_PRECISION(9) | JSON_PRESERVE_ORDER)

fv_status report_parse(char *text, json_t **out, fv_error *err)
{
    json_error_t error;
    *out = json_loads(text, 0, &error);
    fv_free(text);
    return *out ? FV_OK : FAIL(err, FV_ERR_FORMAT, "cannot read a report: %s", error.text);
}

double report_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

const char *report_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

fv_shape report_shape(const json_t *object, const char *key)
{
    const json_t *dims = json_object_get(object, key);
    fv_shape shape = {.rank = json_is_array(dims) ? (int)json_array_size(dims) : -1};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = json_integer_value(json_array_get(dims, (size_t)axis));
    return shape;
}

void report_print(const json_t *report)
{
    json_dumpf(report, stdout, STYLE);
    putchar('\n');
}

fv_status report_save(const char *path, const json_t *report, fv_error *err)
{
    char *text = json_dumps(report, STYLE);
    if (!text)
        return OUT_OF_MEMORY(err);
    const size_t length = strlen(text);
    text[length] = '\n'; /* in place of the NUL */
    fv_status status = fv_file_write(path, text, length + 1, err);
    free(text);
    return status;
}
