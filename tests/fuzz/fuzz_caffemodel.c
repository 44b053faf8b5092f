/* The input's fields are a prototxt, its .caffemodel, and optionally a mean image. */
#include "fuzz/models.h"

FUZZ_WIRE_MUTATORS

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_bytes input = {data, size};
    fv_model_options options = {sizeof options};
    fuzz_part_file("net.prototxt", input, 1);
    if (fuzz_wire_field(data, size, 3).size > 0)
        options.mean_file = fuzz_part_file("mean.binaryproto", input, 3);
    fuzz_model(fuzz_part_file("net.caffemodel", input, 2), &options, input);
    return 0;
}
