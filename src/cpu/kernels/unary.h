#ifndef FV_CPU_KERNELS_UNARY_H
#define FV_CPU_KERNELS_UNARY_H

#include "cpu/kernels/kernel.h"
#include "ops/functions.h"

/* Applies any kind up to FV_LAST_MAP_UNARY to `count` floats. `to` may be `from`. */
#define fv_cpu_unary FV_PER_ISA(fv_cpu_unary)
void fv_cpu_unary(const fv_unary *unary, float *to, const float *from, int64_t count);

#endif
