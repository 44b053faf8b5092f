/*
 * Convolution on Hopper. One warp streams patches of pixels through TMA, whose zero fill is the
 * padding; another streams weights, starting before the previous kernel has ended; GROUPS
 * warpgroups multiply. A patch with a halo serves every tap, each a shifted view of it. Blocks
 * loop over tiles, so the next tile's loads run under this one's epilogue.
 */
#include "cuda/kernels/conv_feed.cuh"
#include "cuda/kernels/conv_tiles.cuh"

namespace
{

constexpr int WARPGROUP = 4 * WARP;

/* The compiler would read special registers anew in every loop, which takes longer than a step. */
DEVICE int settle(int uniform)
{
    return __shfl_sync(ALL_LANES, uniform, 0);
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

/* The same in a tenth of the instructions, which shows in shallow layers. */
DEVICE spot spot_in_line(const fv_conv_params &p, int tile, int row)
{
    const int x = tile * p.wgmma.tiles.width + row;
    const bool exists = (row < p.wgmma.tiles.width) & (x < p.x.out.value);
    return {exists ? x * p.out.x : -1, x * p.residual.x, 0};
}

/* A thread's runs of a residual of levels wait in shared memory, as its registers are full. */
template <int THREADS> struct parked_seeds {
    const uint4 *first;

    DEVICE void load(const fv_conv_params &p, int i, int source) const
    {
        copy_async(shared_address(first + i * THREADS),
                   (const uint8_t *)p.residual.data + max(source, 0), source < 0 ? 0 : 16);
    }

    DEVICE packed_levels<16> operator[](int i) const
    {
        const uint4 bits = first[i * THREADS];
        return {{bits.x, bits.y, bits.z, bits.w}};
    }
};

/* A row is a slice of the depth: ROW_BYTES of one pixel, or of one output's weights. */
template <typename tile_sums, int GROUPS, int ROW_BYTES> struct consumer {
    using sum = typename tile_sums::sum;
    static constexpr int BANDS = tile_sums::PIXELS / 2, BN = 16 * tile_sums::OCTETS / BANDS;
    static constexpr bool KEEPS_SEEDS = !IS_INTEGER<tile_sums> && tile_sums::OCTETS * GROUPS <= 8;

    const fv_conv_params &p;
    int warp, rank, first_channel, hands_back;
    group_data group;
    char *spare; /* shared memory past the rings: a split's inbox, or else parked seeds */
    int parking; /* which of two tiles of parked seeds is the current one */
    tile_sums sums;
    spot spots[2 * BANDS];
    typename tile_sums::seeds seeds;

    template <typename SpotOfRow>
    DEVICE void locate(spot (&out)[2 * BANDS], SpotOfRow spot_of_row) const
    {
        const int first_row = warp / 4 * BANDS * 64 + warp % 4 * 16 + lane_pixel();
        UNROLL
        for (int i = 0; i < 2 * BANDS; i++)
            out[i] = spot_of_row(first_row + i / 2 * 64 + i % 2 * 8);
    }

    DEVICE void locate_in_line(spot (&out)[2 * BANDS], int turn) const
    {
        locate(out, [&](int row) { return spot_in_line(p, tile_in_turn(p, turn), row); });
    }

    DEVICE parked_seeds<GROUPS * WARPGROUP> parked(int which) const
    {
        return {(const uint4 *)spare + which * tile_sums::SEEDS * GROUPS * WARPGROUP + threadIdx.x};
    }

    DEVICE void park(int which, const spot (&from)[2 * BANDS]) const
    {
        UNROLL
        for (int i = 0; i < tile_sums::SEEDS; i++)
            parked(which).load(p, i, sums.source_of_seed(p, from, first_channel, i));
    }

    /* A shallow layer's products end too soon to hide the residual, which then comes a tile ahead.
     */
    DEVICE void park_seeds(int turn)
    {
        const fv_wgmma_setup &s = p.wgmma;
        if (!s.parks_ahead || turn == (int)blockIdx.y)
            park(parking, spots);
        commit_copies();
        if (s.parks_ahead && turn + (int)gridDim.y < s.tiles.count) {
            spot next[2 * BANDS];
            locate_in_line(next, turn + gridDim.y);
            park(parking ^ 1, next);
        }
        commit_copies();
    }

    DEVICE void start(int turn)
    {
        if (p.wgmma.is_one_line) {
            locate_in_line(spots, turn);
        } else {
            const position corner = corner_of(p.wgmma.tiles, tile_in_turn(p, turn));
            locate(spots, [&](int row) { return spot_in_tile(p, corner, row); });
        }
        UNROLL
        for (int i = 0; i < 2 * BANDS; i++)
            pin(spots[i].out);
        if (turn == (int)blockIdx.y)
            await_inputs();
        if (rank > 0) {
            sums.clear();
        } else if constexpr (IS_INTEGER<tile_sums>) {
            if (has_seed_levels(p) && !p.wgmma.split_shift)
                park_seeds(turn);
            sums.start(p, spots, group, first_channel);
        } else if constexpr (KEEPS_SEEDS) {
            sums.start(p, spots, group, first_channel);
            if (p.residual_use == FV_RESIDUAL_SEEDS)
                sums.load_seeds(p, spots, first_channel, seeds);
        } else {
            sums.start_seeded(p, spots, group, first_channel);
        }
    }

    DEVICE void pin_sums()
    {
        UNROLL
        for (int b = 0; b < BANDS; b++)
            pin_registers(sums.bands[b]);
    }

    DEVICE void multiply(uint64_t pixels, uint64_t weights)
    {
        wgmma_fence();
        UNROLL
        for (int i = 0; i < ROW_BYTES / 32 * BANDS; i++) {
            const int band = i % BANDS * p.wgmma.group_rows * 8 * ROW_BYTES, k = i / BANDS * 32;
            wgmma(sums.bands[i % BANDS], pixels + (band + k) / 16, weights + k / 16);
        }
        wgmma_commit();
    }

    /* Waits for all products but the latest, and hands back the slots that those read. */
    template <int PENDING> DEVICE void retire(uint32_t &spent_pixels, uint32_t spent_weights)
    {
        wgmma_wait<PENDING>();
        if (hands_back && spent_pixels)
            barrier_arrive(spent_pixels);
        if (hands_back && spent_weights)
            barrier_arrive(spent_weights);
        spent_pixels = 0;
    }

    /*
     * Tensor cores queue little, so every instruction between two slices shows in small layers;
     * weights that are kept need none. A loop that might not run at all would make the compiler
     * serialise wgmma.
     */
    template <bool KEEPS_WEIGHTS> DEVICE void accumulate(ring &pixels, ring &weights, int patches)
    {
        const fv_wgmma_setup &s = p.wgmma;
        const int group_bytes = s.group_rows * ROW_BYTES;
        const uint64_t first_pixels = swizzled_operand(
            pixels.start + warp / 4 * BANDS * 8 * group_bytes, ROW_BYTES, group_bytes);
        uint64_t w = swizzled_operand(weights.start, ROW_BYTES, 8 * ROW_BYTES);
        uint32_t spent_pixels = 0, spent_weights = 0;
        pin_sums();
        ROLLED
        do {
            uint64_t a = first_pixels + (uint32_t)pixels.offset / 16;
            pixels.await_filled();
            int y = s.patch_taps_y;
            ROLLED
            do {
                int x = s.patch_taps_x;
                ROLLED
                do {
                    if (KEEPS_WEIGHTS) {
                        multiply(a, w);
                        w += BN * ROW_BYTES / 16;
                    } else {
                        weights.await_filled();
                        multiply(a, w + (uint32_t)weights.offset / 16);
                        retire<1>(spent_pixels, spent_weights);
                        spent_weights = weights.drained();
                        weights.advance();
                    }
                    a += s.step_x;
                } while (--x);
                a += s.step_y;
            } while (--y);
            if (KEEPS_WEIGHTS)
                retire<1>(spent_pixels, 0);
            spent_pixels = pixels.drained();
            pixels.advance();
        } while (--patches);
        retire<0>(spent_pixels, spent_weights);
        pin_sums();
    }

    DEVICE void store()
    {
        if constexpr (IS_INTEGER<tile_sums>) {
            await_copies<1>();
            sums.store(p, spots, group, first_channel, parked(parking));
            parking ^= p.wgmma.parks_ahead;
        } else if constexpr (KEEPS_SEEDS) {
            sums.store(p, spots, group, first_channel, seeds);
        } else {
            sums.store(p, spots, 0, first_channel);
        }
    }

    /* Each of a warp's parcels has one owner in the cluster, to which the others send theirs. */
    DEVICE void reduce_and_store(uint32_t arrived)
    {
        constexpr int PARCELS = tile_sums::PARCELS;
        const int split = 1 << p.wgmma.split_shift;
        if constexpr (KEEPS_SEEDS)
            if (rank == 0)
                sums.add_seeds(p, seeds);
        parcel<sum> *const mine = (parcel<sum> *)spare + warp * PARCELS * WARP + threadIdx.x % WARP;
        UNROLL
        for (int q = 0; q < PARCELS; q++) {
            const int owner = (warp * PARCELS + q) & (split - 1);
            parcel<sum> *const to = mine + (q - owner + rank) * WARP;
            const parcel<sum> v = sums.parcel_of(q);
            if (owner == rank)
                *to = v;
            else
                send_to_block(owner, shared_address(to), arrived, (const uint4 &)v);
        }
        barrier_wait(arrived, 0);
        ROLLED
        for (int q = (rank - warp * PARCELS) & (split - 1); q < PARCELS; q += split) {
            const spot at = {q & 2 ? spots[1].out : spots[0].out,
                             q & 2 ? spots[1].residual : spots[0].residual};
            result<4, sum> r = {at, sums.channel_of(q / 2, first_channel) + q % 2 * 4};
            add_parcels(r.sums, mine + (q - rank) * WARP, split);
            finish(p, 0, r);
        }
    }
};

template <template <int, int> class Sums, int GROUPS, int BANDS, int BN, int ROW_BYTES, int BLOCKS>
DEVICE void convolve(const fv_wgmma_params &params)
{
    using tile_sums = Sums<BANDS, BN / 32>;
    constexpr bool CAN_SPLIT = BANDS == 1 && BN <= FV_WGMMA_SPLIT_CHANNELS(IS_INTEGER<tile_sums>);
    constexpr bool TRADES_REGISTERS = FV_WGMMA_TRADES_REGISTERS(GROUPS * BANDS * 64, BN);
    constexpr int VECTOR_BYTES = (IS_INTEGER<tile_sums> ? 8 : 4) * BN;
    const fv_conv_params &p = params.conv;
    const fv_wgmma_setup &s = p.wgmma;
    DYNAMIC_SHARED(memory);
    release_dependents();
    const uint32_t barriers = settle(shared_address(memory));
    set_up_barriers(s, barriers, GROUPS, GROUPS * BANDS * 64 * BN * sizeof(float), VECTOR_BYTES);

    if (CAN_SPLIT && s.split_shift)
        cluster_sync();
    else
        __syncthreads();

    const uint32_t start =
        settle((barriers + FV_WGMMA_BARRIER_BYTES + VECTOR_BYTES + 1023) & ~1023u);
    ring pixels(start, barriers, s.pixels);
    ring weights(start + s.pixels.slots * s.pixels.slot_bytes, barriers + 16 * FV_RING_MAX_SLOTS,
                 s.weights);
    const int warp = settle(threadIdx.x / WARP), rank = CAN_SPLIT ? settle(blockIdx.z) : 0;
    const share mine = {s.patches * rank >> s.split_shift, s.patches * (rank + 1) >> s.split_shift};

    if (warp < 4 * GROUPS) {
        if constexpr (TRADES_REGISTERS)
            grow_registers<BLOCKS == 1 ? 232 : 104>();
        char *const spare =
            memory + (weights.start + s.weights.slots * weights.slot_bytes - barriers);
        const int first_channel = settle(blockIdx.x * BN);
        const float *const bias = (const float *)(memory + FV_WGMMA_BARRIER_BYTES) - first_channel;
        consumer<tile_sums, GROUPS, ROW_BYTES> work = {
            p,    warp, rank, first_channel, threadIdx.x % WARPGROUP == 0, {0, bias, bias + BN},
            spare};
        pin(work.hands_back);
        barrier_wait(barriers + 8 * VECTORS_BARRIER, 0);
        if (s.keeps_weights) {
            ROLLED
            for (int slot = 0; slot < (mine.end - mine.first) * s.taps_per_patch; slot++)
                barrier_wait(weights.filled + 16 * slot, 0);
        }
        ROLLED
        for (int turn = blockIdx.y; turn < s.tiles.count; turn += gridDim.y) {
            work.start(turn);
            if (s.keeps_weights)
                work.template accumulate<true>(pixels, weights, mine.end - mine.first);
            else
                work.template accumulate<false>(pixels, weights, mine.end - mine.first);

            if (CAN_SPLIT && s.split_shift)
                work.reduce_and_store(barriers + 8 * PARCELS_BARRIER);
            else
                work.store();
        }
    } else {
        if constexpr (TRADES_REGISTERS)
            shrink_registers<BLOCKS == 1 ? 40 : 32>();
        if (warp == 4 * GROUPS) {
            feed_vectors<BN, IS_INTEGER<tile_sums>>(p, barriers);
            feed_pixels<ROW_BYTES / sizeof(typename tile_sums::element)>(p, params.input_tiling,
                                                                         mine, pixels);
        } else if (warp == 4 * GROUPS + 1) {
            feed_weights<BN, ROW_BYTES>(p, mine, weights);
        }
    }
}

} // namespace

#define WGMMA_KERNEL(name, sums, bm, bn, groups, blocks, row_bytes)             \
    KERNEL(name, fv_wgmma_params, FV_WGMMA_THREADS(bm, bn, groups), blocks)     \
    {                                                                           \
        convolve<sums, groups, (bm) / 64 / (groups), bn, row_bytes, blocks>(p); \
    }
#define HALF_KERNEL(bm, bn, groups, blocks) \
    WGMMA_KERNEL(wgmma_##bm##x##bn, warp_sums, bm, bn, groups, blocks, 128)
#define INTEGER_KERNEL(bm, bn, groups, blocks, depth) \
    WGMMA_KERNEL(int8_wgmma_##bm##x##bn##x##depth, integer_sums, bm, bn, groups, blocks, depth)

FV_WGMMA_TILES(HALF_KERNEL)
FV_INTEGER_WGMMA_TILES(INTEGER_KERNEL)
