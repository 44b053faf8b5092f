/* The input is an ONNX file. Its field 99, which ONNX does not use, is the file weights.bin. */
#include "fuzz/models.h"

FUZZ_WIRE_MUTATORS

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_bytes input = {data, size};
    fuzz_part_file("weights.bin", input, 99);
    fuzz_model(fuzz_file("model.onnx", data, size), NULL, input);
    return 0;
}
