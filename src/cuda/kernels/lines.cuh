/* A thread's part in its team. Every thread of a block stays to the end, with a line or without. */
#ifndef FV_CUDA_KERNELS_LINES_CUH
#define FV_CUDA_KERNELS_LINES_CUH

#include "cuda/kernels/lines.h"
#include "cuda/kernels/walk.cuh"

DEVICE int member_of_team(const fv_lines &lines)
{
    return threadIdx.x >> lines.low_bit & ((1 << lines.team_bits) - 1);
}

/* The start of this thread's line, or of N lines side by side. */
template <int TRACKS, int N> DEVICE Run<TRACKS> own_line(const fv_lines &lines)
{
    release_dependents();
    const unsigned low = threadIdx.x & ((1 << lines.low_bit) - 1);
    const unsigned high = threadIdx.x >> (lines.low_bit + lines.team_bits) << lines.low_bit;
    const unsigned first = blockIdx.x * (FV_LINES_THREADS >> lines.team_bits);
    return locate<TRACKS, N>(lines.across, first + (high | low));
}

/* Folds each of `v` over the team. */
template <class T, int N, class Fold>
DEVICE void fold_team(const fv_lines &lines, T (&v)[N], Fold fold, bool wants_results)
{
    const int end = 1 << (lines.low_bit + lines.team_bits);
    int bit = 1 << lines.low_bit;
    for (; bit < min(end, WARP); bit *= 2) {
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = fold(v[i], __shfl_xor_sync(ALL_LANES, v[i], bit));
    }
    if (bit >= end)
        return;

    __shared__ T posted[N][FV_LINES_THREADS];
    __syncthreads(); /* an earlier fold may still be reading */
    UNROLL
    for (int i = 0; i < N; i++)
        posted[i][threadIdx.x] = v[i];
    __syncthreads();
    if (!wants_results)
        return;
    const int first = threadIdx.x & ~(end - bit);
    UNROLL
    for (int i = 0; i < N; i++)
        v[i] = posted[i][first];
    for (int other = bit; other < end; other += bit) {
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = fold(v[i], posted[i][first + other]);
    }
}

#endif
