/*
 * The input's fields are an engine's manifest, its weights, and bits to flip in its header. The
 * file gets a true checksum, unless those bits reach past the header.
 */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "formats/engine/layout.h"
#include "fuzz/models.h"

FUZZ_WIRE_MUTATORS

/* So that a constant may grow and still lie in the file. */
enum {
    SPARE_BYTES = 2048
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_bytes manifest = fuzz_wire_field(data, size, 1);
    const fuzz_bytes weights = fuzz_wire_field(data, size, 2);
    const fuzz_bytes flips = fuzz_wire_field(data, size, 3);

    const size_t start = fv_file_align(sizeof(fv_file_header) + manifest.size);
    const size_t hashed = start + weights.size + SPARE_BYTES;
    const fv_file_header header = {FV_FILE_MAGIC, FV_FILE_VERSION, (uint32_t)manifest.size,
                                   hashed + sizeof(uint64_t)};
    uint8_t *file = calloc(header.file_size, 1);
    memcpy(file, &header, sizeof header);
    memcpy(file + sizeof header, manifest.data, manifest.size);
    memcpy(file + start, weights.data, weights.size);
    for (size_t i = 0; i < flips.size && i < sizeof header; i++)
        file[i] ^= flips.data[i];
    const uint64_t checksum = XXH64(file, hashed, flips.size > sizeof header);
    memcpy(file + hashed, &checksum, sizeof checksum);

    fuzz_model(fuzz_file("model.fovea", file, header.file_size), NULL, (fuzz_bytes){data, size});
    free(file);
    return 0;
}
