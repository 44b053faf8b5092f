/* Depthwise convolution. A thread makes an octet for a run of adjacent pixels. */
#include "cuda/kernels/conv_levels.cuh"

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

/* The two kinds of input. Either way the sums are floats, which are exact for levels. */
struct of_reals {
    using bits = packed<8>;

    static DEVICE octet start(const fv_conv_params &p, spot, int channel)
    {
        return bias_of(p, 0, channel);
    }

    static DEVICE bits read(const fv_conv_params &p, int source)
    {
        bits loaded;
        load_or_zero((const half *)p.in.data, source, loaded.pairs);
        return loaded;
    }

    static DEVICE octet unpack(const bits &loaded)
    {
        return loaded.unpack();
    }

    template <int N>
    static DEVICE void gather(const fv_conv_params &p, int offset, int live, float (&v)[N])
    {
        load_channels(p.in, offset, live, v);
    }

    template <int COUNT, typename Get> static DEVICE void finish(const fv_conv_params &p, Get get)
    {
        finish_all<COUNT>(p, 0, [&](int i) { return seeded(p, get(i)); });
    }
};

struct of_levels {
    using bits = packed_levels<8>;

    static DEVICE octet start(const fv_conv_params &p, spot at, int channel)
    {
        const channels<8, int> origins = origins_of(p, at, channel);
        octet sums;
        UNROLL
        for (int i = 0; i < 8; i++)
            sums.v[i] = origins.v[i];
        return sums;
    }

    static DEVICE bits read(const fv_conv_params &p, int source)
    {
        return read_levels<8>(p.in, source);
    }

    static DEVICE octet unpack(const bits &loaded)
    {
        return loaded.less(0);
    }

    template <int N>
    static DEVICE void gather(const fv_conv_params &p, int offset, int live, float (&v)[N])
    {
        const uint8_t *const from = (const uint8_t *)p.in.data + offset;
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = i < live ? from[i * p.in.c] : 0;
    }

    template <int COUNT, typename Get> static DEVICE void finish(const fv_conv_params &p, Get get)
    {
        finish_integers<COUNT>(p, 0, get);
    }
};

/*
 * A square window over octets of float16 or levels. Runs longer than one share their loads, and
 * need the host's word that the stride across is STRIDE and there is no dilation across.
 */
template <typename Input, int SIZE, int RUN, int STRIDE>
DEVICE void convolve_square(const fv_conv_params &p)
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
        sums[i] = Input::start(p, spots[i], t.channel);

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

        typename Input::bits pixels[ROWS * SPAN];
        UNROLL
        for (int i = 0; i < ROWS * SPAN; i++)
            pixels[i] = Input::read(p, sources[i]);
        UNROLL
        for (int i = 0; i < ROWS * SPAN; i++) {
            const octet pixel = Input::unpack(pixels[i]);
            UNROLL
            for (int out = 0; out < RUN; out++)
                if (is_within(i % SPAN - out * STRIDE, SIZE))
                    sums[out].add_products(pixel.v,
                                           weights[i / SPAN * SIZE + i % SPAN - out * STRIDE]);
        }
    }
    Input::template finish<RUN>(p, [&](int i) { return result<>{spots[i], t.channel, sums[i]}; });
}

/* With a multiplier, neighbouring outputs read the same input channel. */
template <typename Input>
DEVICE void load_inputs(const fv_conv_params &p, position at, int channel, float (&v)[8])
{
    if (p.multiplier == 1) {
        Input::gather(p, offset_of(p.in, at, channel), p.out_channels - channel, v);
        return;
    }
    UNROLL
    for (int i = 0; i < 8; i++) {
        float one[1];
        const int source = min(channel + i, p.out_channels - 1) / p.multiplier;
        Input::gather(p, offset_of(p.in, at, source), 1, one);
        v[i] = one[0];
    }
}

template <typename Input> DEVICE void convolve_any(const fv_conv_params &p)
{
    release_dependents();
    const task t = task_of<1>(p);
    const spot to = spot_at(p, t.first, 0, t.first.n < p.batch);
    octet sums = Input::start(p, to, t.channel);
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
            load_inputs<Input>(p, at, t.channel, v);
            load_tap(p, row * p.x.size + column, t.channel, weights);
            sums.add_products(v, weights);
        }
    }
    Input::template finish<1>(p, [&](int) { return result<>{to, t.channel, sums}; });
}

} // namespace

KERNEL(depthwise_any, fv_conv_params, FV_DEPTHWISE_THREADS)
{
    convolve_any<of_reals>(p);
}

KERNEL(int8_depthwise_any, fv_conv_params, FV_DEPTHWISE_THREADS)
{
    convolve_any<of_levels>(p);
}

#define DEPTHWISE_KERNEL(name, input, size, run, stride)                           \
    KERNEL(name##_##size##_##run##_##stride, fv_conv_params, FV_DEPTHWISE_THREADS) \
    {                                                                              \
        convolve_square<input, size, run, stride>(p);                              \
    }
#define HALF_KERNEL(...) DEPTHWISE_KERNEL(depthwise, of_reals, __VA_ARGS__)
#define INTEGER_KERNEL(...) DEPTHWISE_KERNEL(int8_depthwise, of_levels, __VA_ARGS__)

FV_DEPTHWISE_TILES(HALF_KERNEL)
FV_INTEGER_DEPTHWISE_TILES(INTEGER_KERNEL)
