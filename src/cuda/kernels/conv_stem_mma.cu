/*
 * A network's first convolution, from up to four channels in any layout and type, with the max
 * pool that often follows. A patch is converted to float16 in shared memory with its channels
 * interleaved, so that a row of the window is one run of words and next to no depth is padding.
 * Each warp then walks down a strip of 16 columns, two rows a step, and pools in registers.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

/* A thread converts one column of the patch. */
template <typename T> DEVICE void load_patch(const fv_conv_params &p, position first, half *patch)
{
    constexpr int ROWS = 12, CHANNELS = 4;
    const fv_stem_setup &s = p.stem;
    const int x = first.x * p.x.stride - p.x.pad + (int)threadIdx.x;
    const int top = first.y * p.y.stride - p.y.pad, height = s.tiles.patch_height.value;
    const int end = is_within(x, p.x.in) ? min(top + height, p.y.in) : 0;
    int offset = offset_of(p.in, {first.n, top, x}, 0), to = threadIdx.x * s.pixel_halves;
    await_inputs();
    if ((int)threadIdx.x >= s.tiles.patch_width.value)
        return;

    ROLLED
    for (int row = 0; row < height;
         row += ROWS, offset += ROWS * p.in.y, to += ROWS * s.row_halves) {
        T loaded[CHANNELS][ROWS];
        UNROLL
        for (int c = 0; c < CHANNELS; c++) {
            UNROLL
            for (int i = 0; i < ROWS; i++)
                loaded[c][i] = T();
            if (c >= p.in_channels)
                continue;
            const T *from = (const T *)p.in.data + (offset + c * p.in.c);
            UNROLL
            for (int i = 0; i < ROWS; i++, from += p.in.y)
                load_if(is_within(top + row + i, max(end, 0)), from, loaded[c][i]);
        }
        UNROLL
        for (int c = 0; c < CHANNELS; c++) {
            if (c >= s.pixel_halves)
                continue;
            UNROLL
            for (int i = 0; i < ROWS; i++)
                patch[to + min(i, height - row) * s.row_halves + c] = half(loaded[c][i]);
        }
    }
}

DEVICE uint4 maximum(uint4 a, uint4 b)
{
    return make_uint4(max_halves(a.x, b.x), max_halves(a.y, b.y), max_halves(a.z, b.z),
                      max_halves(a.w, b.w));
}

DEVICE uint4 of_next_pixel(uint4 v)
{
    const auto next = [](uint32_t bits) { return __shfl_down_sync(ALL_LANES, bits, 4); };
    return make_uint4(next(v.x), next(v.y), next(v.z), next(v.w));
}

/* A lane's four pixels are a square: a band is a row, and its two pixels are neighbours. */
template <int BLOCKS> struct strip {
    static constexpr int BN = 32 * BLOCKS;

    const fv_conv_params &p;
    const int4 *word_offsets; /* in bytes, from a window's first word */
    const uint4 *weights;
    const char *window; /* of this lane's first pixel */
    position at;        /* of that pixel, among the sums */
    warp_sums<2, BLOCKS> sums;

    /* Sums outside the image start at -inf, which a maximum ignores. */
    template <bool POOLS> DEVICE void start()
    {
        UNROLL
        for (int u = 0; u < sums.OCTETS; u++) {
            octet bias = bias_of(p, 0, sums.channel_of(u, blockIdx.y * BN));
            const bool exists =
                is_within(at.y + u / 2 % 2, p.y.out.value) & is_within(at.x + u % 2, p.x.out.value);
            const float floor = exists || !POOLS ? 0 : -INFINITY;
            EACH_OF(bias.v, x += floor)
            sums.set(u, bias);
        }
    }

    DEVICE int bytes_down() const
    {
        return 2 * p.y.stride * p.stem.row_halves;
    }

    template <int ROWS> DEVICE void accumulate()
    {
        const int across = 2 * p.x.stride * p.stem.pixel_halves, down = bytes_down();
        int slice = 0;
        ROLLED
        do {
            const int4 offsets = word_offsets[slice * 4];
            uint4 pixels[4];
            UNROLL
            for (int i = 0; i < 2 * ROWS; i++) {
                const char *first = window + i / 2 * down + i % 2 * across;
                const auto word = [&](int offset) { return *(const uint32_t *)(first + offset); };
                pixels[i] =
                    make_uint4(word(offsets.x), word(offsets.y), word(offsets.z), word(offsets.w));
            }
            UNROLL
            for (int column = 0; column < 4 * BLOCKS; column++)
                sums.template multiply<ROWS>(column, pixels,
                                             weights[slice * BN * 4 + column * WARP]);
        } while (++slice < p.slices);
    }

    /* Two rows of sums, or just the first, and on to the next two. */
    template <bool POOLS> DEVICE void step(bool needs_both)
    {
        start<POOLS>();
        if (needs_both)
            accumulate<2>();
        else
            accumulate<1>();
        window += 2 * bytes_down();
        at.y += 2;
    }

    DEVICE void convolve(position corner)
    {
        const fv_conv_tiles &tiles = p.stem.tiles;
        const int right = min(corner.x + tiles.width, p.x.out.value);
        const int bottom = min(corner.y + tiles.height, p.y.out.value);
        ROLLED
        while (at.y < bottom) {
            spot spots[4];
            UNROLL
            for (int i = 0; i < 4; i++) {
                const position pixel = {at.n, at.y + i / 2, at.x + i % 2};
                spots[i] = {pixel.y < bottom && pixel.x < right ? offset_of(p.out, pixel, 0) : -1};
            }
            step<false>(true);
            sums.store(p, spots, 0, blockIdx.y * BN);
        }
    }

    /*
     * Windows are 2x2, or 3x3 if they overlap, and 2 apart. One that overlaps ends a step after it
     * starts, in the next lane's pixels. The activation is a clip, and so may follow the maximum.
     */
    DEVICE void convolve_and_pool(position corner, int column)
    {
        const fv_stem_setup &s = p.stem;
        const bool has_output = column < s.tiles.width && corner.x + column < s.out_width &&
                                lane_pixel() < 8 - s.overlaps;
        const int bottom = min(corner.y + s.tiles.height, s.out_height);
        uint4 above[BLOCKS] = {};
        ROLLED
        for (int y = corner.y - s.overlaps; y < bottom; y++) {
            step<true>(!s.overlaps || y + 1 < bottom);
            const spot to = {has_output && y >= corner.y
                                 ? offset_of(p.out, {at.n, y, corner.x + column}, 0)
                                 : -1};
            octet pooled[BLOCKS];
            UNROLL
            for (int block = 0; block < BLOCKS; block++) {
                const auto row = [&](int band) {
                    const uint4 left = pack_halves(sums.get(4 * block + 2 * band).v);
                    const uint4 pair =
                        maximum(left, pack_halves(sums.get(4 * block + 2 * band + 1).v));
                    return s.overlaps ? maximum(pair, of_next_pixel(left)) : pair;
                };
                const uint4 first = row(0), both = maximum(first, row(1));
                unpack_halves(s.overlaps ? maximum(above[block], first) : both, pooled[block].v);
                above[block] = both;
            }
            finish_all<BLOCKS>(p, 0, [&](int block) {
                return result<>{to, sums.channel_of(4 * block, blockIdx.y * BN), pooled[block]};
            });
        }
    }
};

