#include "faults/injector.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

/* ASan makes some blocks without malloc(), so they cannot be counted; it reports leaks at exit. */
#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
#define COUNTS_BLOCKS false
#else
#define REAL(name) __libc_##name
#define COUNTS_BLOCKS true
#endif

/* The loader calls these before any sanitizer has started. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define STAND_IN UNCHECKED __attribute__((visibility("default")))

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);

static atomic_long until_failure; /* the allocation that brings it to 0 fails */
static atomic_long live_blocks;

UNCHECKED static bool must_fail(void)
{
    if (atomic_fetch_sub(&until_failure, 1) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

UNCHECKED static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
STAND_IN void *malloc(size_t size)
{
    return must_fail() ? NULL : counted(REAL(malloc)(size));
}

STAND_IN void *calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : counted(REAL(calloc)(count, size));
}

STAND_IN void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    return must_fail() ? NULL : REAL(realloc)(block, size);
}

STAND_IN void *memalign(size_t alignment, size_t size)
{
    return must_fail() ? NULL : counted(REAL(memalign)(alignment, size));
}

STAND_IN void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

STAND_IN int posix_memalign(void **out, size_t alignment, size_t size)
{
    void *block = memalign(alignment, size);
    if (block)
        *out = block;
    return block ? 0 : ENOMEM;
}

STAND_IN void free(void *block)
{
    live_blocks -= block != NULL;
    REAL(free)(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Whether the job came as far as allocation `turn`. */
static bool fail_allocation(long turn, fault_job *job, void *user)
{
    fv_error err = {0};
    const long blocks_before = live_blocks;
    until_failure = turn;
    const fv_status status = job(user, &err);
    const bool was_reached = atomic_exchange(&until_failure, 0) <= 0;

    if (status != FV_OK && (!was_reached || status != FV_ERR_MEMORY || err.status != status))
        fail_msg("allocation %ld: status %d, \"%s\"", turn, status, err.message);
    if (COUNTS_BLOCKS && live_blocks > blocks_before)
        fail_msg("allocation %ld: %ld blocks leaked", turn, live_blocks - blocks_before);
    return was_reached;
}

long fail_each_allocation(fault_job *job, void *user)
{
    /* Libraries keep what they set up on first use. */
    assert_ok(job(user, &err));

    const char *only = getenv("FAIL_ONLY");
    if (only)
        return fail_allocation(strtol(only, NULL, 10), job, user);
    long turns = 0;
    while (fail_allocation(turns + 1, job, user))
        turns++;
    assert_true(turns > 0);
    return turns;
}
