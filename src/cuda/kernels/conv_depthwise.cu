/* Depthwise convolution. A thread makes an octet for a run of adjacent pixels. */
#include "cuda/kernels/conv.cuh"

namespace
{

struct task {
    position first;
    int channel;
};

template <int RUN> DEVICE task task_of(const fv_conv_params &p)
{
    int rest = blockIdx.x * blockDim.x + threadIdx.x;
    const int channel = peel(rest, p.depthwise.octets) * 8;
    const int x = peel(rest, p.depthwise.runs) * RUN, y = peel(rest, p.y.out);
    return {{rest, y, x}, channel};
}

DEVICE void load_tap(const fv_conv_params &p, int tap, int channel, float (&weights)[8])
{
    load((const float *)p.weights + tap * p.rows + channel, weights);
}

/*
 * A square window over float16 octets. Runs longer than one share their loads, and need the
 * host's word that the stride across is STRIDE and there is no dilation across.
 */
template <int SIZE, int RUN, int STRIDE> DEVICE void convolve_square(const fv_conv_params &p)
{
    constexpr int SPAN = (RUN - 1) * STRIDE + SIZE;
    /* A 3x3 window fits the registers whole: its weights load early, and its rows all at once. */
    constexpr int ROWS = SIZE == 3 ? 3 : 1;
    release_dependents();
    const task t = task_of<RUN>(p);
    const position in = {t.first.n, t.first.y * p.y.stride - p.y.pad,
                         t.first.x * p.x.stride - p.x.pad};
    const window w = {offset_of(p.in, in, 0) + t.channel, in.n < p.batch ? in.y : p.y.in, in.x};
    spot spots[RUN];
    UNROLL
    for (int i = 0; i < RUN; i++) {
        const position at = {t.first.n, t.first.y, t.first.x + i};
        spots[i] = spot_at(p, at, 0, at.n < p.batch && at.x < p.x.out.value);
        pin(spots[i].out);
    }
    octet sums[RUN];
    UNROLL
    for (int i = 0; i < RUN; i++)
        sums[i] = bias_of(p, 0, t.channel);

    ROLLED
    for (int first_row = 0; first_row < SIZE; first_row += ROWS) {
        float weights[ROWS * SIZE][8];
        UNROLL
        for (int tap = 0; tap < ROWS * SIZE; tap++)
            load_tap(p, first_row * SIZE + tap, t.channel, weights[tap]);
        int sources[ROWS * SPAN];
        UNROLL
        for (int i = 0; i < ROWS * SPAN; i++) {
            const int y = (first_row + i / SPAN) * p.y.dilation, x = i % SPAN * p.x.dilation;
            pin(sources[i] = source_of(p, w, {y * p.in.y + x * p.in.x, y, x, 8}));
        }
        if (first_row == 0)
            await_inputs();

        uint4 pixels[ROWS * SPAN];
        UNROLL
        for (int i = 0; i < ROWS * SPAN; i++)
            pixels[i] = read_octet(p, sources[i]);
        UNROLL
        for (int i = 0; i < ROWS * SPAN; i++) {
            float v[8];
            unpack_halves(pixels[i], v);
            UNROLL
            for (int out = 0; out < RUN; out++)
                if (is_within(i % SPAN - out * STRIDE, SIZE))
                    sums[out].add_products(v, weights[i / SPAN * SIZE + i % SPAN - out * STRIDE]);
        }
    }
    finish_all<RUN>(p, 0, [&](int i) { return seeded(p, {spots[i], t.channel, sums[i]}); });
}

/* With a multiplier, neighbouring outputs read the same input channel. */
DEVICE void load_inputs(const fv_conv_params &p, position at, int channel, float (&v)[8])
{
    if (p.multiplier == 1) {
        load_channels(p.in, offset_of(p.in, at, channel), p.out_channels - channel, v);
        return;
    }
    UNROLL
    for (int i = 0; i < 8; i++) {
        float one[1];
        const int source = min(channel + i, p.out_channels - 1) / p.multiplier;
        load(p.in.data, p.in.is_half, offset_of(p.in, at, source), one);
        v[i] = one[0];
    }
}

} // namespace

KERNEL(depthwise_any, fv_conv_params, FV_DEPTHWISE_THREADS)
{
    release_dependents();
    const task t = task_of<1>(p);
    octet sums = bias_of(p, 0, t.channel);
    await_inputs();
    if (t.first.n >= p.batch)
        return;
    ROLLED
    for (int row = 0; row < p.y.size; row++) {
        ROLLED
        for (int column = 0; column < p.x.size; column++) {
            const position at = {t.first.n, t.first.y * p.y.stride - p.y.pad + row * p.y.dilation,
                                 t.first.x * p.x.stride - p.x.pad + column * p.x.dilation};
            if (!is_within(at.y, p.y.in) || !is_within(at.x, p.x.in))
                continue;
            float v[8], weights[8];
            load_inputs(p, at, t.channel, v);
            load_tap(p, row * p.x.size + column, t.channel, weights);
            sums.add_products(v, weights);
        }
    }
    finish(p, 0, seeded(p, {spot_at(p, t.first, 0, true), t.channel, sums}));
}

#define DEPTHWISE_KERNEL(size, run, stride)                                           \
    KERNEL(depthwise_##size##_##run##_##stride, fv_conv_params, FV_DEPTHWISE_THREADS) \
    {                                                                                 \
        convolve_square<size, run, stride>(p);                                        \
    }

FV_DEPTHWISE_TILES(DEPTHWISE_KERNEL)
