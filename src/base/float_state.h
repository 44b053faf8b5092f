#ifndef FV_BASE_FLOAT_STATE_H
#define FV_BASE_FLOAT_STATE_H

#include <fenv.h>

/*
 * Makes this thread round to nearest and trap nothing, whatever the caller had chosen. Returns the
 * caller's state, flags included, for fv_float_leave().
 */
static inline fenv_t fv_float_enter(void)
{
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

static inline void fv_float_leave(const fenv_t *callers)
{
    fesetenv(callers);
}

/* Does both, for the rest of the block. Threads that start meanwhile inherit the default state. */
#define FV_DEFAULT_FLOAT_STATE \
    __attribute__((cleanup(fv_float_leave), unused)) const fenv_t callers_floats_ = fv_float_enter()

#endif
