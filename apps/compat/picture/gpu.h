/*
 * The first GPU, through NVIDIA's driver. The library keeps its streams to itself, but users of
 * jetson-utils hand pointers, streams and events to PyTorch, so these are the driver's own.
 */
#ifndef COMPAT_PICTURE_GPU_H
#define COMPAT_PICTURE_GPU_H

#include "common/console.h"
#include "fovea/compat/picture.h"

/* clang-format off */

/* X(name, suffix of its symbol, parameters...). CUDA 10.2 has them all. */
#define GPU_CALLS(X)                                                                              \
    X(cuInit, "", unsigned flags)                                                                 \
    X(cuGetErrorString, "", int result, const char **text)                                        \
    X(cuDevicePrimaryCtxRetain, "", void **context, int device)                                   \
    X(cuCtxPushCurrent, "_v2", void *context)                                                     \
    X(cuCtxPopCurrent, "_v2", void **context)                                                     \
    X(cuCtxSynchronize, "", void)                                                                 \
    X(cuModuleLoadData, "", void **module, const void *image)                                     \
    X(cuModuleGetFunction, "", void **function, void *module, const char *name)                   \
    X(cuLaunchKernel, "", void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,      \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,  \
      const void **params, void **extra)                                                          \
    X(cuMemAlloc, "_v2", void **memory, size_t size)                                              \
    X(cuMemFree, "_v2", void *memory)                                                             \
    X(cuMemHostAlloc, "", void **memory, size_t size, unsigned flags)                             \
    X(cuMemFreeHost, "", void *memory)                                                            \
    X(cuMemsetD8, "_v2", void *memory, unsigned char value, size_t size)                          \
    X(cuMemcpyAsync, "", void *to, const void *from, size_t size, void *stream)                   \
    X(cuPointerGetAttributes, "", unsigned count, const int *which, void **values,                \
      const void *memory)                                                                         \
    X(cuStreamCreateWithPriority, "", void **stream, unsigned flags, int priority)                \
    X(cuStreamDestroy, "_v2", void *stream)                                                       \
    X(cuStreamSynchronize, "", void *stream)                                                      \
    X(cuStreamWaitEvent, "", void *stream, void *event, unsigned flags)                           \
    X(cuEventCreate, "", void **event, unsigned flags)                                            \
    X(cuEventDestroy, "_v2", void *event)                                                         \
    X(cuEventRecord, "", void *event, void *stream)                                               \
    X(cuEventQuery, "", void *event)                                                              \
    X(cuEventSynchronize, "", void *event)                                                        \
    X(cuEventElapsedTime, "", float *milliseconds, void *start, void *end)

/* clang-format on */

typedef struct gpu_driver {
#define GPU_POINTER(name, suffix, ...) int (*name)(__VA_ARGS__);
    GPU_CALLS(GPU_POINTER)
#undef GPU_POINTER
    void *context, *kernel;
} gpu_driver;

/* Filled once fvc_has_gpu() has said yes. */
extern gpu_driver gpu;

/* As fvc_has_gpu(), but it starts nothing. */
bool gpu_is_started(void);

/* Whether a parent started the driver and then forked this process. It tries the driver. */
bool gpu_is_lost_to_fork(void);

void gpu_enter(void);
int gpu_leave(int result);
fv_status gpu_check(int result, const char *action, fv_error *err);

/* Calls the driver in our context, and leaves the thread's own as it was. */
#define GPU_RESULT(call) (gpu_enter(), gpu_leave(gpu.call))

/* As GPU_RESULT(), and yields a status whose message is "cannot ACTION: the driver's reason". */
#define GPU_CALL(call, action, err) gpu_check(GPU_RESULT(call), action, err)

/* Who can address some memory. */
typedef enum reach {
    REACH_HOST,
    REACH_BOTH,
    REACH_GPU
} reach;

reach reach_of(const void *memory);

/* Refuses the GPU's own memory in a forked child, to which it looks like the host's. */
fv_status check_inherited(const void *memory, fv_error *err);

#endif
