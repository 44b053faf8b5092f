/*
 * Frame kernels do the work on either side of a network, on the network's device, so that only
 * 8-bit pixels go up and only results come down. They are few and general: pixel formats, resize
 * modes and detector families are all data.
 *
 * Pointers inside a job are device addresses, aligned only to their element. The job itself is
 * host memory, borrowed for the call. Kernels hand their work to the stream, allocate nothing,
 * and write only the elements named. Sizes are at least 1, and outputs never overlap inputs.
 * Arithmetic is float32; back ends may differ from the references by rounding.
 */
#ifndef FV_BACKEND_FRAME_H
#define FV_BACKEND_FRAME_H

#include "backend/device.h"
#include "backend/frame_jobs.h"

typedef struct fv_frame_kernels {
    fv_status (*preprocess)(fv_stream *stream, const fv_preprocess_job *job, fv_error *err);
    fv_status (*resample)(fv_stream *stream, const fv_resample_job *job, fv_error *err);
    fv_status (*overlay)(fv_stream *stream, const fv_overlay_job *job, fv_error *err);
    fv_status (*collect)(fv_stream *stream, const fv_collect_job *job, fv_error *err);
    fv_status (*suppress)(fv_stream *stream, const fv_suppress_job *job, fv_error *err);
    /* Optional. The bytes of scratch that `suppress` needs, which depend only on the job's sizes.
     */
    size_t (*suppress_scratch)(const fv_device *device, const fv_suppress_job *job);
} fv_frame_kernels;

static inline size_t fv_suppress_scratch(const fv_device *device, const fv_suppress_job *job)
{
    return device->frame->suppress_scratch ? device->frame->suppress_scratch(device, job) : 0;
}

/* The plain definitions, on host memory. They cannot fail, and `stream` may be NULL. */
extern const fv_frame_kernels fv_frame_reference;

#endif
