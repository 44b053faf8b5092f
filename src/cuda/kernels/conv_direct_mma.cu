/*
 * Convolution for layers that are bound by latency, or too narrow to share much between warps.
 * Fragments come straight from global memory, so a layer is one round trip and no pipeline has
 * to fill. Warps split the depth, and the first weights load before the previous kernel ends.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

/* A warp has BANDS of 16 pixels by BLOCKS of 32 channels, and AHEAD slices in flight. */
template <int BANDS, int BLOCKS, int AHEAD> struct warp_tile {
    static constexpr int PIXELS = 2 * BANDS, OCTETS = PIXELS * BLOCKS;

    const fv_conv_params &p;
    int first_pixel, first_channel, group, parts;
    warp_sums<BANDS, BLOCKS> sums;
    window windows[PIXELS];
    spot spots[PIXELS];
    uint4 weights[AHEAD][4 * BLOCKS], pixels[AHEAD][PIXELS];
    chunk chunks[AHEAD];

    DEVICE void locate()
    {
        UNROLL
        for (int i = 0; i < PIXELS; i++) {
            windows[i] = window_of(p, first_pixel + 8 * i + lane_pixel(), group);
            spots[i] = spot_of(p, first_pixel + 8 * i + lane_pixel(), group);
        }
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
            UNROLL
            for (int column = 0; column < 4 * BLOCKS; column++)
                if (slice < p.slices)
                    weights[a][column] = weights_of(slice)[column * WARP + threadIdx.x % WARP];
        }
    }

    DEVICE void load_pixels()
    {
        UNROLL
        for (int i = 0; i < AHEAD * PIXELS; i++)
            pixels[i / PIXELS][i % PIXELS] = read_octet(p, windows[i % PIXELS], chunks[i / PIXELS]);
    }

    DEVICE void multiply(int first)
    {
        UNROLL
        for (int a = 0; a < AHEAD; a++) {
            if (a > 0 && first + a * parts >= p.slices)
                break;
            if (p.in_channels % 8) {
                UNROLL
                for (int i = 0; i < PIXELS; i++)
                    pixels[a][i] = keep_halves(pixels[a][i], chunks[a].live);
            }
            UNROLL
            for (int column = 0; column < 4 * BLOCKS; column++)
                sums.multiply(column, pixels[a], weights[a][column]);
        }
    }

    DEVICE void accumulate(int part)
    {
        load_weights(part);
        if (blockIdx.x == 0 && threadIdx.x % WARP < 16 * BLOCKS) {
            ROLLED
            for (int slice = part + AHEAD * parts; slice < p.slices; slice += parts)
                prefetch_line(weights_of(slice) + threadIdx.x % WARP * 8);
        }
        sums.start(p, group, first_channel, part == 0);
        await_inputs();
        load_pixels();
        if (part == 0 && p.residual_use == FV_RESIDUAL_SEEDS)
            sums.start_seeded(p, spots, group, first_channel);
        ROLLED
        for (int first = part;;) {
            multiply(first);
            if ((first += AHEAD * parts) >= p.slices)
                break;
            load_weights(first);
            load_pixels();
        }
    }

    /* `parcels` has room for all the octets of the warps that share this tile. */
    DEVICE void reduce_and_store(int part, char *parcels)
    {
        sums.share(parcels, part, parts);
        ROLLED
        for (int u = part; u < OCTETS; u += parts) {
            const spot at = spot_of(p, first_pixel + u % PIXELS * 8 + lane_pixel(), group);
            finish(p, group,
                   {at, sums.channel_of(u, first_channel),
                    sum_parcels(parcels + u * parts * PARCEL_BYTES, parts)});
        }
    }
};

template <int BANDS, int BLOCKS, int AHEAD> DEVICE void convolve(const fv_conv_params &p)
{
    DYNAMIC_SHARED(memory);
    release_dependents();
    const int warp = threadIdx.x / WARP, parts = 1 << p.parts_shift, part = warp & (parts - 1);
    const int tile = (int)(blockIdx.x * (blockDim.x / WARP) + warp) >> p.parts_shift;

    warp_tile<BANDS, BLOCKS, AHEAD> work = {p, tile * BANDS * 16, (int)blockIdx.y * BLOCKS * 32,
                                            (int)blockIdx.z, parts};
    work.locate();
    work.accumulate(part);
    if (parts == 1)
        work.sums.store(p, work.spots, work.group, work.first_channel);
    else
        work.reduce_and_store(part, memory + (warp - part) * work.OCTETS * PARCEL_BYTES);
}

} // namespace

#define DIRECT_KERNEL(bm, bn, ahead, most_warps)                            \
    KERNEL(direct_##bm##x##bn##x##ahead, fv_conv_params, (most_warps)*WARP) \
    {                                                                       \
        convolve<(bm) / 16, (bn) / 32, ahead>(p);                           \
    }

FV_DIRECT_TILES(DIRECT_KERNEL)
