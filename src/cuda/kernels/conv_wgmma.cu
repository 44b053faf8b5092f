/*
 * Convolution on Hopper. One warp streams patches of pixels through TMA, whose zero fill is the
 * padding; another streams weights, starting before the previous kernel has ended; GROUPS
 * warpgroups multiply. A patch with a halo serves every tap, each a shifted view of it. Blocks
 * loop over tiles, so the next tile's loads run under this one's epilogue.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

constexpr int ROW_BYTES = 128; /* 64 channels of one pixel, or of one output's weights */
constexpr int WARPGROUP = 4 * WARP;

/* One side's place in a ring. */
struct ring {
    uint32_t start, barriers;
    int slots, slot_bytes;
    int slot, lap;

    DEVICE uint32_t data() const
    {
        return start + slot * slot_bytes;
    }

    DEVICE uint32_t filled() const
    {
        return barriers + 16 * slot;
    }

    DEVICE uint32_t drained() const
    {
        return filled() + 8;
    }

    DEVICE void advance()
    {
        if (++slot == slots)
            slot = 0, lap ^= 1;
    }

    /* For the filling side: waits for the slot to be free, and announces what will land in it. */
    DEVICE void claim(int bytes) const
    {
        barrier_wait(drained(), lap ^ 1);
        barrier_expect(filled(), bytes);
    }
};

/* The patches of a tile's depth that fall to this block of the cluster. */
struct share {
    int first, end;
};

DEVICE share share_of(const fv_wgmma_setup &s)
{
    const int rank = blockIdx.z;
    return {s.patches * rank >> s.split_shift, s.patches * (rank + 1) >> s.split_shift};
}

DEVICE void feed_pixels(const fv_conv_params &p, const void *tiling, ring to)
{
    const fv_wgmma_setup &s = p.wgmma;
    const share mine = share_of(s);
    prefetch_tiling(tiling);
    ROLLED
    for (int tile = blockIdx.y; tile < s.tiles.count; tile += gridDim.y) {
        const position corner = corner_of(s.tiles, tile);
        const int left = corner.x * p.x.stride - p.x.pad, top = corner.y * p.y.stride - p.y.pad;
        int y = mine.first;
        int slab = peel(y, p.chunks), x = peel(y, p.taps_across);
        if (tile == (int)blockIdx.y)
            await_inputs();
        ROLLED
        for (int patch = mine.first; patch < mine.end; patch++, to.advance()) {
            to.claim(s.patch_bytes);
            copy_box(to.data(), tiling, slab * 64, left + x * p.x.dilation, top + y * p.y.dilation,
                     corner.n, to.filled());
            if (++slab == p.chunks.value && (slab = 0, ++x == p.x.size))
                x = 0, y++;
        }
    }
}

/* Calls `visit` with this block's weights, a slot's worth at a time, in the order of their use. */
template <int BN, typename Visit>
DEVICE void each_weight_slice(const fv_conv_params &p, Visit visit)
{
    const char *weights = (const char *)p.weights + blockIdx.x * BN * ROW_BYTES;
    const share mine = share_of(p.wgmma);
    ROLLED
    for (int patch = mine.first; patch < mine.end; patch++) {
        ROLLED
        for (int tap = 0; tap < p.wgmma.taps_per_patch; tap++)
            visit(weights + (size_t)(tap * p.chunks.value + patch) * p.rows * ROW_BYTES);
    }
}

template <int BN> DEVICE void feed_weights(const fv_conv_params &p, ring to)
{
    const fv_wgmma_setup &s = p.wgmma;
    /* What the ring cannot take yet can at least come as far as L2. */
    if (blockIdx.y == 0 && !s.keeps_weights)
        each_weight_slice<BN>(p, [](const char *slice) { prefetch_bulk(slice, BN * ROW_BYTES); });
    ROLLED
    for (int tile = blockIdx.y; tile < s.tiles.count; tile += gridDim.y) {
        each_weight_slice<BN>(p, [&](const char *slice) {
            to.claim(BN * ROW_BYTES);
            copy_bulk(to.data(), slice, BN * ROW_BYTES, to.filled());
            to.advance();
        });
        if (s.keeps_weights)
            break;
    }
}

