/* A device, its memory and its streams: all that the engine knows of a back end. */
#ifndef FV_BACKEND_DEVICE_H
#define FV_BACKEND_DEVICE_H

#include "backend/tactic.h"

typedef struct fv_device_ops fv_device_ops;
typedef struct fv_stream_ops fv_stream_ops;

/* Device memory starts on a multiple of this, and a planner keeps each tensor's storage to it. */
#define FV_BUFFER_ALIGNMENT 256

/* Each back end's own device struct starts with this. Threads may share a device. */
struct fv_device {
    const fv_device_ops *ops;
    char id[16];    /* "cpu", "cuda:0" */
    char name[256]; /* for people; it holds all that tuning results depend on, and keys them */

    bool is_host;       /* the host may read and write its memory directly */
    bool is_integrated; /* its kernels can use staging memory in place, with no copy */
    bool runs_branches; /* independent steps may overlap, so they must not share memory */
    bool has_fp16;      /* tactics take float16 views */
    bool prefers_fp16;

    int longest_stretch; /* of steps that may overlap one another; 0 leaves it to the planner */

    /* Channels-last pixels are padded to a multiple of this many bytes. Padding holds garbage. */
    int pitch_alignment;

    /* Ceilings, for cost models and for a profile's floors. */
    double fp32_flops, fp16_flops, bytes_per_second;

    const fv_tactic *const *tactics; /* only those that this very device can run */
    int tactic_count;
    const struct fv_frame_kernels *frame;

    _Atomic int other_owners; /* beside whoever opened it */
};

/* Work in order: a thread pool or a CUDA stream. One thread at a time may use it. */
struct fv_stream {
    const fv_stream_ops *ops;
    fv_device *device;
};

/* Steps recorded once and replayed. */
typedef struct fv_program fv_program;

/* Device addresses are `void *`, which the host may offset, but follow only if `is_host`. */
struct fv_device_ops {
    void (*close)(fv_device *device);
    fv_status (*allocate)(fv_device *device, size_t size, void **out, fv_error *err);
    void (*free)(fv_device *device, void *memory);
    /* Host memory that streams copy at full speed. */
    fv_status (*allocate_staging)(fv_device *device, size_t size, void **out, fv_error *err);
    void (*free_staging)(fv_device *device, void *memory);
    /* Copies from the host, and waits until every stream can see it. */
    fv_status (*upload)(fv_device *device, void *to, const void *from, size_t size, fv_error *err);
    fv_status (*create_stream)(fv_device *device, fv_stream **out, fv_error *err);

    /* For the caller's own work: on one of its streams, or on all. NULL where it can have none. */
    fv_status (*wait_for_stream)(fv_device *device, void *native_stream, fv_error *err);
    fv_status (*wait_for_all)(fv_device *device, fv_error *err);
};

static inline fv_device *fv_device_retain(fv_device *device)
{
    device->other_owners++;
    return device;
}

/* The last owner closes it. */
static inline void fv_device_release(fv_device *device)
{
    if (device->other_owners-- == 0)
        device->ops->close(device);
}

typedef enum fv_direction {
    FV_TO_DEVICE,
    FV_TO_HOST,
    FV_ON_DEVICE,
} fv_direction;

/* Calls may return before their work is done; `wait` reports any failure in it. */
struct fv_stream_ops {
    void (*destroy)(fv_stream *stream);
    fv_status (*copy)(fv_stream *stream, fv_direction direction, void *to, const void *from,
                      size_t size, fv_error *err);
    fv_status (*wait)(fv_stream *stream, fv_error *err);

    /*
     * Makes a program of prepared steps. `steps`, each step and `buffers` must outlive it. If the
     * device is the host, `buffers` may change between launches. A step's `after` may name steps
     * outside the program, which are taken as done. With `in_order`, each step waits for the one
     * before it, whatever `after` says, and a step may appear more than once.
     */
    fv_status (*record)(fv_stream *stream, const fv_step *const *steps, int count,
                        void *const *buffers, bool in_order, fv_program **out, fv_error *err);
    fv_status (*launch)(fv_stream *stream, fv_program *program, fv_error *err);
    /* Launches `count` times back to back, waits, and gives each launch's time on the device. */
    fv_status (*time)(fv_stream *stream, fv_program *program, int count, double *seconds,
                      fv_error *err);
    void (*free_program)(fv_stream *stream, fv_program *program);

    /*
     * Sets `*flag`, which lies in staging memory, if the float32 `value` at `address` holds an
     * infinity or a NaN. Only a device that `has_fp16` needs it.
     */
    fv_status (*flag_non_finite)(fv_stream *stream, const fv_value *value, void *address, int *flag,
                                 fv_error *err);
};

#endif
