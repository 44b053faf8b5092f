/*
 * A 3x3 depthwise convolution and the 1x1 that follows it, in one launch. Threads first filter a
 * few pixels in all their channels into shared memory; warps then mix the channels. Both sets of
 * weights load before the previous kernel ends.
 */
#include "cuda/kernels/conv_tiles.cuh"

namespace
{

constexpr int THREADS = FV_SEPARABLE_THREADS, WARPS = THREADS / WARP;

DEVICE void copy_weights(const fv_conv_params &p, uint4 *to)
{
    const fv_divisor &slice_octets = p.separable.slice_octets;
    const uint4 *from = (const uint4 *)p.weights + blockIdx.y * slice_octets.value;
    ROLLED
    for (int i = threadIdx.x; i < p.slices * slice_octets.value; i += THREADS) {
        int slice = i;
        const int within = peel(slice, slice_octets);
        copy_async(shared_address(to + i), from + slice * p.rows * 4 + within, 16);
    }
    commit_copies();
}

/* A thread keeps to four channels, whose weights stay in its registers, and RUN pixels at a time.
 */
template <int RUN> struct filter {
    const fv_conv_params &p;
    int row, channel;
    float weights[9][4];
    quad bias;
    int sources[RUN][9];

    DEVICE void prepare()
    {
        const fv_separable_setup &s = p.separable;
        row = threadIdx.x;
        channel = peel(row, s.quads) * 4;
        row = row < s.rows_apart ? row : s.pixels;
        UNROLL
        for (int tap = 0; tap < 9; tap++)
            load(s.weights + (tap * s.rows + channel), weights[tap]);
        load(s.bias + channel, bias.v);
        aim();
    }

    DEVICE void aim()
    {
        const fv_separable_setup &s = p.separable;
        UNROLL
        for (int i = 0; i < RUN; i++) {
            const window w = window_of(p, blockIdx.x * s.pixels + row + i * s.rows_apart, 0);
            UNROLL
            for (int tap = 0; tap < 9; tap++) {
                const int y = tap / 3 * p.y.dilation, x = tap % 3 * p.x.dilation;
                pin(sources[i][tap] =
                        source_of(p, w, {y * p.in.y + x * p.in.x + channel, y, x, 4}));
            }
        }
    }

    DEVICE packed<4> activated(quad sums) const
    {
        const fv_unary &f = p.separable.activation;
        if (LIKELY(f.kind == FV_CLIP && p.in_channels % 4 == 0))
            return pack_clipped(sums, f.alpha, f.beta);
        if (f.kind == FV_SILU) {
            EACH_OF(sums.v, x *= sigmoid(x))
        } else {
            activate(f, sums.v);
        }
        UNROLL
        for (int i = 0; i < 4; i++)
            sums.v[i] = channel + i < p.in_channels ? sums.v[i] : 0;
        return pack_clipped(sums, -INFINITY, INFINITY);
    }

    DEVICE void run(packed<4> *filtered)
    {
        const fv_separable_setup &s = p.separable;
        ROLLED
        while (row < s.pixels) {
            packed<4> pixels[RUN][9];
            UNROLL
            for (int i = 0; i < RUN * 9; i++)
                load_or_zero((const half *)p.in.data, sources[i / 9][i % 9],
                             pixels[i / 9][i % 9].pairs);
            packed<4> *to = filtered + row * s.pitch * 2 + channel / 4;
            if ((row += RUN * s.rows_apart) < s.pixels)
                aim();
            UNROLL
            for (int i = 0; i < RUN; i++) {
                quad sums = bias;
                UNROLL
                for (int tap = 0; tap < 9; tap++)
                    sums.add_products(pixels[i][tap].unpack().v, weights[tap]);
                to[i * s.rows_apart * s.pitch * 2] = activated(sums);
            }
        }
    }
};

/* The end of each row, up to a whole slice, which filtering leaves unwritten. */
DEVICE void clear_tails(const fv_conv_params &p, packed<4> *filtered)
{
    const fv_separable_setup &s = p.separable;
    const int column = s.quads.value + threadIdx.x % 8;
    ROLLED
    for (int row = threadIdx.x / 8; row < s.pixels && column < p.slices * 8; row += THREADS / 8)
        filtered[row * s.pitch * 2 + column] = {};
}

/* A warp's job is 16 pixels by 32 channels, over every `parts`th slice. */
template <template <typename> class Tile> struct job {
    Tile<warp_sums<1, 1>> tile;
    int pixels_at, weights_at; /* this lane's first octets, from the start of shared memory */
    warp_sums<1, 1> sums;

    DEVICE void prepare(const fv_conv_params &p, int number)
    {
        const fv_separable_setup &s = p.separable;
        const int shift = tile.IS_SPLIT ? s.parts_shift : 0, lane = threadIdx.x % WARP;
        int band = number >> shift;
        const int block = peel(band, s.blocks);
        tile.parts = 1 << shift;
        tile.part = number & (tile.parts - 1);
        tile.first_pixel = blockIdx.x * s.pixels + band * 16;
        tile.end_pixel = (blockIdx.x + 1) * s.pixels;
        tile.first_channel = (blockIdx.y * s.blocks.value + block) * 32;
        tile.prepare(sums);

        const int row = min(band * 16 + lane_pixel(), s.pixels - 1);
        pixels_at = p.slices * s.slice_octets.value + row * s.pitch + tile.part * 4 + lane % 4;
        weights_at = tile.part * s.slice_octets.value + block * 4 * WARP + lane;
        pin(pixels_at), pin(weights_at);
    }

    DEVICE void mix(const fv_conv_params &p, const uint4 *memory)
    {
        const fv_separable_setup &s = p.separable;
        const uint4 *pixels = memory + pixels_at, *weights = memory + weights_at;
        ROLLED
        for (int slice = tile.part; slice < p.slices; slice += tile.parts) {
            const uint4 pair[] = {pixels[0], pixels[8 * s.pitch]};
            UNROLL
            for (int column = 0; column < 4; column++)
                sums.multiply(column, pair, weights[column * WARP]);
            pixels += tile.parts * 4;
            weights += tile.parts * s.slice_octets.value;
        }
    }
};

template <template <typename> class Tile, int RUN> DEVICE void convolve(const fv_conv_params &p)
{
    const fv_separable_setup &s = p.separable;
    DYNAMIC_SHARED(memory);
    release_dependents();
    uint4 *const weights = (uint4 *)memory, *const filtered =
                                                weights + p.slices * s.slice_octets.value;
    void *const parcels = filtered + (s.pixels + 8) * s.pitch;

    copy_weights(p, weights);
    clear_tails(p, (packed<4> *)filtered);
    filter<RUN> depthwise = {p};
    depthwise.prepare();
    job<Tile> mine = {{p}};
    int number = threadIdx.x / WARP;
    mine.prepare(p, number);

    await_inputs();
    mine.tile.load_seeds();
    depthwise.run((packed<4> *)filtered);
    await_copies<0>();
    __syncthreads();
    ROLLED
    while (true) {
        mine.mix(p, weights);
        mine.tile.store(mine.sums, parcels);
        if (mine.tile.IS_SPLIT || (number += WARPS) >= s.jobs)
            break;
        mine.prepare(p, number);
        mine.tile.load_seeds();
    }
}

} // namespace

#define SEPARABLE_KERNEL(depth, run)                              \
    KERNEL(separable_##depth##_##run, fv_conv_params, THREADS, 2) \
    {                                                             \
        convolve<depth##_tile, run>(p);                           \
    }

FV_SEPARABLE_TILES(SEPARABLE_KERNEL)
