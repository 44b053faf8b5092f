/* The input's fields are a checkpoint's index, its config.json, and its tensors' bytes. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/models.h"

FUZZ_WIRE_MUTATORS

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_bytes input = {data, size};
    const fuzz_bytes index = fuzz_wire_field(data, size, 1),
                     tensors = fuzz_wire_field(data, size, 3);
    /* Now and then the stated length is wrong. */
    const uint64_t length = size % 61 ? index.size : size * size;
    const size_t file_size = sizeof length + index.size + tensors.size;
    uint8_t *file = malloc(file_size);
    memcpy(file, &length, sizeof length);
    memcpy(file + sizeof length, index.data, index.size);
    memcpy(file + sizeof length + index.size, tensors.data, tensors.size);

    fuzz_part_file("config.json", input, 2);
    fuzz_model(fuzz_file("model.safetensors", file, file_size), NULL, input);
    free(file);
    return 0;
}
