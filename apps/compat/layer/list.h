#ifndef COMPAT_LIST_H
#define COMPAT_LIST_H

#include <stdlib.h>
#include <string.h>

#include "common/console.h"

/* An array that grows. A zeroed one is empty; its owner frees `items`. */
typedef struct list {
    void *items;
    size_t count, capacity;
} list;

static inline fv_status list_append(list *self, const void *item, size_t size, fv_error *err)
{
    if (self->count == self->capacity) {
        const size_t capacity = 2 * self->capacity + 8;
        void *items = reallocarray(self->items, capacity, size);
        if (!items)
            return OUT_OF_MEMORY(err);
        self->items = items;
        self->capacity = capacity;
    }
    memcpy((char *)self->items + self->count++ * size, item, size);
    return FV_OK;
}

#define LIST_APPEND(self, item, err) list_append(self, &(item), sizeof(item), err)

#endif
