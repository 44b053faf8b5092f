/* Threads, and condition variables whose deadlines are on the clock of fv_now(). */
#ifndef FV_MEDIA_THREAD_H
#define FV_MEDIA_THREAD_H

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

/* A zeroed one has not started. */
typedef struct fv_thread {
    pthread_t handle;
    bool exists;
} fv_thread;

static inline fv_status fv_thread_start(fv_thread *thread, void *(*function)(void *), void *user,
                                        fv_error *err)
{
    const int failure = pthread_create(&thread->handle, NULL, function, user);
    thread->exists = !failure;
    return failure ? fv_fail(err, FV_ERR_MEMORY, "cannot start a thread: %s", strerror(failure))
                   : FV_OK;
}

static inline void fv_thread_join(const fv_thread *thread)
{
    if (thread->exists)
        pthread_join(thread->handle, NULL);
}

static inline void fv_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

static inline double fv_deadline(double timeout)
{
    return timeout < 0 ? INFINITY : fv_now() + timeout;
}

/* False, without waiting, once the deadline has passed. */
static inline bool fv_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, double deadline)
{
    const double now = fv_now(), day = 86400;
    if (!(now < deadline))
        return false;
    const double until = fmin(deadline, now + day);
    const struct timespec when = {(time_t)until, (long)((until - floor(until)) * 1e9)};
    pthread_cond_timedwait(cond, lock, &when);
    return true;
}

#endif
