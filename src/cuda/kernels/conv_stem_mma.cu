/*
 * A network's first convolution, from up to four channels in any layout and type, with the max
 * pool that often follows. A patch is converted to float16 in shared memory with its channels
 * interleaved, so that a row of the window is one run of words and next to no depth is padding.
 * Sums go back through shared memory to be pooled, while the next patch is on its way.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

constexpr int BANDS = 2, PIXELS = 2 * BANDS, THREADS = FV_STEM_PIXELS / (16 * BANDS) * WARP;

/* A thread loads one word, two halves, of every few rows of the patch. */
struct loader {
    const fv_conv_params &p;
    int row, word;
    uint32_t loaded[FV_STEM_ROWS][2];

    template <typename Bits, bool IS_INSIDE> DEVICE void fetch_as(position corner)
    {
        const fv_stem_setup &s = p.stem;
        const int top = corner.y + row, step = s.rows_apart * p.in.y;
        UNROLL
        for (int side = 0; side < 2; side++) {
            int x = 2 * word + side;
            /* A pixel's odd half out has zero weights, so any channel may fill it. */
            const int channel = min(peel(x, s.pixel_halves), p.in_channels - 1);
            const int first = offset_of(p.in, {corner.n, top, corner.x + x}, channel);
            const int height = is_within(corner.x + x, p.x.in) && corner.n < p.batch ? p.y.in : 0;
            UNROLL
            for (int i = 0; i < FV_STEM_ROWS; i++) {
                if (IS_INSIDE)
                    loaded[i][side] = ((const Bits *)p.in.data)[first + i * step];
                else
                    load_or_zero((const Bits *)p.in.data,
                                 is_within(top + i * s.rows_apart, height) ? first + i * step : -1,
                                 loaded[i][side]);
            }
        }
    }

    DEVICE void fetch(position first_sum)
    {
        const fv_stem_setup &s = p.stem;
        const position corner = {first_sum.n, first_sum.y * p.y.stride - p.y.pad,
                                 first_sum.x * p.x.stride - p.x.pad};
        const bool is_inside = corner.n < p.batch && corner.y >= 0 && corner.x >= 0 &&
                               corner.y + FV_STEM_ROWS * s.rows_apart < p.y.in &&
                               corner.x + s.tiles.patch_width.value < p.x.in;
        if (p.in.is_half)
            fetch_as<uint16_t, false>(corner);
        else if (is_inside)
            fetch_as<uint32_t, true>(corner);
        else
            fetch_as<uint32_t, false>(corner);
    }

    DEVICE void stash(uint32_t *patch) const
    {
        const fv_stem_setup &s = p.stem;
        const int step = s.rows_apart * s.patch_words.value;
        const int end = s.tiles.patch_height.value * s.patch_words.value;
        int at = row < s.rows_apart ? threadIdx.x : end;
        pin(at);
        /* What lies past the patch goes to one spare word. */
        UNROLL
        for (int i = 0; i < FV_STEM_ROWS; i++, at += step) {
            const uint32_t a = loaded[i][0], b = loaded[i][1];
            patch[min(at, end)] =
                p.in.is_half ? a | b << 16 : pack_halves(__uint_as_float(a), __uint_as_float(b));
        }
    }
};

