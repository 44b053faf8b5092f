/*
 * Adds up the time spent in the calls that a C program would make too. Loaded into the global scope
 * before Python's extension, it stands between the two. See python_overhead.py.
 */
#include <dlfcn.h>

#include "base/clock.h"
#include "fovea/fovea.h"
#include "fovea/private/outputs.h"

FV_API double library_seconds;

/* The library's calls to itself come through here too, and must not count twice. */
static int depth;

static double enter(void)
{
    return depth++ ? 0 : fv_now();
}

static void leave(const double *start)
{
    library_seconds += --depth ? 0 : fv_now() - *start;
}

#define REAL(name)                                 \
    static __typeof__(name) *real;                 \
    if (!real)                                     \
        *(void **)&real = dlsym(RTLD_NEXT, #name); \
    const double start __attribute__((cleanup(leave), unused)) = enter()

#define TIMED(name, parameters, arguments) \
    fv_status name parameters              \
    {                                      \
        REAL(name);                        \
        return real arguments;             \
    }

#define TIMED_DESTROY(kind)                     \
    void fv_##kind##_destroy(fv_##kind *object) \
    {                                           \
        REAL(fv_##kind##_destroy);              \
        real(object);                           \
    }

TIMED(fv_task_run,
      (fv_task * task, const fv_image *const *images, fv_history *const *histories, size_t count,
       fv_result **results, fv_error *err),
      (task, images, histories, count, results, err))
TIMED(fv_context_run, (fv_context * context, const fv_tensor *inputs, size_t count, fv_error *err),
      (context, inputs, count, err))
TIMED(fv_context_output,
      (fv_context * context, size_t index, fv_memory memory, fv_tensor *out, fv_error *err),
      (context, index, memory, out, err))
TIMED(fv_context_snapshot, (fv_context * context, fv_snapshot **out, fv_error *err),
      (context, out, err))
TIMED(fv_engine_wait_for, (const fv_engine *engine, void *cuda_stream, fv_error *err),
      (engine, cuda_stream, err))
TIMED(fv_image_wrap, (const fv_frame *frame, fv_image **out, fv_error *err), (frame, out, err))
TIMED_DESTROY(image)
TIMED_DESTROY(result)
TIMED_DESTROY(snapshot)
