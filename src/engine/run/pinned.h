/*
 * A GPU's driver owns the host memory that it pins, and a forked child either lacks that memory or
 * shares it with the parent. Pages that are listed here reach the child as a copy of its own.
 */
#ifndef FV_ENGINE_RUN_PINNED_H
#define FV_ENGINE_RUN_PINNED_H

#include <stdbool.h>
#include <stddef.h>

/* Set the first two, which cover whole pages, and zero the rest. */
typedef struct fv_pinned {
    void *start;
    size_t size;
    void *copy; /* during a fork */
    bool is_inherited;
    struct fv_pinned *next;
} fv_pinned;

void fv_pinned_add(fv_pinned *pages);
/* False if they came through a fork, so that the driver must not be asked to free them. */
bool fv_pinned_remove(fv_pinned *pages);

#endif
