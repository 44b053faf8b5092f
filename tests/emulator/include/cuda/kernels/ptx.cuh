/* src/cuda/kernels/ptx.cuh for the host. That file has the contracts. */
#ifndef FV_CUDA_PTX_CUH
#define FV_CUDA_PTX_CUH

#include "cuda/kernels/common.cuh"

using emulator::barrier_expect, emulator::barrier_init, emulator::barrier_wait;
using emulator::commit_copies, emulator::copy_async, emulator::copy_bulk;
using emulator::shared_address, emulator::wgmma_commit;

/* clang-format off */
template <int N> inline void load_matrices(uint32_t (&m)[N], uint32_t row) { emulator::load_matrices(m, N, row, false); }
template <int N> inline void load_matrices_transposed(uint32_t (&m)[N], uint32_t row) { emulator::load_matrices(m, N, row, true); }
template <int PENDING> inline void await_copies() { emulator::await_copies(PENDING); }
template <int PENDING> inline void wgmma_wait() { emulator::wgmma_wait(PENDING); }
template <class Sum, int N> inline void wgmma(Sum (&d)[N], uint64_t a, uint64_t b) { emulator::wgmma(d, 2 * N, a, b); }
template <class Sum> inline void mma(Sum *d, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) { emulator::mma(d, a, b0, b1); }
inline void barrier_arrive(uint32_t barrier) { barrier_expect(barrier, 0); }
inline bool elect() { return __shfl_sync(~0u, threadIdx.x, 0) == threadIdx.x; }
inline void cluster_sync() { emulator::sync_cluster(); }

/* Hints and fences, which one host thread does not need. */
inline void prefetch_line(const void *) {}
inline void prefetch_bulk(const void *, int) {}
inline void prefetch_tiling(const void *) {}
inline void publish_barriers() {}
inline void publish_shared() {}
template <int EACH> inline void shrink_registers() {}
template <int EACH> inline void grow_registers() {}
inline void wgmma_fence() {}
template <class Sum, int N> inline void pin_registers(Sum (&)[N]) {}
/* clang-format on */

inline uint32_t max_halves(uint32_t a, uint32_t b)
{
    const float2 x = unpack_halves(a), y = unpack_halves(b);
    return pack_halves(max_nan(x.x, y.x), max_nan(x.y, y.y));
}

inline void copy_box(uint32_t to, const void *tiling, int c, int x, int y, int n, uint32_t barrier)
{
    const int corner[] = {c, x, y, n};
    emulator::copy_box(to, tiling, 4, corner, barrier);
}

inline void send_to_block(int rank, uint32_t to, uint32_t barrier, uint4 bits)
{
    emulator::send_to_block(rank, to, barrier, &bits);
}

inline uint64_t swizzled_operand(uint32_t start, int row_bytes, int group_bytes)
{
    return (start & 0x3ffff) >> 4 | 1ull << 16 | (uint64_t)(group_bytes >> 4) << 32 |
           (uint64_t)(128 / row_bytes) << 62;
}

inline uint64_t sliding_operand(uint32_t start)
{
    return (start & 0x3ffff) >> 4 | 1ull << 16 | 8ull << 32;
}

#endif
