/* Condition variables whose deadlines are on the clock of fv_now(). */
#ifndef FV_MEDIA_WAIT_H
#define FV_MEDIA_WAIT_H

#include <math.h>
#include <pthread.h>
#include <stdbool.h>

#include "base/clock.h"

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
