/* The whole back end, in a build without nvcc. */
#include "cuda/cuda.h"

fv_status fv_cuda_open(int index, fv_device **out, fv_error *err)
{
    *out = NULL;
    return fv_fail(err, FV_ERR_DEVICE,
                   "cannot use cuda:%d: this Fovea was built without CUDA; "
                   "put nvcc on the PATH and build again",
                   index);
}
