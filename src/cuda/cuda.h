#ifndef FV_CUDA_CUDA_H
#define FV_CUDA_CUDA_H

#include "backend/device.h"

/* FV_ERR_DEVICE, with the reason, if this build, the driver or GPU `index` is not up to it. */
fv_status fv_cuda_open(int index, fv_device **out, fv_error *err);

#endif
