/* What this process has handed out, so that a stale or made-up handle is refused, not followed. */
#ifndef COMPAT_PICTURE_LEDGER_H
#define COMPAT_PICTURE_LEDGER_H

#include <stdbool.h>
#include <stddef.h>

typedef enum holding {
    HOLDING_NONE,
    HOLDING_HOST,
    HOLDING_MAPPED,
    HOLDING_DEVICE,
    HOLDING_STREAM,
    HOLDING_EVENT
} holding;

typedef struct record {
    void *handle;
    holding kind;
    size_t size;    /* of memory */
    void *snapshot; /* of mapped memory, during a fork */
} record;

/* False if memory ran out. */
bool ledger_add(record held);

/* Of kind HOLDING_NONE if there is none. */
record ledger_find(const void *handle);

/* False if it was not there. */
bool ledger_remove(const void *handle, holding kind);

#endif
