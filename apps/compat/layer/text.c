#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static fv_status read_stream(FILE *stream, const char *path, char **out, fv_error *err)
{
    size_t room = 0;
    const ssize_t length = getdelim(out, &room, 0, stream);
    if (ferror(stream))
        return FAIL(err, FV_ERR_IO, "cannot read %s: %s", path, strerror(errno));
    if (length > 0 && !(*out)[length - 1])
        return FAIL(err, FV_ERR_FORMAT, "%s is UTF-16 or not text; save it as UTF-8", path);
    if (!*out)
        return OUT_OF_MEMORY(err);
    if (length <= 0)
        **out = 0;
    const size_t mark = strlen(BYTE_ORDER_MARK);
    if (strncmp(*out, BYTE_ORDER_MARK, mark) == 0)
        memmove(*out, *out + mark, strlen(*out + mark) + 1);
    return FV_OK;
}

fv_status read_text(const char *path, char **out, fv_error *err)
{
    *out = NULL;
    FILE *stream = fopen(path, "re");
    if (!stream)
        return FAIL(err, FV_ERR_IO, "cannot read %s: %s", path, strerror(errno));
    const fv_status status = read_stream(stream, path, out, err);
    fclose(stream);
    if (status != FV_OK) {
        free(*out);
        *out = NULL;
    }
    return status;
}

fv_status read_json(const char *path, json_t **out, fv_error *err)
{
    char *text;
    TRY(read_text(path, &text, err));
    json_error_t problem;
    *out = json_loads(text, 0, &problem);
    free(text);
    return *out ? FV_OK : FAIL(err, FV_ERR_FORMAT, "%s:%d: %s", path, problem.line, problem.text);
}
