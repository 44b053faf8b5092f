#ifndef FV_CUDA_COPY_H
#define FV_CUDA_COPY_H

#include "backend/device.h"

/* Copies the node's first input to its first output, which has the same shape. */
fv_status fv_cuda_copy_input(const fv_step *step, fv_stream *stream, void *const *buffers,
                             fv_error *err);

#endif
