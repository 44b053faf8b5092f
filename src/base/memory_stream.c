#include "base/memory_stream.h"

#include <stdlib.h>
#include <string.h>

typedef struct buffer {
    fv_bytes *bytes;
    size_t room;
    bool has_failed;
} buffer;

static ssize_t append(void *cookie, const char *data, size_t size)
{
    buffer *self = cookie;
    fv_bytes *bytes = self->bytes;
    if (!self->has_failed && bytes->size + size >= self->room) {
        self->room = 2 * bytes->size + size + 1;
        uint8_t *grown = realloc(bytes->data, self->room);
        self->has_failed = !grown;
        bytes->data = grown ? grown : bytes->data;
    }
    if (self->has_failed)
        return 0;
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    bytes->data[bytes->size] = 0;
    return (ssize_t)size;
}

static int finish(void *cookie)
{
    buffer *self = cookie;
    append(self, "", 0);
    const int outcome = self->has_failed ? EOF : 0;
    free(self);
    return outcome;
}

FILE *fv_memory_stream_open(fv_bytes *out)
{
    *out = (fv_bytes){0};
    buffer *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (buffer){out};
    FILE *stream =
        fopencookie(self, "w", (cookie_io_functions_t){.write = append, .close = finish});
    if (!stream)
        free(self);
    return stream;
}
