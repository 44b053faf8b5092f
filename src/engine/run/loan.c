#include "engine/run/loan.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/arith.h"
#include "engine/buffer.h"
#include "engine/run/pinned.h"

struct fv_loan {
    _Atomic int references; /* the pool's, and a caller's */
    fv_device *device;
    fv_buffer memory;
    fv_pinned pages; /* the aligned part of it */
};

static bool is_lent(const fv_loan *loan)
{
    return loan && loan->references > 1;
}

static fv_loan *create(fv_device *device, size_t size)
{
    /* A fork replaces pinned memory by whole pages. */
    const int64_t unit = device->is_host ? FV_BUFFER_ALIGNMENT : sysconf(_SC_PAGESIZE);
    const size_t room = (size_t)fv_round_up((int64_t)size, unit);
    fv_buffer memory = {.is_staging = true};
    fv_loan *loan = malloc(sizeof *loan);
    if (!loan || fv_buffer_reserve(&memory, device, room + (size_t)unit, NULL) != FV_OK) {
        free(loan);
        return NULL;
    }
    char *start = (char *)memory.data + -(uintptr_t)memory.data % (uintptr_t)unit;
    *loan = (fv_loan){1, fv_device_retain(device), memory, {start, room}};
    if (!device->is_host)
        fv_pinned_add(&loan->pages);
    return loan;
}

void fv_loan_release(fv_loan *loan)
{
    if (!loan || --loan->references > 0)
        return;
    if (loan->device->is_host || fv_pinned_remove(&loan->pages)) {
        fv_buffer_free(&loan->memory, loan->device);
        fv_device_release(loan->device);
    }
    free(loan);
}

/* Callers may keep any number of the host's loans, so those must not be far too large. */
static bool fits(const fv_loan *loan, size_t size)
{
    return size <= loan->pages.size && (!loan->device->is_host || size >= loan->pages.size / 2);
}

fv_loan *fv_loan_find(fv_loan_pool *pool, fv_device *device, size_t size)
{
    fv_loan **vacant = device->is_host ? pool->loans : NULL;
    for (fv_loan **slot = pool->loans; slot < pool->loans + FV_POOL_LOANS; slot++) {
        if (is_lent(*slot))
            continue;
        if (*slot && fits(*slot, size))
            return *slot;
        vacant = slot;
    }
    if (!vacant)
        return NULL;
    fv_loan_release(*vacant);
    return *vacant = create(device, size);
}

void fv_loan_pool_free(fv_loan_pool *pool)
{
    for (int i = 0; i < FV_POOL_LOANS; i++)
        fv_loan_release(pool->loans[i]);
}

fv_loan *fv_loan_at(const fv_loan_pool *pool, const void *data)
{
    for (int i = 0; i < FV_POOL_LOANS; i++)
        if (pool->loans[i] && pool->loans[i]->pages.start == data)
            return pool->loans[i];
    return NULL;
}

bool fv_loan_pool_may_reuse(const fv_loan_pool *pool, const void *data)
{
    for (int i = 0; i < FV_POOL_LOANS; i++) {
        const fv_loan *loan = pool->loans[i];
        if (loan && !is_lent(loan) &&
            (uintptr_t)data - (uintptr_t)loan->pages.start < loan->pages.size)
            return true;
    }
    return false;
}

void *fv_loan_data(const fv_loan *loan)
{
    return loan->pages.start;
}

bool fv_loan_lend(fv_loan *loan)
{
    return !is_lent(loan) && ++loan->references;
}
