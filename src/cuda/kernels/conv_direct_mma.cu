/*
 * Convolution for layers that are bound by latency, or too narrow to share much between warps.
 * Fragments come straight from global memory, so a layer is one round trip and no pipeline has
 * to fill. Warps split the depth, and the first weights load before the previous kernel ends.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

/* A warp's operands for BANDS of 16 pixels by BLOCKS of 32 channels, AHEAD slices at a time. */
template <int BANDS, int BLOCKS, int AHEAD> struct operands {
    static constexpr int PIXELS = 2 * BANDS;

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
            chunks[a] = chunk_of<8>(p, slice * 4 + threadIdx.x % 4);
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
            pixels[i / PIXELS][i % PIXELS] = read_octet(p, sources[i]);
    }

    DEVICE void multiply(warp_sums<BANDS, BLOCKS> &sums)
    {
        if (p.in_channels % 8) {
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

template <template <int, int> class Tile, int BANDS, int BLOCKS, int AHEAD>
DEVICE void convolve(const fv_conv_params &p)
{
    DYNAMIC_SHARED(memory);
    release_dependents();
    const int shift = Tile<BANDS, BLOCKS>::IS_SPLIT ? p.parts_shift : 0, parts = 1 << shift;
    const int warp = threadIdx.x / WARP, part = warp & (parts - 1), group = blockIdx.z;
    const int first_pixel = ((int)(blockIdx.x * (blockDim.x / WARP) + warp) >> shift) * BANDS * 16;
    const int first_channel = blockIdx.y * BLOCKS * 32;

    operands<BANDS, BLOCKS, AHEAD> in = {p, first_channel, group, parts};
    in.load_weights(part);
    if (blockIdx.x == 0)
        in.prefetch_weights(part + AHEAD * parts);
    in.locate(first_pixel);
    in.aim();
    warp_sums<BANDS, BLOCKS> sums;
    Tile<BANDS, BLOCKS> tile = {p, group, first_pixel, p.pixels, first_channel, part, parts};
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
    tile.store(sums, (float4 *)memory);
}

} // namespace

#define DIRECT_KERNEL(depth, bm, bn, ahead, most_warps, blocks)                               \
    KERNEL(direct_##depth##_##bm##x##bn##x##ahead, fv_conv_params, (most_warps)*WARP, blocks) \
    {                                                                                         \
        convolve<depth##_tile, (bm) / 16, (bn) / 32, ahead>(p);                               \
    }

FV_DIRECT_TILES(DIRECT_KERNEL)
