#include <assert.h>

#include "base/arith.h"
#include "cuda/gpu.h"

/* The driver's numbers. TMA only moves our elements, so any type of the right size will do. */
enum {
    TYPE_UINT8 = 0,
    TYPE_FLOAT16 = 6,
    TYPE_FLOAT32 = 7,
    PROMOTE_128_BYTES = 2,
};

fv_status fv_cuda_encode_tiling(const fv_device *device, const fv_cuda_tiling *tiling, void *map,
                                fv_error *err)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    const size_t size = fv_dtype_size(tiling->dtype);
    assert(gpu->traits.path == FV_CUDA_WGMMA && size <= 4);
    const int type = size == 1 ? TYPE_UINT8 : size == 2 ? TYPE_FLOAT16 : TYPE_FLOAT32;
    const int swizzle = tiling->swizzle_bytes == 128 ? 3 : tiling->swizzle_bytes / 32;
    uint32_t steps[FV_COUNT(tiling->steps)];
    for (size_t axis = 0; axis < FV_COUNT(steps); axis++)
        steps[axis] = (uint32_t)fv_max(tiling->steps[axis], 1);

    return FV_GPU_CALL(gpu,
                       cuTensorMapEncodeTiled(map, type, (uint32_t)tiling->rank, tiling->data,
                                              tiling->dims, tiling->strides + 1, tiling->box, steps,
                                              0, swizzle, PROMOTE_128_BYTES, 0),
                       err, "describe tiles of %ux%ux%ux%u elements to TMA", tiling->box[0],
                       tiling->box[1], tiling->box[2], tiling->box[3]);
}
