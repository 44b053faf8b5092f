/*
 * What every file of this folder needs. Each is compiled once for each instruction set, and again
 * for its extension with products of bytes, which borrows all other kernels from it.
 */
#ifndef FV_CPU_INTEGER_INTEGER_H
#define FV_CPU_INTEGER_INTEGER_H

#include "cpu/kernels/conv_layer.h"
#include "cpu/simd/words.h"

FV_INLINE void fv_copy_ends(uint8_t *to, const uint8_t *from, int64_t length, size_t end)
{
    memcpy(to, from, end);
    memcpy(to + length - end, from + length - end, end);
}

/* memcpy() for short runs, where a call would take longer than the copy. `length` is positive. */
FV_INLINE void fv_copy_bytes(void *target, const void *source, int64_t length)
{
    uint8_t *to = target;
    const uint8_t *from = source;
    if (length >= FV_VECTOR_BYTES) {
        const int64_t last = length - FV_VECTOR_BYTES;
        for (int64_t i = 0; i < last; i += FV_VECTOR_BYTES)
            fv_wstore(to + i, fv_wload(from + i));
        fv_wstore(to + last, fv_wload(from + last));
    } else if (length >= 32) {
        fv_copy_ends(to, from, length, 32);
    } else if (length >= 16) {
        fv_copy_ends(to, from, length, 16);
    } else if (length >= 8) {
        fv_copy_ends(to, from, length, 8);
    } else if (length >= 4) {
        fv_copy_ends(to, from, length, 4);
    } else {
        fv_copy_ends(to, from, length, 1);
        to[length / 2] = from[length / 2];
    }
}

#endif
