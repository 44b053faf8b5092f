/*
 * IntegerConv without tensor cores, over any layout. A thread sums an octet for a run of pixels,
 * four products an instruction, and leaves the sharing of operands to the L1 cache.
 */
#include "cuda/kernels/conv_levels.cuh"

namespace
{

constexpr int DEPTH = FV_DOT_DEPTH;

template <int RUN> DEVICE void convolve(const fv_conv_params &p)
{
    release_dependents();
    const int group = blockIdx.z, channel = blockIdx.y * 8;
    /* Neighbouring threads take neighbouring pixels, and all read the same weights. */
    const int first_pixel = blockIdx.x * FV_DOT_THREADS * RUN + threadIdx.x;
    window windows[RUN];
    result<8, int> results[RUN];
    UNROLL
    for (int i = 0; i < RUN; i++) {
        windows[i] = window_of(p, first_pixel + i * FV_DOT_THREADS, group);
        const spot at = spot_of(p, first_pixel + i * FV_DOT_THREADS, group);
        results[i] = {at, channel, origins_of(p, at, channel)};
    }
    await_inputs();

    ROLLED
    for (int slice = 0; slice < p.slices; slice++) {
        const chunk c = chunk_of<DEPTH>(p, slice);
        packed_levels<DEPTH> pixels[RUN];
        UNROLL
        for (int i = 0; i < RUN; i++)
            pixels[i] = gather_levels<DEPTH>(p.in, windows[i].offset + c.offset,
                                             is_readable(p, windows[i], c) ? c.live : 0);
        const auto *weights = (const packed_levels<DEPTH> *)p.weights +
                              ((group * p.slices + slice) * p.rows + channel);
        UNROLL
        for (int out = 0; out < 8; out++) {
            const packed_levels<DEPTH> row = weights[out];
            UNROLL
            for (int i = 0; i < RUN * DEPTH / 4; i++) {
                int &sum = results[i % RUN].sums.v[out];
                sum = add_byte_products(pixels[i % RUN].quads[i / RUN], row.quads[i / RUN], sum);
            }
        }
    }
    finish_integers<RUN>(p, group, [&](int i) { return results[i]; });
}

} // namespace

#define DOT_KERNEL(run)                                    \
    KERNEL(int8_dot_##run, fv_conv_params, FV_DOT_THREADS) \
    {                                                      \
        convolve<run>(p);                                  \
    }

FV_DOT_TILES(DOT_KERNEL)
