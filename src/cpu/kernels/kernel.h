/* What every file of this folder needs. Each is compiled once for each instruction set. */
#ifndef FV_CPU_KERNELS_KERNEL_H
#define FV_CPU_KERNELS_KERNEL_H

#include "cpu/device.h"
#include "cpu/isa.h"
#include "cpu/simd/vector.h"

#define FV_JOIN_(a, b) a##_##b
#define FV_JOIN(a, b) FV_JOIN_(a, b)

/* Whatever is not static needs a name of its own in each copy: fv_x becomes fv_x_avx2. */
#define FV_PER_ISA(name) FV_JOIN(name, FV_ISA)

/* The same for table.c and integer/. There the set may be an extension of FV_ISA, like avxvnni. */
#define FV_PER_SET(name) FV_JOIN(name, FV_SET)

/* Offers an array of tactics to table.c, which must list `name`. */
#define FV_CPU_FAMILY(name, rows) \
    const fv_cpu_family FV_PER_ISA(fv_cpu_##name) = {rows, FV_COUNT(rows)}

/* An output this large would only sweep the caches, so it is written past them. */
#define FV_STREAMED_BYTES ((size_t)32 << 20)

/* The floats from `to` until an address that fv_vstream() takes, but at most `count`. */
static inline int64_t fv_floats_until_aligned(const float *to, int64_t count)
{
    return fv_min(count, (int64_t)(-(uintptr_t)to % sizeof(fv_vec) / sizeof(float)));
}

#endif
