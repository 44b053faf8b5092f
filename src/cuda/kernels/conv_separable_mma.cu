/*
 * A 3x3 depthwise convolution and the 1x1 that follows it, in one launch. Threads first filter a
 * few pixels in all their channels into shared memory; warps then mix the channels. Both sets of
 * weights load before the previous kernel ends.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

constexpr int THREADS = FV_SEPARABLE_THREADS, WARPS = THREADS / WARP;

/* Shared memory, in octets. */
struct workspace {
    uint4 *weights, *filtered;
    char *parcels;
};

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

/* A thread keeps to one octet of channels, whose weights stay in its registers. */
DEVICE void filter(const fv_conv_params &p, uint4 *filtered)
{
    const fv_separable_setup &s = p.separable;
    int row = threadIdx.x;
    const int column = peel(row, s.octets), channel = column * 8;
    if (row >= s.rows_apart)
        row = s.pixels;
    float weights[9][8];
    UNROLL
    for (int tap = 0; tap < 9; tap++)
        load(s.weights + tap * s.octets.value * 8 + channel, weights[tap]);
    prefetch_line(s.bias + channel);
    window w = window_of(p, blockIdx.x * s.pixels + row, 0);
    await_inputs();

    ROLLED
    while (row < s.pixels) {
        uint4 pixels[9];
        UNROLL
        for (int tap = 0; tap < 9; tap++) {
            const int y = tap / 3 * p.y.dilation, x = tap % 3 * p.x.dilation;
            pixels[tap] = read_octet(p, w, {y * p.in.y + x * p.in.x + channel, y, x, 8});
        }
        octet sums;
        load(s.bias + channel, sums.v);
        UNROLL
        for (int tap = 0; tap < 9; tap++) {
            float v[8];
            unpack_halves(pixels[tap], v);
            multiply_add(sums, v, weights[tap]);
        }
        activate(s.activation, sums.v);
        filtered[row * s.pitch + column] =
            keep_halves(pack_halves(sums.v), p.in_channels - channel);
        row += s.rows_apart;
        w = window_of(p, blockIdx.x * s.pixels + row, 0);
    }
}

/* A warp's job is 16 pixels by 32 channels, over every `parts`th slice. */
DEVICE void mix(const fv_conv_params &p, const workspace &shared, int job)
{
    const fv_separable_setup &s = p.separable;
    const int parts = 1 << s.parts_shift, part = job & (parts - 1), lane = threadIdx.x % WARP;
    int band = job >> s.parts_shift;
    const int block = peel(band, s.blocks), row = band * 16 + lane_pixel();
    const int first_channel = (blockIdx.y * s.blocks.value + block) * 32;
    const bool has_work = band * 16 < s.pixels;

    spot spots[2];
    UNROLL
    for (int i = 0; i < 2; i++)
        spots[i] =
            spot_of(p, row + 8 * i < s.pixels ? blockIdx.x * s.pixels + row + 8 * i : p.pixels, 0);
    warp_sums<1, 1> sums;
    sums.begin(p, spots, 0, first_channel, part == 0);
    if (job < WARPS) {
        await_copies<0>();
        __syncthreads();
    }

    const uint4 *lower = shared.filtered + row * s.pitch + lane % 4, *upper = lower + 8 * s.pitch;
    const uint4 *weights = shared.weights + block * 4 * WARP + lane;
#pragma unroll 2
    for (int slice = part; has_work && slice < p.slices; slice += parts) {
        /* Octets past the last were never written. */
        const bool exists = slice * 4 + lane % 4 < s.octets.value;
        const uint4 none = make_uint4(0, 0, 0, 0);
        const uint4 pixels[] = {exists ? lower[slice * 4] : none, exists ? upper[slice * 4] : none};
        UNROLL
        for (int column = 0; column < 4; column++)
            sums.multiply(column, pixels, weights[slice * s.slice_octets.value + column * WARP]);
    }

    if (parts == 1) {
        sums.store(p, spots, 0, first_channel);
        return;
    }
    char *parcels = shared.parcels + (job - part) * sums.OCTETS * PARCEL_BYTES;
    sums.share(parcels, part, parts);
    if (part < 2) {
        const octet total = sum_parcels(parcels + part * parts * PARCEL_BYTES, parts);
        const spot at = {part ? spots[1].out : spots[0].out,
                         part ? spots[1].residual : spots[0].residual};
        finish(p, 0, {at, first_channel + lane_channel(), total});
    }
}

} // namespace

KERNEL(separable, fv_conv_params, THREADS, 2)
{
    const fv_separable_setup &s = p.separable;
    DYNAMIC_SHARED(memory);
    release_dependents();
    workspace shared = {(uint4 *)memory};
    shared.filtered = shared.weights + p.slices * s.slice_octets.value;
    shared.parcels = (char *)(shared.filtered + (s.pixels + 15) / 16 * 16 * s.pitch);

    copy_weights(p, shared.weights);
    prefetch_bias(p, 0, blockIdx.y * s.blocks.value * 32, s.blocks.value);
    filter(p, shared.filtered);
    ROLLED
    for (int job = threadIdx.x / WARP; job < s.jobs; job += WARPS)
        mix(p, shared, job);
}
