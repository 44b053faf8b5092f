/*
 * Mutating protobuf messages without their schema. Changing bytes at random nearly always breaks a
 * length; these change one field, and then mend the lengths of those around it.
 */
#ifndef FV_TESTS_FUZZ_WIRE_H
#define FV_TESTS_FUZZ_WIRE_H

#include <stddef.h>
#include <stdint.h>

typedef struct fuzz_bytes {
    const uint8_t *data;
    size_t size;
} fuzz_bytes;

/* For inputs that hold several files: the bytes of the outermost field `number`, or none. */
fuzz_bytes fuzz_wire_field(const uint8_t *data, size_t size, unsigned number);

size_t fuzz_wire_mutate(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Puts a field of `donor` where `data` has one of its kind. */
size_t fuzz_wire_cross(fuzz_bytes data, fuzz_bytes donor, uint8_t *out, size_t room, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t room, unsigned seed);

/* Has libFuzzer use the two for a target. */
#define FUZZ_WIRE_MUTATORS                                                                        \
    size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)        \
    {                                                                                             \
        return fuzz_wire_mutate(data, size, room, seed);                                          \
    }                                                                                             \
    size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,      \
                                     size_t donor_size, uint8_t *out, size_t room, unsigned seed) \
    {                                                                                             \
        return fuzz_wire_cross((fuzz_bytes){data, size}, (fuzz_bytes){donor, donor_size}, out,    \
                               room, seed);                                                       \
    }

#endif
