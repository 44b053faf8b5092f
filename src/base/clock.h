#ifndef FV_BASE_CLOCK_H
#define FV_BASE_CLOCK_H

#include <time.h>

/* Seconds on a clock that never steps back. */
static inline double fv_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
