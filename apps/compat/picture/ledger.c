#include "ledger.h"

#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *tree;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* The whole pages of a block. */
static size_t pages_of(const record *block, char **start)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = (uintptr_t)block->handle % page;
    *start = (char *)block->handle - offset;
    return (offset + block->size + page - 1) / page * page;
}

/* NULL unless this is twalk()'s one visit to a block of mapped memory. */
static record *mapped_at(const void *node, VISIT visit)
{
    record *block = *(record *const *)node;
    return (visit == postorder || visit == leaf) && block->kind == HOLDING_MAPPED ? block : NULL;
}

static void take_snapshot(const void *node, VISIT visit, int depth)
{
    (void)depth;
    record *block = mapped_at(node, visit);
    if (!block)
        return;
    char *start;
    const size_t size = pages_of(block, &start);
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    block->snapshot = copy == MAP_FAILED ? NULL : memcpy(copy, start, size);
}

static bool is_child;

/* The child moves the snapshot to the block's address, and the parent drops it. */
static void settle_snapshot(const void *node, VISIT visit, int depth)
{
    (void)depth;
    record *block = mapped_at(node, visit);
    if (!block || !block->snapshot)
        return;
    char *start;
    const size_t size = pages_of(block, &start);
    if (!is_child ||
        mremap(block->snapshot, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
        munmap(block->snapshot, size);
    block->snapshot = NULL;
}

static void before_fork(void)
{
    lock();
    is_child = false;
    twalk(tree, take_snapshot);
}

static void after_fork(void)
{
    twalk(tree, settle_snapshot);
    unlock();
}

static void after_fork_in_child(void)
{
    is_child = true;
    after_fork();
}

/*
 * A worker may be forked while another thread allocates. And the driver's mapped memory stays
 * shared across a fork, so the parent's next image would overwrite one that it had handed to the
 * worker.
 */
__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static int compare(const void *a, const void *b)
{
    const uintptr_t p = (uintptr_t)((const record *)a)->handle;
    const uintptr_t q = (uintptr_t)((const record *)b)->handle;
    return (p > q) - (p < q);
}

static record *find(const void *handle)
{
    record **node = tfind(&(record){(void *)handle}, &tree, compare);
    return node ? *node : NULL;
}

bool ledger_add(record held)
{
    record *added = malloc(sizeof *added);
    if (!added)
        return false;
    *added = held;
    lock();
    record **node = tsearch(added, &tree, compare);
    /* Other code may have freed a handle of ours, and the driver given it out again. */
    const bool is_new = node && *node == added;
    if (node)
        **node = held;
    unlock();
    if (!is_new)
        free(added);
    return node;
}

record ledger_find(const void *handle)
{
    lock();
    const record *found = find(handle);
    const record copy = found ? *found : (record){0};
    unlock();
    return copy;
}

bool ledger_remove(const void *handle, holding kind)
{
    lock();
    record *found = find(handle);
    const bool is_there = found && found->kind == kind;
    if (is_there) {
        tdelete(found, &tree, compare);
        free(found);
    }
    unlock();
    return is_there;
}
