/* Device memory between guards, with a copy on the host. Every byte starts as 0xff, so as NaN. */
#ifndef HARNESS_GUARDED_H
#define HARNESS_GUARDED_H

#include "backend/device.h"

enum {
    GUARD_BYTES = 4 * FV_BUFFER_ALIGNMENT,
    UNTOUCHED = 0xff
};

typedef struct guarded {
    fv_stream *stream;
    size_t size;
    /* Each points just past its first guard. */
    uint8_t *device;
    uint8_t *sent, *received;
} guarded;

/* Exits if memory runs out. */
guarded guarded_create(fv_stream *stream, size_t size);
/* A zeroed one is allowed. */
void guarded_destroy(guarded *memory);

/* Copies `sent` to the device, and the device to `received`, guards included. */
fv_status guarded_send(const guarded *memory, fv_error *err);
fv_status guarded_receive(const guarded *memory, fv_error *err);

/* Fails if what was received differs from what was sent: anywhere, or only in the guards. */
fv_status guarded_check(const guarded *memory, const char *name, bool guards_only, fv_error *err);

#endif
