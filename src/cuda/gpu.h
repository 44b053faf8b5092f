/* The CUDA device and stream from the inside. Tactics need only launch.h. */
#ifndef FV_CUDA_GPU_H
#define FV_CUDA_GPU_H

#include <pthread.h>
#include <sys/queue.h>

#include "cuda/driver.h"
#include "cuda/launch.h"

typedef struct fv_gpu {
    fv_device device;
    fv_cuda_traits traits;
    fv_cuda_driver driver;
    int handle;
    cu_context *context;

    pthread_mutex_t lock; /* guards all below */
    fv_arena arena;
    cu_module **modules; /* beside fv_cuda_modules; NULL until first used */
    struct fv_gpu_kernel *kernels;
    void *used; /* extents of device memory, in a tree for tsearch() */
    LIST_HEAD(, fv_gpu_extent) vacant;
    struct fv_gpu_extent *spare_slab;
} fv_gpu;

/* As many launches as one wait can time. */
#define FV_GPU_TIMED_LAUNCHES 128

typedef struct fv_gpu_stream {
    fv_stream stream;
    fv_gpu *gpu;
    cu_stream *handle;
    fv_fault *fault;
    struct fv_gpu_recording *recording;          /* NULL unless a program is being recorded */
    cu_event *events[FV_GPU_TIMED_LAUNCHES + 1]; /* made when first needed */
} fv_gpu_stream;

static inline fv_gpu *fv_gpu_enter(fv_gpu *gpu)
{
    return gpu->driver.cuCtxPushCurrent(gpu->context) == 0 ? gpu : NULL;
}

static inline void fv_gpu_leave(fv_gpu *const *entered)
{
    cu_context *popped = NULL;
    if (*entered)
        (*entered)->driver.cuCtxPopCurrent(&popped);
}

/*
 * Makes the GPU's context current until the end of the enclosing block. Any thread may then call
 * the driver, and a caller that uses CUDA itself finds its own context as it left it.
 */
#define FV_GPU_SCOPE(gpu) \
    fv_gpu *const entered_ __attribute__((cleanup(fv_gpu_leave), unused)) = fv_gpu_enter(gpu)

/* Calls the driver, and yields a status whose message says what could not be done. */
#define FV_GPU_CALL(gpu, call, err, ...) \
    fv_cuda_check(&(gpu)->driver, (gpu)->driver.call, err, __VA_ARGS__)

/* kernel.c: the launch's function, loaded and allowed its shared memory. */
fv_status fv_gpu_find_kernel(fv_gpu *gpu, const fv_cuda_launch *launch, cu_function **out,
                             fv_error *err);
void fv_gpu_unload_kernels(fv_gpu *gpu);

/* memory.c: as in fv_device_ops. */
fv_status fv_gpu_allocate(fv_device *device, size_t size, void **out, fv_error *err);
void fv_gpu_free(fv_device *device, void *memory);
fv_status fv_gpu_allocate_staging(fv_device *device, size_t size, void **out, fv_error *err);
void fv_gpu_free_staging(fv_device *device, void *memory);
fv_status fv_gpu_upload(fv_device *device, void *to, const void *from, size_t size, fv_error *err);
void fv_gpu_free_slabs(fv_gpu *gpu);

/* stream.c */
fv_status fv_gpu_create_stream(fv_device *device, fv_stream **out, fv_error *err);

/* program.c: as in fv_stream_ops, and how a launch joins a recording. `cluster` may be NULL. */
fv_status fv_gpu_record(fv_stream *stream, const fv_step *const *steps, int count,
                        void *const *buffers, bool in_order, fv_program **out, fv_error *err);
fv_status fv_gpu_launch(fv_stream *stream, fv_program *program, fv_error *err);
void fv_gpu_free_program(fv_stream *stream, fv_program *program);
cu_result fv_gpu_record_kernel(struct fv_gpu_recording *into, const cu_kernel_node *kernel,
                               const cu_launch_attribute *cluster);

/* scan.c: as in fv_stream_ops. */
fv_status fv_gpu_flag_non_finite(fv_stream *stream, const fv_value *value, void *address, int *flag,
                                 fv_error *err);

/* frame.c */
extern const struct fv_frame_kernels fv_gpu_frame_kernels;

/* tactics.c: lists the tactics that the GPU's path can run. */
fv_status fv_gpu_list_tactics(fv_gpu *gpu, fv_error *err);

#endif
