/* The input's field 1 is a prototxt, which runs with random weights, so that any sizes fit. */
#include "fuzz/models.h"

FUZZ_WIRE_MUTATORS

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_bytes input = {data, size};
    const fv_model_options options = {sizeof options, .random_weights = true};
    fuzz_model(fuzz_part_file("net.prototxt", input, 1), &options, input);
    return 0;
}