template <int BLOCKS, bool POOLS> DEVICE void convolve(const fv_conv_params &p)
{
    constexpr int BN = 32 * BLOCKS;
    const fv_stem_setup &s = p.stem;
    DYNAMIC_SHARED(memory);
    release_dependents();
    uint4 *const weights = (uint4 *)memory;
    int *const word_offsets = (int *)(weights + p.slices * BN * 4);
    half *const patch = (half *)(word_offsets + FV_STEM_THREADS);

    const uint4 *from = (const uint4 *)p.weights + blockIdx.y * BN * 4 + threadIdx.x;
    ROLLED
    for (int slice = 0; slice < p.slices; slice++, from += p.rows * 4) {
        UNROLL
        for (int i = 0; i < BN * 4; i += FV_STEM_THREADS)
            copy_async(shared_address(weights + slice * BN * 4 + i + threadIdx.x), from + i, 16);
    }
    commit_copies();
    prefetch_bias(p, 0, blockIdx.y * BN, BLOCKS);

    /* Words past the last have zero weights, and read the first again. */
    int row = threadIdx.x;
    const int word = peel(row, p.chunks);
    word_offsets[threadIdx.x] =
        row < p.y.size ? 2 * row * p.y.dilation * s.row_halves + 4 * word : 0;

    const position corner = corner_of(s.tiles, blockIdx.x);
    const int scale = POOLS ? 2 : 1, strip_width = 16 - 2 * s.overlaps;
    const position first = {corner.n, corner.y * scale - s.pad_y, corner.x * scale - s.pad_x};
    const int strip_start = threadIdx.x / WARP * strip_width,
              column = strip_start + 2 * lane_pixel();
    if (p.in.is_half)
        load_patch<half>(p, first, patch);
    else
        load_patch<float>(p, first, patch);
    await_copies<0>();
    __syncthreads();
    if (strip_start >= s.tiles.width * scale)
        return;

    strip<BLOCKS> mine = {p,
                          (const int4 *)word_offsets + threadIdx.x % 4,
                          weights + threadIdx.x % WARP,
                          (const char *)(patch + column * p.x.stride * s.pixel_halves),
                          {first.n, first.y, first.x + column}};
    if (POOLS)
        mine.convolve_and_pool(corner, column / 2);
    else
        mine.convolve(corner);
}

} // namespace

#define STEM_KERNEL(name, bn, pools, blocks)              \
    KERNEL(name, fv_conv_params, FV_STEM_THREADS, blocks) \
    {                                                     \
        convolve<(bn) / 32, pools>(p);                    \
    }

FV_STEM_TILES(STEM_KERNEL)
