/* What a CPU tactic knows of its device, and how it spreads work over threads. */
#ifndef FV_CPU_DEVICE_H
#define FV_CPU_DEVICE_H

#include "backend/device.h"
#include "base/arith.h"

typedef struct fv_cpu_device {
    fv_device base;
    const struct fv_cpu_isa *isa;
    int threads;                /* in each stream */
    int64_t l1_bytes, l2_bytes; /* of one core */
} fv_cpu_device;

static inline const fv_cpu_device *fv_cpu_of(const fv_device *device)
{
    return (const fv_cpu_device *)device;
}

/*
 * One piece of a parallel loop. `worker` is below the device's `threads`, and no two tasks with
 * the same one run at once, so it may index a workspace. Denormals are flushed to zero.
 */
typedef void fv_cpu_task_fn(const void *job, int64_t task, int worker);

/*
 * Runs tasks 0 to `count` - 1 and waits for them; a task may not call it. Each worker goes in
 * order through its own even share of the range, then helps the others. So layers that number
 * their tasks by position find their inputs in the same core's cache.
 */
void fv_cpu_parallel(fv_stream *stream, fv_cpu_task_fn *run, const void *job, int64_t count);

typedef void fv_cpu_range_fn(const void *job, int64_t first, int64_t end, int worker);

/*
 * The same over items 0 to `count` - 1, cut into ranges that are worth a task. `item_size` is
 * about how many elements one item touches.
 */
void fv_cpu_parallel_ranges(fv_stream *stream, fv_cpu_range_fn *run, const void *job, int64_t count,
                            int64_t item_size);

/* Floats for each worker's own use, in the step's workspace and a cache line apart. */
typedef struct fv_cpu_scratch {
    float *data;
    int64_t stride;
} fv_cpu_scratch;

/* For `prepare`, and then for `run`. */
void fv_cpu_reserve_scratch(fv_step *step, int64_t floats);
fv_cpu_scratch fv_cpu_scratch_of(const fv_step *step, void *const *buffers);

static inline float *fv_cpu_own_scratch(fv_cpu_scratch scratch, int worker)
{
    return scratch.data + worker * scratch.stride;
}

/* Whether the node's first input and first output are stored as float32. */
bool fv_cpu_is_float(const fv_node *node);

/* For a step that is bound by memory and reaches `share` of its speed; FV_UNFIT if that is zero. */
double fv_cpu_memory_cost(const fv_step *step, double share);

#endif
