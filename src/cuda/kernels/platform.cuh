/*
 * What every kernel needs of the compiler and the chip. Inline assembly lives only here and in
 * ptx.cuh, because the tests' emulator replaces these two files.
 */
#ifndef FV_CUDA_KERNELS_PLATFORM_CUH
#define FV_CUDA_KERNELS_PLATFORM_CUH

#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

#define DEVICE __device__ __forceinline__

#if __CUDA_ARCH__ >= 700 && defined(__grid_constant__)
#define GRID_CONSTANT __grid_constant__
#else
#define GRID_CONSTANT
#endif

/* An entry point, whose body sees its parameters as `p`. The rest are its launch bounds. */
#define KERNEL(name, params, ...) \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) name(const GRID_CONSTANT params p)

/* Declares `char name[]`, the launch's `shared_bytes`, aligned to 16 bytes. */
#define DYNAMIC_SHARED(name) extern __shared__ __align__(16) char name[]

/*
 * Waits until the kernels that this one depends on have ended. Before it, a thread may read only
 * parameters and weights. Every kernel must call it, or the order would not be transitive.
 */
DEVICE void await_inputs()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Once every block has called this, dependent kernels may start and run up to await_inputs(). */
DEVICE void release_dependents()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* Unlike fmaxf() and fminf(), these pass NaN on, so that an overflow reaches the output. */
DEVICE float max_nan(float a, float b)
{
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a > b || a != a ? a : b;
#endif
}

DEVICE float min_nan(float a, float b)
{
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a < b || a != a ? a : b;
#endif
}

/* fmaxf() on two pairs of halves. */
DEVICE half2 max_halves(half2 a, half2 b)
{
#if __CUDA_ARCH__ >= 800
    return __hmax2(a, b);
#else
    return __floats2half2_rn(fmaxf(__low2float(a), __low2float(b)),
                             fmaxf(__high2float(a), __high2float(b)));
#endif
}

#endif
