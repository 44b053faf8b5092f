#include "engine/run/pinned.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fv_pinned *listed;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    for (fv_pinned *pages = listed; pages; pages = pages->next) {
        pages->copy =
            mmap(NULL, pages->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages->copy != MAP_FAILED)
            memcpy(pages->copy, pages->start, pages->size);
    }
}

static void in_parent(void)
{
    for (fv_pinned *pages = listed; pages; pages = pages->next)
        if (pages->copy != MAP_FAILED)
            munmap(pages->copy, pages->size);
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    for (; listed; listed = listed->next) {
        if (listed->copy != MAP_FAILED)
            mremap(listed->copy, listed->size, listed->size, MREMAP_MAYMOVE | MREMAP_FIXED,
                   listed->start);
        listed->is_inherited = true;
    }
    pthread_mutex_unlock(&lock);
}

static void watch_for_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void fv_pinned_add(fv_pinned *pages)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    pthread_mutex_lock(&lock);
    pages->next = listed;
    listed = pages;
    pthread_mutex_unlock(&lock);
}

bool fv_pinned_remove(fv_pinned *pages)
{
    if (pages->is_inherited)
        return false;
    pthread_mutex_lock(&lock);
    fv_pinned **link = &listed;
    while (*link != pages)
        link = &(*link)->next;
    *link = pages->next;
    pthread_mutex_unlock(&lock);
    return true;
}
