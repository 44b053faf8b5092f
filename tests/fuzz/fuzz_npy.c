/* A .npy file. One that loads must come back the same from our own writer. */
#include <assert.h>
#include <string.h>

#include "base/tensor.h"
#include "fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fv_tensor tensor, again;
    fv_error err;
    if (!fuzz_ok(fv_tensor_load(fuzz_file("in.npy", data, size), &tensor, &err), &err))
        return 0;
    assert(fv_tensor_save(fuzz_path("out.npy"), &tensor, &err) == FV_OK);
    assert(fv_tensor_load(fuzz_path("out.npy"), &again, &err) == FV_OK);
    assert(again.dtype == tensor.dtype && fv_shape_equal(&again.shape, &tensor.shape));
    assert(memcmp(again.data, tensor.data, fv_shape_bytes(&tensor.shape, tensor.dtype)) == 0);
    fv_free(again.data);
    fv_free(tensor.data);
    return 0;
}
