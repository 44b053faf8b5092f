/* src/cuda/kernels/platform.cuh and the part of CUDA C++ that our kernels use, for the host. */
#ifndef FV_CUDA_KERNELS_PLATFORM_CUH
#define FV_CUDA_KERNELS_PLATFORM_CUH

#include <math.h>
#include <string.h>

#include "emulator.h"

#define __CUDA_ARCH__ 900
#define __host__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define DEVICE inline
#define DYNAMIC_SHARED(name) char *const name = emulator::dynamic_shared()

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

constexpr unsigned threads_bound(unsigned threads, unsigned /* blocks */ = 1)
{
    return threads;
}

#define KERNEL(name, params, ...)                                                              \
    static void name##_body(const params &p);                                                  \
    extern "C" __attribute__((visibility("default"))) const emulator::Kernel kernel_##name = { \
        #name,          [](const void *p) { name##_body(*static_cast<const params *>(p)); },                                                 \
        sizeof(params), threads_bound(__VA_ARGS__),                                            \
        __bss_start,    _end};                                                                 \
    static void name##_body(const params &p)

using emulator::await_inputs, emulator::let_others_run;
using half = _Float16;

/* clang-format off */
inline void release_dependents() {}
inline float max_nan(float a, float b) { return a > b || a != a ? a : b; }
inline float min_nan(float a, float b) { return a < b || a != a ? a : b; }

/* Vectors keep their alignment, which the sanitizer then checks at every access. */
#define VECTORS(name, T)                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                        \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };                  \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(float, float)
VECTORS(half, half)
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(uchar, unsigned char)

template <class To, class From> inline To same_bits(From x) { return __builtin_bit_cast(To, x); }
inline float __uint_as_float(unsigned x) { return same_bits<float>(x); }
inline float __int_as_float(int x) { return same_bits<float>(x); }
inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline int __float_as_int(float x) { return same_bits<int>(x); }
inline half __ushort_as_half(unsigned short x) { return same_bits<half>(x); }
inline unsigned short __half_as_ushort(half x) { return same_bits<unsigned short>(x); }

inline float __half2float(half x) { return x; }
inline half __float2half(float x) { return x; }
inline half __float2half_rn(float x) { return x; }
inline half2 __floats2half2_rn(float x, float y) { return {half(x), half(y)}; }
inline half2 __float2half2_rn(float x) { return {half(x), half(x)}; }
inline half2 __half2half2(half x) { return {x, x}; }
inline half2 __halves2half2(half x, half y) { return {x, y}; }
inline half2 __low2half2(half2 a) { return {a.x, a.x}; }
inline half2 __high2half2(half2 a) { return {a.y, a.y}; }
inline float __low2float(half2 a) { return a.x; }
inline float __high2float(half2 a) { return a.y; }
inline float2 __half22float2(half2 a) { return {a.x, a.y}; }
inline half2 __hadd2(half2 a, half2 b) { return {half(a.x + b.x), half(a.y + b.y)}; }
inline half2 __hmul2(half2 a, half2 b) { return {half(a.x * b.x), half(a.y * b.y)}; }
inline half2 __hfma2(half2 a, half2 b, half2 c) { return {half(fmaf(a.x, b.x, c.x)), half(fmaf(a.y, b.y, c.y))}; }
inline half2 __hmax2(half2 a, half2 b) { return {half(fmaxf(a.x, b.x)), half(fmaxf(a.y, b.y))}; }
inline half2 max_halves(half2 a, half2 b) { return __hmax2(a, b); }
inline half2 __hmax2_nan(half2 a, half2 b) { return {half(max_nan(a.x, b.x)), half(max_nan(a.y, b.y))}; }
inline half2 __hmin2_nan(half2 a, half2 b) { return {half(min_nan(a.x, b.x)), half(min_nan(a.y, b.y))}; }

template <class A, class B> inline auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> inline auto max(A a, B b) { return a > b ? a : b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
#define __expf expf
#define __logf logf
#define __powf powf

template <class T> inline T __ldg(const T *from) { return *from; }
template <class T> inline T __ldcg(const T *from) { return *from; }
template <class T, class U> inline T atomicExch(T *at, U x) { const T old = *at; *at = x; return old; }
template <class T> inline T atomicCAS(T *at, T old, T x) { return atomicExch(at, *at == old ? x : *at); }
template <class T, class U> inline T atomicAdd(T *at, U x) { return atomicExch(at, *at + x); }
template <class T, class U> inline T atomicMax(T *at, U x) { return atomicExch(at, max(*at, x)); }
template <class T, class U> inline T atomicMin(T *at, U x) { return atomicExch(at, min(*at, x)); }
template <class T, class U> inline T atomicOr(T *at, U x) { return atomicExch(at, *at | x); }

inline void __threadfence() {}
inline void __syncthreads() { emulator::sync_block(); }
inline bool __syncthreads_or(bool vote) { return emulator::sync_block_or(vote); }
inline void __syncwarp(unsigned mask = ~0u) { emulator::ballot(mask, true); }
inline unsigned __ballot_sync(unsigned mask, bool vote) { return emulator::ballot(mask, vote); }
inline bool __any_sync(unsigned mask, bool vote) { return emulator::ballot(mask, vote); }
inline bool __all_sync(unsigned mask, bool vote) { return !emulator::ballot(mask, !vote); }
/* clang-format on */

template <class T> inline T __shfl_sync(unsigned mask, T value, int lane, int width = 32)
{
    const int source = (threadIdx.x % 32 & -width) | (lane & (width - 1));
    return same_bits<T>(emulator::shuffle(mask, same_bits<uint32_t>(value), source));
}

template <class T> inline T __shfl_xor_sync(unsigned mask, T value, int flip)
{
    return __shfl_sync(mask, value, threadIdx.x ^ flip);
}

template <class T> inline T __shfl_down_sync(unsigned mask, T value, int by)
{
    return __shfl_sync(mask, value, threadIdx.x + (threadIdx.x % 32 + by < 32 ? by : 0));
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors)
{
    unsigned made = 0;
    for (int i = 0; i < 4; i++)
        made |= ((uint64_t(high) << 32 | low) >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
    return made;
}

inline float quick_exp2(float x)
{
    return exp2f(x);
}

inline float quick_reciprocal(float x)
{
    return 1 / x;
}

inline uint32_t pack_bytes(float a, float b, float c, float d)
{
    const auto byte = [](float x) { return uint32_t(fminf(fmaxf(rintf(x), 0), 255)); };
    return byte(a) | byte(b) << 8 | byte(c) << 16 | byte(d) << 24;
}

inline int add_byte_products(uint32_t levels, uint32_t weights, int sum)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += uint8_t(levels >> shift) * int8_t(weights >> shift);
    return sum;
}

inline void pin(int &)
{
}

template <typename T, int N> void load_or_zero(const T *base, int offset, uint32_t (&v)[N])
{
    struct alignas(sizeof v) words {
        uint32_t at[N];
    };
    const words loaded = offset < 0 ? words{} : *(const words *)(base + offset);
    __builtin_memcpy(v, &loaded, sizeof v);
}

template <typename T> void load_if(bool wanted, const T *from, T &v)
{
    if (wanted)
        v = *from;
}

#endif
