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

/* Offers an array of tactics to table.c, which must list `name`. */
#define FV_CPU_FAMILY(name, rows) \
    const fv_cpu_family FV_PER_ISA(fv_cpu_##name) = {rows, FV_COUNT(rows)}

#endif
