#include "harness/guarded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer even reading a guard is caught. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

static size_t whole_size(const guarded *memory)
{
    return GUARD_BYTES + memory->size + GUARD_BYTES;
}

guarded guarded_create(fv_stream *stream, size_t size)
{
    guarded made = {stream, size};
    const size_t whole = whole_size(&made);
    uint8_t *host = malloc(2 * whole);
    void *device;
    fv_error err = {.message = "out of memory"};
    if (!host || stream->device->ops->allocate(stream->device, whole, &device, &err) != FV_OK) {
        printf("%s\n", err.message);
        exit(EXIT_FAILURE);
    }
    memset(host, UNTOUCHED, whole);
    made.device = (uint8_t *)device + GUARD_BYTES;
    made.sent = host + GUARD_BYTES;
    made.received = made.sent + whole;
    return made;
}

void guarded_destroy(guarded *memory)
{
    if (!memory->stream)
        return;
    fv_device *device = memory->stream->device;
    device->ops->free(device, memory->device - GUARD_BYTES);
    free(memory->sent - GUARD_BYTES);
    *memory = (guarded){0};
}

static fv_status copy(const guarded *memory, fv_direction direction, uint8_t *to,
                      const uint8_t *from, fv_error *err)
{
    fv_stream *stream = memory->stream;
    if (stream->device->is_host)
        ASAN_UNPOISON_MEMORY_REGION(memory->device - GUARD_BYTES, whole_size(memory));
    FV_TRY(stream->ops->copy(stream, direction, to - GUARD_BYTES, from - GUARD_BYTES,
                             whole_size(memory), err));
    return stream->ops->wait(stream, err);
}

fv_status guarded_send(const guarded *memory, fv_error *err)
{
    FV_TRY(copy(memory, FV_TO_DEVICE, memory->device, memory->sent, err));
    if (memory->stream->device->is_host) {
        ASAN_POISON_MEMORY_REGION(memory->device - GUARD_BYTES, GUARD_BYTES);
        ASAN_POISON_MEMORY_REGION(memory->device + memory->size, GUARD_BYTES);
    }
    return FV_OK;
}

fv_status guarded_receive(const guarded *memory, fv_error *err)
{
    return copy(memory, FV_TO_HOST, memory->received, memory->device, err);
}

static fv_status check_range(const guarded *memory, const char *name, ptrdiff_t first, size_t size,
                             fv_error *err)
{
    if (memcmp(memory->sent + first, memory->received + first, size) == 0)
        return FV_OK;
    while (memory->sent[first] == memory->received[first])
        first++;
    return fv_fail(err, FV_ERR_OVERFLOW, "a stray write at byte %td of the %zu of %s", first,
                   memory->size, name);
}

fv_status guarded_check(const guarded *memory, const char *name, bool guards_only, fv_error *err)
{
    FV_TRY(check_range(memory, name, -GUARD_BYTES, GUARD_BYTES + (guards_only ? 0 : memory->size),
                       err));
    return check_range(memory, name, (ptrdiff_t)memory->size, GUARD_BYTES, err);
}