template <int BLOCKS> struct stem {
    static constexpr int BN = 32 * BLOCKS;
    static constexpr int SUMS_PITCH = BN / 8 + 4; /* in octets; staggers the banks */

    const fv_conv_params &p;
    int *word_offsets; /* in bytes, for each word of the depth, from a window's first */
    uint4 *weights, *unpooled;
    uint32_t *patch;
    warp_sums<BANDS, BLOCKS> sums;

    DEVICE void set_up(char *memory)
    {
        const fv_stem_setup &s = p.stem;
        word_offsets = (int *)memory;
        weights = (uint4 *)(word_offsets + FV_STEM_MAX_WORDS);
        patch = (uint32_t *)(weights + p.slices * BN * 4);
        unpooled = (uint4 *)patch + (s.patch_words.value * s.tiles.patch_height.value + 4) / 4;

        /* Words past the last have zero weights, and read the first again. */
        int row = threadIdx.x;
        const int word = peel(row, p.chunks);
        word_offsets[threadIdx.x] =
            row < p.y.size ? 4 * (row * p.y.dilation * s.patch_words.value + word) : 0;

        const uint4 *from = (const uint4 *)p.weights + blockIdx.y * BN * 4;
        ROLLED
        for (int i = threadIdx.x; i < p.slices * BN * 4; i += THREADS)
            copy_async(shared_address(weights + i), from + i / (BN * 4) * p.rows * 4 + i % (BN * 4),
                       16);
        commit_copies();
        prefetch_bias(p, 0, blockIdx.y * BN, BLOCKS);
    }

    /* Of this lane's `i`th pixel, among a tile's sums. */
    DEVICE position place(int i) const
    {
        int y = sum_index(i);
        const int x = peel(y, p.stem.sums_width);
        return {0, y, x};
    }

    static DEVICE int sum_index(int i)
    {
        return threadIdx.x / WARP * BANDS * 16 + 8 * i + lane_pixel();
    }

    DEVICE void accumulate()
    {
        const fv_stem_setup &s = p.stem;
        const char *windows[PIXELS];
        UNROLL
        for (int i = 0; i < PIXELS; i++) {
            const position at = place(i);
            const int y = min(at.y, s.sums_height - 1) * p.y.stride;
            windows[i] = (const char *)(patch + y * s.patch_words.value) +
                         at.x * p.x.stride * s.pixel_halves.value * 2;
        }
        ROLLED
        for (int slice = 0; slice < p.slices; slice++) {
            const int4 offsets = ((const int4 *)word_offsets)[slice * 4 + threadIdx.x % 4];
            uint4 pixels[PIXELS];
            UNROLL
            for (int i = 0; i < PIXELS; i++) {
                const auto word = [&](int offset) {
                    return *(const uint32_t *)(windows[i] + offset);
                };
                pixels[i] =
                    make_uint4(word(offsets.x), word(offsets.y), word(offsets.z), word(offsets.w));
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
            spots[i] = spot_in_tile(corner, place(i).y, place(i).x);
        sums.store(p, spots, 0, blockIdx.y * BN);
    }

    DEVICE void set_aside()
    {
        UNROLL
        for (int u = 0; u < sums.OCTETS; u++)
            unpooled[sum_index(u % PIXELS) * SUMS_PITCH + u / PIXELS * 4 + threadIdx.x % 4] =
                pack_halves(sums.get(u).v);
    }

    /* Taps that the window or the image lacks repeat one that it has, which a maximum ignores. */
    static DEVICE int tap_of(const fv_conv_axis &pool, int first_sum, int output, int tap)
    {
        const int at = first_sum + output * pool.stride + min(tap, pool.size - 1);
        return max(min(at, pool.in - 1), 0) - first_sum;
    }

    /* The activation is a clip, which may as well follow the maximum. */
    DEVICE void pool_and_store(position corner, position first_sum)
    {
        const fv_stem_setup &s = p.stem;
        const int column = threadIdx.x % (BN / 8);
        ROLLED
        for (int i = threadIdx.x / (BN / 8); i < s.tiles.width * s.tiles.height;
             i += THREADS / (BN / 8)) {
            int y = i;
            const int x = peel(y, s.tile_width);
            uint4 most;
            UNROLL
            for (int tap = 0; tap < 9; tap++) {
                const int row = tap_of(s.pool_y, first_sum.y, y, tap / 3) * s.sums_width.value;
                const uint4 v = unpooled[row * SUMS_PITCH + column +
                                         tap_of(s.pool_x, first_sum.x, x, tap % 3) * SUMS_PITCH];
                most = tap == 0 ? v
                                : make_uint4(max_halves(most.x, v.x), max_halves(most.y, v.y),
                                             max_halves(most.z, v.z), max_halves(most.w, v.w));
            }
            octet pooled;
            unpack_halves(most, pooled.v);
            finish<8>(p, 0,
                      {spot_in_tile(corner, y, x), (int)blockIdx.y * BN + column * 8, pooled});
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
    loader pixels = {p, (int)threadIdx.x};
    pixels.word = peel(pixels.row, s.patch_words);

    const auto first_sum_of = [&](position corner) {
        return position{corner.n, corner.y * s.pool_y.stride - s.pool_y.pad,
                        corner.x * s.pool_x.stride - s.pool_x.pad};
    };
    position corner = corner_of(s.tiles, blockIdx.x);
    await_inputs();
    pixels.fetch(first_sum_of(corner));
    ROLLED
    for (int tile = blockIdx.x; tile < s.tiles.count;) {
        pixels.stash(work.patch);
        work.sums.clear();
        await_copies<0>();
        __syncthreads();
        work.accumulate();
        work.sums.add_bias(p, 0, blockIdx.y * work.BN);
        if (POOLS)
            work.set_aside();
        else
            work.store(corner);

        const position done = corner;
        corner = corner_of(s.tiles, tile += gridDim.x);
        pixels.fetch(first_sum_of(corner));
        __syncthreads();
        if (POOLS)
            work.pool_and_store(done, first_sum_of(done));
    }
}

} // namespace

#define STEM_KERNEL(name, bn, pools, blocks)      \
    KERNEL(name, fv_conv_params, THREADS, blocks) \
    {                                             \
        convolve<(bn) / 32, pools>(p);            \
    }

FV_STEM_TILES(STEM_KERNEL)
