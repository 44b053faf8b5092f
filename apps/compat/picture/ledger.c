#include "ledger.h"

#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct record {
    uintptr_t handle;
    holding kind;
} record;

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

/* A worker may be forked while another thread allocates. */
__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static int compare(const void *a, const void *b)
{
    const uintptr_t p = ((const record *)a)->handle, q = ((const record *)b)->handle;
    return (p > q) - (p < q);
}

static record *find(const void *handle)
{
    record **node = tfind(&(record){(uintptr_t)handle}, &tree, compare);
    return node ? *node : NULL;
}

bool ledger_add(const void *handle, holding kind)
{
    record *added = malloc(sizeof *added);
    if (!added)
        return false;
    *added = (record){(uintptr_t)handle, kind};
    lock();
    record **node = tsearch(added, &tree, compare);
    /* Other code may have freed a handle of ours, and the driver given it out again. */
    const bool is_new = node && *node == added;
    if (node)
        (*node)->kind = kind;
    unlock();
    if (!is_new)
        free(added);
    return node;
}

holding ledger_find(const void *handle)
{
    lock();
    const record *found = find(handle);
    const holding kind = found ? found->kind : HOLDING_NONE;
    unlock();
    return kind;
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
