/* What the direct convolution uses in place of panels when there are very few outputs. */
#ifndef FV_CPU_KERNELS_CONV_NARROW_H
#define FV_CPU_KERNELS_CONV_NARROW_H

#include "cpu/kernels/conv_gemm.h"

enum {
    FV_NARROW_OUTPUTS = FV_LANES / 2 /* at most */
};

#define fv_narrow_prepare FV_PER_ISA(fv_narrow_prepare)
fv_status fv_narrow_prepare(fv_layer *layer, fv_step *step, fv_error *err);

/* As fv_convolve_pixels(), for all the outputs. */
#define fv_narrow_convolve FV_PER_ISA(fv_narrow_convolve)
void fv_narrow_convolve(const fv_layer *layer, const fv_pixels *pixels, float *sums);

/* As fv_gemm_cycles(). */
#define fv_narrow_cycles FV_PER_ISA(fv_narrow_cycles)
double fv_narrow_cycles(const fv_layer *layer, int pixels);

#endif
