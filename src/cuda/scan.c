#include "cuda/kernels/scan.h"

#include "cuda/gpu.h"
#include "cuda/loop.h"

fv_status fv_gpu_flag_non_finite(fv_stream *stream, const fv_value *value, void *address, int *flag,
                                 fv_error *err)
{
    fv_loop loop = {.shape = value->shape};
    fv_loop_add(&loop, value);
    if (!fv_loop_plan(&loop, FV_RUN))
        fv_loop_plan(&loop, 1);
    fv_scan_params params = {.in = loop.operands[0], .walk = loop.walk};
    params.in.data = address;
    params.flag = flag;
    return fv_loop_launch(&loop, stream, (fv_cuda_launch){FV_KERNEL("scan", "scan", params)}, err);
}