/* The output that row `row` of a tile holds. Rows in the halo or past the patch hold none. */
DEVICE spot spot_in_tile(const fv_conv_params &p, position corner, int row)
{
    const fv_conv_tiles &tiles = p.wgmma.tiles;
    int n = row / 8 * p.wgmma.group_rows + row % 8;
    const int x = peel(n, tiles.patch_width), y = peel(n, tiles.patch_height);
    const position at = {corner.n + n, corner.y + y, corner.x + x};
    const bool in_tile = x < tiles.width && y < tiles.height && n < tiles.images;
    return spot_at(p, at, 0,
                   in_tile && at.x < p.x.out.value && at.y < p.y.out.value && at.n < p.batch);
}

template <int BANDS, int BN> struct consumer {
    using tile_sums = warp_sums<BANDS, BN / 32>;

    const fv_conv_params &p;
    int warp;
    tile_sums sums;
    spot spots[2 * BANDS];

    DEVICE void start(int tile)
    {
        const position corner = corner_of(p.wgmma.tiles, tile);
        const int first_row = warp / 4 * BANDS * 64 + warp % 4 * 16 + lane_pixel();
        UNROLL
        for (int i = 0; i < 2 * BANDS; i++)
            spots[i] = spot_in_tile(p, corner, first_row + i / 2 * 64 + i % 2 * 8);
        if (tile == (int)blockIdx.y) {
            prefetch_bias(p, 0, blockIdx.x * BN, BN / 32);
            await_inputs();
        }
        sums.begin(p, spots, 0, blockIdx.x * BN, blockIdx.z == 0);
    }

    DEVICE void pin()
    {
        UNROLL
        for (int b = 0; b < BANDS; b++)
            pin_registers(sums.bands[b]);
    }

    DEVICE void multiply(uint32_t pixels, uint32_t weights)
    {
        const int group_bytes = p.wgmma.group_rows * ROW_BYTES;
        const uint64_t a =
            swizzled_operand(pixels + warp / 4 * BANDS * 8 * group_bytes, group_bytes);
        const uint64_t w = swizzled_operand(weights, 8 * ROW_BYTES);
        wgmma_fence();
        UNROLL
        for (int k = 0; k < 4; k++) {
            UNROLL
            for (int b = 0; b < BANDS; b++)
                wgmma(sums.bands[b], a + (b * 8 * group_bytes + k * 32) / 16, w + k * 32 / 16);
        }
        wgmma_commit();
    }

    /* A slot is handed back one step late, once its products are known to be done. */
    DEVICE void accumulate(ring &pixels, ring &weights)
    {
        const fv_wgmma_setup &s = p.wgmma;
        const share mine = share_of(s);
        const int step_x = p.x.dilation * ROW_BYTES;
        const int step_y = p.y.dilation * s.tiles.patch_width.value * ROW_BYTES - p.x.size * step_x;
        uint32_t spent_pixels = 0, spent_weights = 0;
        const auto hand_back = [&] {
            if (threadIdx.x % WARPGROUP == 0 && spent_pixels)
                barrier_arrive(spent_pixels);
            if (threadIdx.x % WARPGROUP == 0 && spent_weights)
                barrier_arrive(spent_weights);
            spent_pixels = 0;
        };
        pin();
        /* A loop that might not run at all would make the compiler serialise wgmma. */
        int patch = mine.first, tap = 0, x = 0, shift = 0;
        ROLLED
        do {
            if (tap == 0)
                barrier_wait(pixels.filled(), pixels.lap);
            barrier_wait(weights.filled(), weights.lap);
            multiply(pixels.data() + shift, weights.data());
            wgmma_wait<1>();
            hand_back();
            spent_weights = s.keeps_weights ? 0 : weights.drained();
            weights.advance();
            shift += step_x;
            if (++x == p.x.size)
                x = 0, shift += step_y;
            if (++tap == s.taps_per_patch) {
                spent_pixels = pixels.drained();
                pixels.advance();
                patch++, tap = x = shift = 0;
            }
        } while (patch < mine.end);
        wgmma_wait<0>();
        pin();
        hand_back();
        if (s.keeps_weights)
            weights.slot = weights.lap = 0;
    }

    /* Each of a warp's octets has one owner in the cluster, to which the others send theirs. */
    DEVICE void reduce_and_store(const char *inbox, uint32_t arrived)
    {
        constexpr int OCTETS = tile_sums::OCTETS;
        const int split = 1 << p.wgmma.split_shift, rank = blockIdx.z;
        UNROLL
        for (int u = 0; u < OCTETS; u++) {
            const int number = warp * OCTETS + u, owner = number & (split - 1);
            const uint32_t to = shared_address(inbox) + (number - owner + rank) * PARCEL_BYTES +
                                threadIdx.x % WARP * 16;
            const octet o = sums.get(u);
            send_to_block(owner, to, arrived, o.v[0], o.v[1], o.v[2], o.v[3]);
            send_to_block(owner, to + PARCEL_BYTES / 2, arrived, o.v[4], o.v[5], o.v[6], o.v[7]);
        }
        barrier_wait(arrived, 0);
        ROLLED
        for (int u = (rank - warp * OCTETS) & (split - 1); u < OCTETS; u += split) {
            const octet total =
                sum_parcels(inbox + (warp * OCTETS + u - rank) * PARCEL_BYTES, split);
            finish(p, 0, {u % 2 ? spots[1] : spots[0], sums.channel_of(u, blockIdx.x * BN), total});
        }
    }
};

