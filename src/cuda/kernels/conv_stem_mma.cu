/*
 * A network's first convolution, from up to four channels in any layout and type, with the max
 * pool that often follows. A patch is converted into shared memory as 8-byte pixels, where two
 * taps are a lane's share of a slice; the sums then go back through shared memory to be pooled.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

constexpr int BANDS = 2, PIXELS = 2 * BANDS, THREADS = FV_STEM_PIXELS / (16 * BANDS) * WARP;

DEVICE void load_patch(const fv_conv_params &p, position first_sum, uint2 *patch)
{
    constexpr int IN_FLIGHT = 3;
    const fv_conv_tiles &tiles = p.stem.tiles;
    const int count = tiles.patch_width.value * tiles.patch_height.value;
    ROLLED
    for (int first = threadIdx.x; first < count; first += IN_FLIGHT * THREADS) {
        float v[IN_FLIGHT][4];
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++) {
            int row = first + i * THREADS;
            const int x = first_sum.x * p.x.stride - p.x.pad + peel(row, tiles.patch_width);
            const int y = first_sum.y * p.y.stride - p.y.pad + row;
            const bool inside =
                row < tiles.patch_height.value && is_within(y, p.y.in) && is_within(x, p.x.in);
            const int offset = offset_of(p.in, {first_sum.n, y, x}, 0);
            UNROLL
            for (int c = 0; c < 4; c++) {
                float one[] = {0};
                if (inside && c < p.in_channels)
                    load(p.in.data, p.in.is_half, offset + c * p.in.c, one);
                v[i][c] = one[0];
            }
        }
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            if (first + i * THREADS < count)
                store((half *)&patch[first + i * THREADS], v[i]);
    }
}

template <int BLOCKS> struct stem {
    static constexpr int BN = 32 * BLOCKS;
    static constexpr int SUMS_PITCH = BN / 8 + 4; /* in octets; staggers the banks */

    const fv_conv_params &p;
    int *tap_offsets;
    uint4 *weights, *unpooled;
    uint2 *patch;
    position places[PIXELS]; /* of this lane's pixels among a tile's sums */
    warp_sums<BANDS, BLOCKS> sums;

    DEVICE void set_up(char *memory)
    {
        const fv_stem_setup &s = p.stem;
        tap_offsets = (int *)memory;
        weights = (uint4 *)(tap_offsets + FV_STEM_MAX_TAPS);
        patch = (uint2 *)(weights + p.slices * BN * 4);
        unpooled =
            (uint4 *)patch + (s.tiles.patch_width.value * s.tiles.patch_height.value + 1) / 2;

        /* Taps past the last have zero weights, and read the first again. */
        if (threadIdx.x < FV_STEM_MAX_TAPS) {
            const chunk c = chunk_of<4>(p, threadIdx.x);
            tap_offsets[threadIdx.x] = c.live ? c.y * s.tiles.patch_width.value + c.x : 0;
        }
        const uint4 *packed = (const uint4 *)p.weights + blockIdx.y * BN * 4;
        ROLLED
        for (int i = threadIdx.x; i < p.slices * BN * 4; i += THREADS)
            copy_async(shared_address(weights + i),
                       packed + i / (BN * 4) * p.rows * 4 + i % (BN * 4), 16);
        commit_copies();
        UNROLL
        for (int i = 0; i < PIXELS; i++) {
            int y = sum_index(i);
            const int x = peel(y, s.sums_width);
            places[i] = {0, y, x};
        }
    }

    static DEVICE int sum_index(int i)
    {
        return threadIdx.x / WARP * BANDS * 16 + 8 * i + lane_pixel();
    }

    DEVICE void accumulate()
    {
        const uint2 *windows[PIXELS];
        UNROLL
        for (int i = 0; i < PIXELS; i++) {
            const position at = places[i];
            const int y = min(at.y, p.stem.sums_height - 1) * p.y.stride;
            windows[i] = patch + y * p.stem.tiles.patch_width.value + at.x * p.x.stride;
        }
        ROLLED
        for (int slice = 0; slice < p.slices; slice++) {
            const int2 taps = ((const int2 *)tap_offsets)[slice * 4 + threadIdx.x % 4];
            uint4 pixels[PIXELS];
            UNROLL
            for (int i = 0; i < PIXELS; i++) {
                const uint2 a = windows[i][taps.x], b = windows[i][taps.y];
                pixels[i] = make_uint4(a.x, a.y, b.x, b.y);
            }
            UNROLL
            for (int column = 0; column < 4 * BLOCKS; column++)
                sums.multiply(column, pixels,
                              weights[slice * BN * 4 + column * WARP + threadIdx.x % WARP]);
        }
    }

    DEVICE spot spot_in_tile(position corner, int y, int x) const
    {
        const position at = {corner.n, corner.y + y, corner.x + x};
        return spot_at(p, at, 0,
                       y < p.stem.tiles.height && at.y < p.stem.pool_y.out.value &&
                           at.x < p.stem.pool_x.out.value);
    }

    DEVICE void store(position corner)
    {
        spot spots[PIXELS];
        UNROLL
        for (int i = 0; i < PIXELS; i++)
            spots[i] = spot_in_tile(corner, places[i].y, places[i].x);
        sums.store(p, spots, 0, blockIdx.y * BN);
    }

    /* The activation is a clip, which may as well follow the maximum. */
    DEVICE void pool_and_store(position corner, position first_sum)
    {
        const fv_stem_setup &s = p.stem;
        constexpr uint32_t LOWEST = 0xfc00fc00;
        UNROLL
        for (int i = 0; i < PIXELS; i++) {
            const position at = places[i];
            const bool exists = is_within(first_sum.y + at.y, p.y.out.value) &&
                                is_within(first_sum.x + at.x, p.x.out.value);
            UNROLL
            for (int block = 0; block < BLOCKS; block++)
                unpooled[sum_index(i) * SUMS_PITCH + block * 4 + threadIdx.x % 4] =
                    exists ? pack_halves(sums.get(block * PIXELS + i).v)
                           : make_uint4(LOWEST, LOWEST, LOWEST, LOWEST);
        }
        __syncthreads();
        ROLLED
        for (int i = threadIdx.x; i < s.tiles.width * s.tiles.height * (BN / 8); i += THREADS) {
            int y = i / (BN / 8);
            const int x = peel(y, s.tile_width), column = i % (BN / 8);
            const uint4 *first =
                unpooled + column +
                (y * s.pool_y.stride * s.sums_width.value + x * s.pool_x.stride) * SUMS_PITCH;
            uint4 most = *first;
            UNROLL
            for (int tap = 1; tap < 9; tap++) {
                if (tap / 3 < s.pool_y.size && tap % 3 < s.pool_x.size) {
                    const uint4 v = first[(tap / 3 * s.sums_width.value + tap % 3) * SUMS_PITCH];
                    most = make_uint4(max_halves(most.x, v.x), max_halves(most.y, v.y),
                                      max_halves(most.z, v.z), max_halves(most.w, v.w));
                }
            }
            octet pooled;
            unpack_halves(most, pooled.v);
            finish(p, 0, {spot_in_tile(corner, y, x), (int)blockIdx.y * BN + column * 8, pooled});
        }
    }
};

template <int BLOCKS, bool POOLS> DEVICE void convolve(const fv_conv_params &p)
{
    const fv_stem_setup &s = p.stem;
    DYNAMIC_SHARED(memory);
    release_dependents();
    stem<BLOCKS> work = {p};
    work.set_up(memory);
    await_inputs();
    ROLLED
    for (int tile = blockIdx.x; tile < s.tiles.count; tile += gridDim.x) {
        const position corner = corner_of(s.tiles, tile);
        const position first_sum = {corner.n, corner.y * s.pool_y.stride - s.pool_y.pad,
                                    corner.x * s.pool_x.stride - s.pool_x.pad};
        load_patch(p, first_sum, work.patch);
        work.sums.start(p, 0, blockIdx.y * work.BN, true);
        await_copies<0>();
        __syncthreads();
        work.accumulate();
        if (POOLS) {
            work.pool_and_store(corner, first_sum);
        } else {
            work.store(corner);
            __syncthreads();
        }
    }
}

} // namespace

#define STEM_KERNEL(name, bn, pools, blocks)      \
    KERNEL(name, fv_conv_params, THREADS, blocks) \
    {                                             \
        convolve<(bn) / 32, pools>(p);            \
    }

FV_STEM_TILES(STEM_KERNEL)
