#include "engine/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory_stream.h"

json_t *fv_json_text(const char *text)
{
    if (!text)
        return json_null();
    errno = 0;
    json_t *string = json_string(text);
    char *ascii = string || errno == ENOMEM ? NULL : strdup(text);
    if (ascii) {
        for (char *c = ascii; *c; c++)
            if ((unsigned char)*c > 127)
                *c = '?';
        string = json_string(ascii);
        free(ascii);
    }
    return string;
}

json_t *fv_json_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *fv_json_shape(const fv_shape *shape)
{
    json_t *dims = shape->rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        fv_json_append(&dims, json_integer(shape->dims[axis]));
    return dims;
}

static void give_up(json_t **container)
{
    json_decref(*container);
    *container = NULL;
}

void fv_json_append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item) != 0)
        give_up(array);
}

void fv_json_merge(json_t **object, json_t *members)
{
    if (json_object_update(*object, members) != 0)
        give_up(object);
    json_decref(members);
}

char *fv_json_dump(const json_t *root, size_t flags)
{
    fv_bytes text;
    FILE *stream = fv_memory_stream_open(&text);
    if (!stream)
        return NULL;
    const bool is_dumped = json_dumpf(root, stream, flags) == 0;
    if (fclose(stream) == 0 && is_dumped)
        return (char *)text.data;
    free(text.data);
    return NULL;
}

fv_status fv_json_finish(json_t *root, char **out, fv_error *err)
{
    *out = fv_json_dump(root, JSON_REAL_PRECISION(9));
    json_decref(root);
    return *out ? FV_OK : fv_out_of_memory(err);
}
