/* The input is a UFF file. */
#include "fuzz/models.h"

FUZZ_WIRE_MUTATORS

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fv_model_options options = {sizeof options, .input_order = (fv_input_order)(size % 3)};
    fuzz_model(fuzz_file("model.uff", data, size), &options, (fuzz_bytes){data, size});
    return 0;
}
