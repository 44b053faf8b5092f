#include "ledger.h"

#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>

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
