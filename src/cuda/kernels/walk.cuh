/* A thread's part in a walk: finding its run, reading it and writing it. N is FV_RUN or 1. */
#ifndef FV_CUDA_KERNELS_WALK_CUH
#define FV_CUDA_KERNELS_WALK_CUH

#include "cuda/kernels/common.cuh"
#include "cuda/kernels/walk.h"

/* Entry points `name`_x8 and `name`_x1, for a function template over the length of a run. */
#define RUN_KERNELS(name, params, function) \
    KERNEL(name##_x8, params, 256)          \
    {                                       \
        function<FV_RUN>(p);                \
    }                                       \
    KERNEL(name##_x1, params, 256)          \
    {                                       \
        function<1>(p);                     \
    }

template <int TRACKS> struct Run {
    int at[TRACKS];
    int count; /* of elements; 0 past the walk's end */
};

template <int TRACKS, int N> DEVICE Run<TRACKS> locate(const fv_walk &walk, unsigned index)
{
    Run<TRACKS> run = {{}, index < unsigned(walk.count) ? walk.length : 0};
    int rest = run.count ? index : 0;
#pragma unroll 1
    for (int i = 0; i < walk.rank; i++) {
        const fv_walk_axis &axis = walk.axes[i];
        const int coordinate = peel(rest, axis.size);
        if (N > 1)
            run.count -= coordinate * axis.advance;
        UNROLL
        for (int track = 0; track < TRACKS; track++)
            run.at[track] += coordinate * axis.steps[track];
    }
    run.count = min(run.count, N);
    return run;
}

/* How most kernels start: a run a thread. A thread past the end gets none, and should return. */
template <int TRACKS, int N> DEVICE Run<TRACKS> own_run(const fv_walk &walk)
{
    release_dependents();
    return locate<TRACKS, N>(walk, blockIdx.x * blockDim.x + threadIdx.x);
}

/* A run as it came from memory. Unpacking waits for it, so fetch all that is needed first. */
template <int N> struct Fetched {
    uint32_t bits[N];
};

DEVICE void fetch_wide(const void *from, uint32_t *bits)
{
    const uint4 four = *static_cast<const uint4 *>(from);
    bits[0] = four.x, bits[1] = four.y, bits[2] = four.z, bits[3] = four.w;
}

/* Elements from `count` on are garbage. Nothing is read past the 16 bytes that hold the last. */
template <int N> DEVICE Fetched<N> fetch(const fv_operand &from, int at, int count)
{
    const uint16_t *halves = static_cast<const uint16_t *>(from.data) + at;
    const uint32_t *floats = static_cast<const uint32_t *>(from.data) + at;
    Fetched<N> got = {};
    if (N > 1 && from.is_wide) {
        fetch_wide(from.is_half ? static_cast<const void *>(halves) : floats, got.bits);
        if (!from.is_half && count > N / 2)
            fetch_wide(floats + N / 2, got.bits + N / 2);
    } else {
        UNROLL
        for (int i = 0; i < N; i++)
            if (i == 0 || i < count)
                got.bits[i] = from.is_half ? halves[i * from.step] : floats[i * from.step];
    }
    return got;
}

template <int N> DEVICE void unpack(const fv_operand &from, const Fetched<N> &got, float (&v)[N])
{
    if (N > 1 && from.is_wide && from.is_half) {
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = i % 2 ? unpack_halves(got.bits[i / 2]).y : unpack_halves(got.bits[i / 2]).x;
    } else {
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = from.is_half ? unpack_halves(got.bits[i]).x : __uint_as_float(got.bits[i]);
    }
}

template <int N> DEVICE void read(const fv_operand &from, int at, int count, float (&v)[N])
{
    unpack(from, fetch<N>(from, at, count), v);
}

template <int N> DEVICE void write(const fv_operand &to, int at, int count, const float (&v)[N])
{
    if (N > 1 && to.is_wide && count == N)
        return store(to.data, to.is_half, at, v);
    UNROLL
    for (int i = 0; i < N; i++) {
        const float one[] = {v[i]};
        if (i < count)
            store(to.data, to.is_half, at + i * to.step, one);
    }
}

/* The same three steps for an operand that may also be uint8, to which reals are rounded. */
template <int N> DEVICE Fetched<N> fetch_any(const fv_operand &from, int at, int count)
{
    Fetched<N> got = {};
    if (!from.is_byte && from.step == 0) {
        const uint32_t only = fetch<1>(from, at, 1).bits[0];
        UNROLL
        for (int i = 0; i < N; i++)
            got.bits[i] = only;
        return got;
    }
    if (!from.is_byte)
        return fetch<N>(from, at, count);
    const uint8_t *bytes = static_cast<const uint8_t *>(from.data) + at;
    if (N > 1 && from.is_wide) {
        const uint2 eight = *reinterpret_cast<const uint2 *>(bytes);
        got.bits[0] = eight.x, got.bits[1 % N] = eight.y;
    } else {
        UNROLL
        for (int i = 0; i < N; i++)
            if (i == 0 || i < count)
                got.bits[i / 4] |= uint32_t(bytes[i * from.step]) << i % 4 * 8;
    }
    return got;
}

template <int N>
DEVICE void unpack_any(const fv_operand &from, const Fetched<N> &got, float (&v)[N])
{
    if (!from.is_byte)
        return unpack(from, got, v);
    UNROLL
    for (int i = 0; i < N; i++)
        v[i] = unpack_byte(got.bits[i / 4], i % 4);
}

template <int N> DEVICE void write_any(const fv_operand &to, int at, int count, const float (&v)[N])
{
    if (!to.is_byte)
        return write(to, at, count, v);
    uint8_t *bytes = static_cast<uint8_t *>(to.data) + at;
    const uint32_t low = pack_bytes(v[0], v[1 % N], v[2 % N], v[3 % N]);
    const uint32_t high = pack_bytes(v[4 % N], v[5 % N], v[6 % N], v[7 % N]);
    if (N > 1 && to.is_wide && count == N) {
        *reinterpret_cast<uint2 *>(bytes) = make_uint2(low, high);
        return;
    }
    UNROLL
    for (int i = 0; i < N; i++)
        if (i < count)
            bytes[i * to.step] = (i < 4 ? low : high) >> i % 4 * 8;
}

/*
 * The usual operand. Code that reads many runs tests for it once, and passes on as_wide_half(),
 * whose flags are constants, so that the compiler drops every further test.
 */
template <int N> DEVICE bool is_wide_half(const fv_operand &operand)
{
    return N > 1 && operand.is_half && operand.is_wide;
}

DEVICE fv_operand as_wide_half(const fv_operand &operand)
{
    return {operand.data, 1, true, true};
}

#endif
