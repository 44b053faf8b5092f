#include "base/memory.h"
#include "base/tensor.h"

fv_status fv_tensor_convert(const fv_tensor *tensor, fv_dtype dtype, fv_tensor *out, fv_error *err)
{
    const fv_tensor from = *tensor;
    *out = (fv_tensor){dtype, FV_MEMORY_HOST, from.shape};
    if (from.memory != FV_MEMORY_HOST || !fv_dtype_size(from.dtype) || !fv_dtype_size(dtype))
        return fv_fail(err, FV_ERR_ARGUMENT, "a conversion needs a host tensor and two real types");
    FV_TRY(fv_shape_check(&from.shape, err));
    if (!(out->data = fv_alloc_aligned(fv_shape_bytes(&from.shape, dtype))))
        return fv_out_of_memory(err);

    /* A double cannot hold every 64-bit integer. */
    const bool is_whole = !fv_dtype_is_float(from.dtype) && !fv_dtype_is_float(dtype);
    for (int64_t i = 0, count = fv_shape_count(&from.shape); i < count; i++) {
        if (is_whole)
            fv_store_int(out->data, dtype, i, fv_load_int(from.data, from.dtype, i));
        else
            fv_store_real(out->data, dtype, i, fv_load_real(from.data, from.dtype, i));
    }
    return FV_OK;
}
