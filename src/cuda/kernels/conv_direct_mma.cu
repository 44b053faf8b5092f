/*
 * Convolution for layers that are bound by latency, or too narrow to share much between warps.
 * Fragments come straight from global memory, so a layer is one round trip and no pipeline has
 * to fill. Warps split the depth, and the first weights load before the previous kernel ends.
 */
#include "cuda/kernels/conv_tiles.cuh"

namespace
{

/* A warp's operands, AHEAD slices of 64 bytes at a time. */
template <typename Sums, int AHEAD> struct operands {
    using element = typename Sums::element;
    static constexpr int PIXELS = Sums::PIXELS, BLOCKS = Sums::OCTETS / PIXELS;

    const fv_conv_params &p;
    int first_channel, group, parts;
    window windows[PIXELS];
    uint4 weights[AHEAD][4 * BLOCKS], pixels[AHEAD][PIXELS];
    chunk chunks[AHEAD];
    int sources[AHEAD * PIXELS];

    DEVICE void locate(int first_pixel)
    {
        UNROLL
        for (int i = 0; i < PIXELS; i++)
            windows[i] = window_of(p, first_pixel + 8 * i + lane_pixel(), group);
    }

    DEVICE const uint4 *weights_of(int slice) const
    {
        return (const uint4 *)p.weights + ((group * p.slices + slice) * p.rows + first_channel) * 4;
    }

    DEVICE void load_weights(int first)
    {
        UNROLL
        for (int a = 0, slice = first; a < AHEAD; a++, slice += parts) {
            chunks[a] = chunk_of<16 / sizeof(element)>(p, slice * 4 + threadIdx.x % 4);
            /* Past the depth the pixels are zero, and any weights will do. */
            const uint4 *mine = weights_of(min(slice, p.slices - 1)) + threadIdx.x % WARP;
            UNROLL
            for (int column = 0; column < 4 * BLOCKS; column++)
                weights[a][column] = mine[column * WARP];
        }
    }

    DEVICE void aim()
    {
        UNROLL
        for (int i = 0; i < AHEAD * PIXELS; i++)
            pin(sources[i] = source_of(p, windows[i % PIXELS], chunks[i / PIXELS]));
    }

    DEVICE void load_pixels()
    {
        UNROLL
        for (int i = 0; i < AHEAD * PIXELS; i++)
            pixels[i / PIXELS][i % PIXELS] = read_chunk<element>(p, sources[i]);
    }

    DEVICE void multiply(Sums &sums)
    {
        /* Garbage meets weights of zero, which is enough unless it can be NaN. */
        if (!IS_INTEGER<Sums> && p.in_channels % 8) {
            UNROLL
            for (int i = 0; i < AHEAD * PIXELS; i++)
                pixels[i / PIXELS][i % PIXELS] =
                    keep_halves(pixels[i / PIXELS][i % PIXELS], chunks[i / PIXELS].live);
        }
        UNROLL
        for (int a = 0; a < AHEAD; a++) {
            UNROLL
            for (int column = 0; column < 4 * BLOCKS; column++)
                sums.multiply(column, pixels[a], weights[a][column]);
        }
    }

    /* Brings the slices that must wait for registers as far as L2. */
    DEVICE void prefetch_weights(int first) const
    {
        ROLLED
        for (int slice = first; slice < p.slices && threadIdx.x % WARP < 16 * BLOCKS;
             slice += parts)
            prefetch_line(weights_of(slice) + threadIdx.x % WARP * 8);
    }
};

template <template <typename> class Tile, typename Sums, int AHEAD>
DEVICE void convolve(const fv_conv_params &p)
{
    constexpr int BANDS = Sums::PIXELS / 2, BLOCKS = Sums::OCTETS / Sums::PIXELS;
    DYNAMIC_SHARED(memory);
    release_dependents();
    const int shift = Tile<Sums>::IS_SPLIT ? p.parts_shift : 0, parts = 1 << shift;
    const int warp = threadIdx.x / WARP, part = warp & (parts - 1), group = blockIdx.z;
    const int first_pixel = ((int)(blockIdx.x * (blockDim.x / WARP) + warp) >> shift) * BANDS * 16;
    const int first_channel = blockIdx.y * BLOCKS * 32;

    operands<Sums, AHEAD> in = {p, first_channel, group, parts};
    in.load_weights(part);
    if (blockIdx.x == 0)
        in.prefetch_weights(part + AHEAD * parts);
    if (IS_INTEGER<Sums>)
        prefetch_bias<true>(p, group, first_channel, BLOCKS);
    in.locate(first_pixel);
    in.aim();
    Sums sums;
    Tile<Sums> tile = {p, group, first_pixel, p.pixels, first_channel, part, parts};
    tile.prepare(sums);

    await_inputs();
    in.load_pixels();
    tile.load_seeds();
    in.multiply(sums);
    ROLLED
    for (int first = part + AHEAD * parts; first < p.slices; first += AHEAD * parts) {
        in.load_weights(first);
        in.aim();
        in.load_pixels();
        in.multiply(sums);
    }
    tile.store(sums, memory);
}

} // namespace

#define DIRECT_KERNEL(name, sums, depth, bm, bn, ahead, most_warps, blocks)                   \
    KERNEL(name##_##depth##_##bm##x##bn##x##ahead, fv_conv_params, (most_warps)*WARP, blocks) \
    {                                                                                         \
        convolve<depth##_tile, sums<(bm) / 16, (bn) / 32>, ahead>(p);                         \
    }
#define HALF_KERNEL(...) DIRECT_KERNEL(direct, warp_sums, __VA_ARGS__)
#define INTEGER_KERNEL(...) DIRECT_KERNEL(int8_direct, integer_sums, __VA_ARGS__)

FV_DIRECT_TILES(HALF_KERNEL)
FV_INTEGER_DIRECT_TILES(INTEGER_KERNEL)
