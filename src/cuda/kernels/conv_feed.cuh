/* The loading side of conv_wgmma.cu: rings in shared memory, and the warps that fill them. */
#ifndef FV_CUDA_KERNELS_CONV_FEED_CUH
#define FV_CUDA_KERNELS_CONV_FEED_CUH

#include "cuda/kernels/conv.cuh"
#include "cuda/kernels/ptx.cuh"

/* Two barriers for each slot of each ring; then one for a split's parcels, and one for the bias. */
constexpr int PARCELS_BARRIER = 4 * FV_RING_MAX_SLOTS, VECTORS_BARRIER = PARCELS_BARRIER + 1;

DEVICE void set_up_barriers(const fv_wgmma_setup &s, uint32_t barriers, int groups, int tile_bytes,
                            int vector_bytes)
{
    const int number = threadIdx.x;
    if (number > VECTORS_BARRIER)
        return;
    const uint32_t barrier = barriers + 8 * number;
    barrier_init(barrier, number % 2 && number < PARCELS_BARRIER ? groups : 1);
    if (number >= PARCELS_BARRIER)
        barrier_expect(barrier,
                       number % 2 ? vector_bytes : tile_bytes - (tile_bytes >> s.split_shift));
    else if (number % 2 == 0)
        barrier_expect(barrier,
                       number < 2 * FV_RING_MAX_SLOTS ? s.patch_bytes : s.weights.slot_bytes);
    publish_barriers();
}

/* The bias and any scales go behind the barriers, as a tile's stores push them out of the L1 cache.
 */
template <int BN, bool HAS_SCALES>
DEVICE void feed_vectors(const fv_conv_params &p, uint32_t barriers)
{
    const uint32_t to = barriers + FV_WGMMA_BARRIER_BYTES, arrived = barriers + 8 * VECTORS_BARRIER;
    if (!elect())
        return;
    copy_bulk(to, p.bias + blockIdx.x * BN, 4 * BN, arrived);
    if (HAS_SCALES)
        copy_bulk(to + 4 * BN, p.integer.scales + blockIdx.x * BN, 4 * BN, arrived);
}

/* One side's place in a ring. Each slot has two barriers: filled, then drained. */
struct ring {
    uint32_t start, first_barrier, end_barrier;
    int slot_bytes;
    uint32_t filled;
    int offset, lap;

    DEVICE ring(uint32_t data, uint32_t barriers, fv_conv_ring size)
        : start(data), first_barrier(barriers), end_barrier(barriers + 16 * size.slots),
          slot_bytes(size.slot_bytes), filled(barriers), offset(0), lap(0)
    {
    }

    DEVICE uint32_t drained() const
    {
        return filled + 8;
    }

    DEVICE void advance()
    {
        filled += 16, offset += slot_bytes;
        if (filled == end_barrier)
            filled = first_barrier, offset = 0, lap++;
    }

    DEVICE void await_filled() const
    {
        barrier_wait(filled, lap & 1);
    }

    /* For a whole warp: `copy` fills the slot once it is free. Lap 0's bytes are announced early.
     */
    template <typename Copy> DEVICE void fill(int bytes, Copy copy)
    {
        if (lap > 0)
            barrier_wait(drained(), ~lap & 1);
        if (elect()) {
            if (lap > 0)
                barrier_expect(filled, bytes);
            copy(start + offset, filled);
        }
        advance();
    }
};

DEVICE int tile_in_turn(const fv_conv_params &p, int turn)
{
    return p.goes_backward ? p.wgmma.tiles.count - 1 - turn : turn;
}

/* The patches of a tile's depth that fall to this block of the cluster. */
struct share {
    int first, end;
};

template <int CHANNELS>
DEVICE void feed_pixels(const fv_conv_params &p, const void *tiling, share mine, ring to)
{
    const fv_wgmma_setup &s = p.wgmma;
    prefetch_tiling(tiling);
    ROLLED
    for (int turn = blockIdx.y; turn < s.tiles.count; turn += gridDim.y) {
        const position corner = corner_of(s.tiles, tile_in_turn(p, turn));
        const int left = corner.x * p.x.stride - p.x.pad, top = corner.y * p.y.stride - p.y.pad;
        int y = mine.first;
        int slab = peel(y, p.chunks), x = peel(y, p.taps_across);
        if (turn == (int)blockIdx.y)
            await_inputs();
        ROLLED
        for (int patch = mine.first; patch < mine.end; patch++) {
            to.fill(s.patch_bytes, [&](uint32_t slot, uint32_t barrier) {
                copy_box(slot, tiling, slab * CHANNELS, left + x * p.x.dilation,
                         top + y * p.y.dilation, corner.n, barrier);
            });
            if (++slab == p.chunks.value && (slab = 0, ++x == p.x.size))
                x = 0, y++;
        }
    }
}

/* Calls `visit` with this block's weights, a slot's worth at a time, in the order of their use. */
template <int BN, int ROW_BYTES, typename Visit>
DEVICE void each_weight_slice(const fv_conv_params &p, share mine, Visit visit)
{
    const char *weights = (const char *)p.weights + blockIdx.x * BN * ROW_BYTES;

    ROLLED
    for (int patch = mine.first; patch < mine.end; patch++) {
        ROLLED
        for (int tap = 0; tap < p.wgmma.taps_per_patch; tap++)
            visit(weights + (size_t)(tap * p.chunks.value + patch) * p.rows * ROW_BYTES);
    }
}

template <int BN, int ROW_BYTES>
DEVICE void feed_weights(const fv_conv_params &p, share mine, ring to)
{
    const fv_wgmma_setup &s = p.wgmma;
    /* What the ring cannot take yet can at least come as far as L2. */
    if (blockIdx.y == 0 && !s.keeps_weights && elect())
        each_weight_slice<BN, ROW_BYTES>(
            p, mine, [](const char *slice) { prefetch_bulk(slice, BN * ROW_BYTES); });
    ROLLED
    for (int turn = blockIdx.y; turn < s.tiles.count; turn += gridDim.y) {
        each_weight_slice<BN, ROW_BYTES>(p, mine, [&](const char *slice) {
            to.fill(BN * ROW_BYTES, [&](uint32_t slot, uint32_t barrier) {
                copy_bulk(slot, slice, BN * ROW_BYTES, barrier);
            });
        });
        if (s.keeps_weights)
            break;
    }
}

#endif
