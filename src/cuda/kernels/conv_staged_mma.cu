/*
 * Convolution as an implicit GEMM for Turing to Ada: slices of 128 bytes along the depth are
 * gathered into a ring of shared memory with cp.async, and multiplied with ldmatrix and mma.sync.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

constexpr int ROW_BYTES = 128;

/* Where chunk `column` of `row` lies. The XOR spreads each ldmatrix over all banks. */
DEVICE int swizzled(int row, int column)
{
    return row * ROW_BYTES + (column ^ row % 8) * 16;
}

/* Each thread copies the same 16 bytes of the slice, for every few rows. */
template <typename T, int BM, int BN, int THREADS> struct gatherer {
    static constexpr int ROWS_APART = THREADS / 8;

    const fv_conv_params &p;
    window windows[BM / ROWS_APART];

    DEVICE void start()
    {
        UNROLL
        for (int i = 0; i < BM / ROWS_APART; i++)
            windows[i] =
                window_of(p, blockIdx.x * BM + i * ROWS_APART + threadIdx.x / 8, blockIdx.z);
    }

    /* The weights were swizzled when they were packed. */
    DEVICE void copy_weights(int slice, uint32_t stage) const
    {
        const int first_row = (blockIdx.z * p.slices + slice) * p.rows + blockIdx.y * BN;
        const uint4 *from = (const uint4 *)p.weights + (size_t)first_row * 8 + threadIdx.x;
        UNROLL
        for (int i = 0; i < BN * 8; i += THREADS)
            copy_async(stage + BM * ROW_BYTES + (i + threadIdx.x) * 16, from + i, 16);
    }

    DEVICE void copy_pixels(int slice, uint32_t stage) const
    {
        const chunk c = chunk_of<16 / sizeof(T)>(p, slice * 8 + threadIdx.x % 8);
        const uint32_t to = stage + swizzled(threadIdx.x / 8, threadIdx.x % 8);
        UNROLL
        for (int i = 0; i < BM / ROWS_APART; i++) {
            const bool readable = is_readable(p, windows[i], c);
            copy_async(to + i * ROWS_APART * ROW_BYTES,
                       (const T *)p.in.data + (readable ? windows[i].offset + c.offset : 0),
                       readable ? (c.live * sizeof(T) + 1) & ~1 : 0);
        }
    }
};

template <typename Sum, int BANDS, int BLOCKS, int RUN>
DEVICE void multiply(sum_registers<Sum, BANDS, BLOCKS, RUN> &sums, uint32_t pixels,
                     uint32_t weights, int k)
{
    const int lane = threadIdx.x % WARP;
    uint32_t a[BANDS][4];
    UNROLL
    for (int b = 0; b < BANDS; b++)
        load_matrices(a[b], pixels + b * 16 * ROW_BYTES + swizzled(lane % 16, 2 * k + lane / 16));
    UNROLL
    for (int pair = 0; pair < 2 * BLOCKS; pair++) {
        uint32_t w[4];
        load_matrices(w, weights + pair * 16 * ROW_BYTES +
                             swizzled(lane / 16 * 8 + lane % 8, 2 * k + lane / 8 % 2));
        UNROLL
        for (int b = 0; b < BANDS; b++) {
            mma(sums.bands[b] + 8 * pair, a[b], w[0], w[1]);
            mma(sums.bands[b] + 8 * pair + 4, a[b], w[2], w[3]);
        }
    }
}

/* Waits for the oldest of the `stages` - 1 slices in flight. */
DEVICE void await_slice(int stages)
{
    if (stages == 2)
        await_copies<0>();
    else if (stages == 3)
        await_copies<1>();
    else
        await_copies<2>();
    __syncthreads();
}

template <template <int, int> class Sums, int BM, int BN, int WARPS_M, int WARPS_N>
DEVICE void convolve(const fv_conv_params &p)
{
    constexpr int BANDS = BM / WARPS_M / 16, BLOCKS = BN / WARPS_N / 32;
    using tile_sums = Sums<BANDS, BLOCKS>;
    constexpr int STAGE_BYTES = (BM + BN) * ROW_BYTES;
    DYNAMIC_SHARED(memory);
    release_dependents();
    const uint32_t ring = shared_address(memory);
    const int warp = threadIdx.x / WARP, group = blockIdx.z;
    const int row = warp % WARPS_M * BANDS * 16, column = warp / WARPS_M * BLOCKS * 32;
    const int first_pixel = blockIdx.x * BM + row + lane_pixel();
    const int first_channel = blockIdx.y * BN + column;

    gatherer<typename tile_sums::element, BM, BN, WARPS_M *WARPS_N *WARP> gather = {p};
    gather.start();
    ROLLED
    for (int slice = 0; slice < min(p.stages - 1, p.slices); slice++)
        gather.copy_weights(slice, ring + slice * STAGE_BYTES);
    prefetch_bias<IS_INTEGER<tile_sums>>(p, group, first_channel, BLOCKS);

    await_inputs();
    ROLLED
    for (int slice = 0; slice < p.stages - 1; slice++) {
        if (slice < p.slices)
            gather.copy_pixels(slice, ring + slice * STAGE_BYTES);
        commit_copies();
    }
    spot spots[2 * BANDS];
    UNROLL
    for (int i = 0; i < 2 * BANDS; i++)
        spots[i] = spot_of(p, first_pixel + 8 * i, group);
    tile_sums sums;
    typename tile_sums::seeds seeds;
    if constexpr (IS_INTEGER<tile_sums>) {
        sums.start(p, spots, data_of(p, group), first_channel);
        sums.load_seeds(p, spots, first_channel, seeds);
    } else {
        sums.start_seeded(p, spots, data_of(p, group), first_channel);
    }

    ROLLED
    for (int slice = 0, stage = 0, spare = p.stages - 1; slice < p.slices; slice++) {
        await_slice(p.stages);
        const uint32_t ready = ring + stage * STAGE_BYTES;
        const int coming = slice + p.stages - 1;
        UNROLL
        for (int k = 0; k < 4; k++) {
            multiply(sums, ready + row * ROW_BYTES, ready + (BM + column) * ROW_BYTES, k);
            /* Issued between products, so that the tensor cores do not idle meanwhile. */
            if (k == 0 && coming < p.slices)
                gather.copy_pixels(coming, ring + spare * STAGE_BYTES);
            if (k == 1 && coming < p.slices)
                gather.copy_weights(coming, ring + spare * STAGE_BYTES);
        }
        commit_copies();
        spare = stage;
        stage = stage + 1 == p.stages ? 0 : stage + 1;
    }
    if constexpr (IS_INTEGER<tile_sums>)
        sums.store(p, spots, data_of(p, group), first_channel, seeds);
    else
        sums.store(p, spots, group, first_channel);
}

} // namespace

#define STAGED_KERNEL(name, sums, bm, bn, warps_m, warps_n)                \
    KERNEL(name##_##bm##x##bn, fv_conv_params, (warps_m) * (warps_n)*WARP) \
    {                                                                      \
        convolve<sums, bm, bn, warps_m, warps_n>(p);                       \
    }
#define HALF_KERNEL(...) STAGED_KERNEL(staged, warp_sums, __VA_ARGS__)
#define INTEGER_KERNEL(...) STAGED_KERNEL(int8_staged, integer_sums, __VA_ARGS__)

FV_STAGED_TILES(HALF_KERNEL)
FV_INTEGER_STAGED_TILES(INTEGER_KERNEL)