template <int GROUPS, int BANDS, int BN> DEVICE void convolve(const fv_wgmma_params &params)
{
    constexpr bool CAN_SPLIT = BANDS == 1 && BN <= 128;
    const fv_conv_params &p = params.conv;
    const fv_wgmma_setup &s = p.wgmma;
    DYNAMIC_SHARED(memory);
    const uint32_t barriers = shared_address(memory);
    const uint32_t arrived = barriers + 2 * 16 * FV_RING_MAX_SLOTS;
    const uint32_t start = (barriers + FV_WGMMA_BARRIER_BYTES + 1023) & ~1023u;
    ring pixels = {start, barriers, s.pixels.slots, s.pixels.slot_bytes};
    ring weights = {start + s.pixels.slots * s.pixels.slot_bytes, barriers + 16 * FV_RING_MAX_SLOTS,
                    s.weights.slots, BN * ROW_BYTES};
    const char *inbox = memory + (weights.start + weights.slots * weights.slot_bytes - barriers);

    release_dependents();
    if (threadIdx.x <= 4 * FV_RING_MAX_SLOTS) {
        barrier_init(barriers + 8 * threadIdx.x, threadIdx.x % 2 ? GROUPS : 1);
        if (threadIdx.x == 4 * FV_RING_MAX_SLOTS)
            barrier_expect(arrived, GROUPS * BANDS * 64 * BN * sizeof(float));
        publish_barriers();
    }
    if (CAN_SPLIT && s.split_shift)
        cluster_sync();
    else
        __syncthreads();

    /* Through a shuffle the compiler sees that it is uniform; otherwise it serialises wgmma. */
    const int warp = __shfl_sync(ALL_LANES, (int)threadIdx.x / WARP, 0);
    if (warp < 4 * GROUPS) {
        consumer<BANDS, BN> work = {p, warp};
        ROLLED
        for (int tile = blockIdx.y; tile < s.tiles.count; tile += gridDim.y) {
            work.start(tile);
            work.accumulate(pixels, weights);
            if (CAN_SPLIT && s.split_shift)
                work.reduce_and_store(inbox, arrived);
            else
                work.sums.store(p, work.spots, 0, blockIdx.x * BN);
        }
    } else if (threadIdx.x == GROUPS * WARPGROUP) {
        feed_pixels(p, params.input_tiling, pixels);
    } else if (threadIdx.x == GROUPS * WARPGROUP + WARP) {
        feed_weights<BN>(p, weights);
    }
}

} // namespace

#define WGMMA_KERNEL(bm, bn, groups, blocks)                                          \
    KERNEL(wgmma_##bm##x##bn, fv_wgmma_params, (groups)*WARPGROUP + 2 * WARP, blocks) \
    {                                                                                 \
        convolve<groups, (bm) / 64 / (groups), bn>(p);                                \
    }

FV_WGMMA_TILES(WGMMA_KERNEL)
