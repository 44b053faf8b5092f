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

/* Goes in a loop that waits for another warp. A GPU takes turns by itself; the emulator does not.
 */
DEVICE void let_others_run()
{
}

/* Has the value worked out by this point; the compiler would put that off until its first use. */
DEVICE void pin(int &value)
{
    asm volatile("" : "+r"(value));
}

/*
 * Loads from element `offset` of a global array, or gives zeros if that is negative. Written as a
 * condition in C, each such load becomes a branch, with its address worked out inside.
 * `offset` is read before `v` is written, so `v` needs no "=&r", which CUDA 10.2 refuses.
 */
template <typename T> DEVICE void load_or_zero(const T *base, int offset, uint32_t (&v)[4])
{
    asm volatile("{ .reg .pred real; setp.ge.s32 real, %5, 0; mov.b32 %0, 0; mov.b32 %1, 0;"
                 " mov.b32 %2, 0; mov.b32 %3, 0; @real ld.global.v4.b32 {%0,%1,%2,%3}, [%4]; }"
                 : "=r"(v[0]), "=r"(v[1]), "=r"(v[2]), "=r"(v[3])
                 : "l"(base + offset), "r"(offset));
}

template <typename T> DEVICE void load_or_zero(const T *base, int offset, uint32_t (&v)[2])
{
    asm volatile("{ .reg .pred real; setp.ge.s32 real, %3, 0; mov.b32 %0, 0; mov.b32 %1, 0;"
                 " @real ld.global.v2.b32 {%0,%1}, [%2]; }"
                 : "=r"(v[0]), "=r"(v[1])
                 : "l"(base + offset), "r"(offset));
}

template <typename T> DEVICE void load_or_zero(const T *base, int offset, uint32_t (&v)[1])
{
    asm volatile("{ .reg .pred real; setp.ge.s32 real, %2, 0; mov.b32 %0, 0;"
                 " @real ld.global.b32 %0, [%1]; }"
                 : "=r"(v[0])
                 : "l"(base + offset), "r"(offset));
}

/* Likewise for one element, which is left as it is unless `wanted`. */
DEVICE void load_if(bool wanted, const float *from, float &v)
{
    asm volatile("{ .reg .pred real; setp.ne.s32 real, %2, 0; @real ld.global.f32 %0, [%1]; }"
                 : "+f"(v)
                 : "l"(from), "r"((int)wanted));
}

DEVICE void load_if(bool wanted, const half *from, half &v)
{
    asm volatile("{ .reg .pred real; setp.ne.s32 real, %2, 0; @real ld.global.b16 %0, [%1]; }"
                 : "+h"(reinterpret_cast<unsigned short &>(v))
                 : "l"(from), "r"((int)wanted));
}

/* One instruction each, good to about 2^-22, with denormals flushed. */
DEVICE float quick_exp2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float quick_reciprocal(float x)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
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

/* The nearest of 0 to 255 for each, with ties to even and 0 for NaN. The first is lowest. */
DEVICE uint32_t pack_bytes(float a, float b, float c, float d)
{
    const int w = __float2int_rn(a), x = __float2int_rn(b);
    const int y = __float2int_rn(c), z = __float2int_rn(d);
#if __CUDA_ARCH__ >= 720
    uint32_t bytes;
    asm("{ .reg .b32 upper; cvt.pack.sat.u8.s32.b32 upper, %4, %3, 0;"
        " cvt.pack.sat.u8.s32.b32 %0, %2, %1, upper; }"
        : "=r"(bytes)
        : "r"(w), "r"(x), "r"(y), "r"(z));
    return bytes;
#else
    const auto byte = [](int v) { return (uint32_t)min(max(v, 0), 255); };
    return byte(w) | byte(x) << 8 | byte(y) << 16 | byte(z) << 24;
#endif
}

/* Adds the products of four uint8 and four int8 to `sum`. */
DEVICE int add_byte_products(uint32_t levels, uint32_t weights, int sum)
{
#if __CUDA_ARCH__ >= 610
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(levels), "r"(weights));
#else
    for (int shift = 0; shift < 32; shift += 8)
        sum += (int)(uint8_t)(levels >> shift) * (int8_t)(weights >> shift);
#endif
    return sum;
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
