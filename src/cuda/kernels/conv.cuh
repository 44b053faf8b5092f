/*
 * Both ends of every convolution kernel: finding pixels, and the epilogue. The unit of work is
 * an octet, eight adjacent channels of one pixel, which is one 16-byte access in float16.
 */
#ifndef FV_CUDA_KERNELS_CONV_CUH
#define FV_CUDA_KERNELS_CONV_CUH

#include "cuda/kernels/common.cuh"
#include "cuda/kernels/conv.h"

#define ROLLED _Pragma("unroll 1")

struct position {
    int n, y, x;
};

DEVICE position position_of(const fv_conv_params &p, int pixel)
{
    const int x = peel(pixel, p.x.out), y = peel(pixel, p.y.out);
    return {pixel, y, x};
}

DEVICE int offset_of(const fv_conv_operand &image, position at, int channel)
{
    return at.n * image.n + at.y * image.y + at.x * image.x + channel * image.c;
}

/* The first tap of an output pixel's window. A pixel past the end lies outside the image. */
struct window {
    int offset, y, x;
};

DEVICE window window_of(const fv_conv_params &p, int pixel, int group)
{
    if (pixel >= p.pixels)
        return {0, p.y.in, 0};
    const position out = position_of(p, pixel);
    const position in = {out.n, out.y * p.y.stride - p.y.pad, out.x * p.x.stride - p.x.pad};
    return {offset_of(p.in, in, group * p.in_channels), in.y, in.x};
}

/* One chunk of the depth: WIDTH channels of one tap, of which `live` exist. */
struct chunk {
    int offset, y, x, live;
};

template <int WIDTH> DEVICE chunk chunk_of(const fv_conv_params &p, int index)
{
    const int channel = peel(index, p.chunks) * WIDTH;
    const int live = index < p.taps ? min(p.in_channels - channel, WIDTH) : 0;
    const int x = peel(index, p.taps_across) * p.x.dilation, y = index * p.y.dilation;
    return {offset_of(p.in, {0, y, x}, channel), y, x, live};
}

DEVICE bool is_within(int at, int size)
{
    return (unsigned)at < (unsigned)size;
}

DEVICE bool is_readable(const fv_conv_params &p, const window &w, const chunk &c)
{
    return c.live > 0 && is_within(w.y + c.y, p.y.in) && is_within(w.x + c.x, p.x.in);
}

/* For a float16 input in octets. Padding reads as zero, but channels past `live` as garbage. */
DEVICE uint4 read_octet(const fv_conv_params &p, const window &w, const chunk &c)
{
    const half *from = (const half *)p.in.data + (w.offset + c.offset);
    return is_readable(p, w, c) ? *reinterpret_cast<const uint4 *>(from) : make_uint4(0, 0, 0, 0);
}

/* Zeroes all but the first `count` halves. */
DEVICE uint4 keep_halves(uint4 bits, int count)
{
    const auto mask = [count](int at) { return count > at + 1 ? ~0u : count > at ? 0xffffu : 0; };
    return make_uint4(bits.x & mask(0), bits.y & mask(2), bits.z & mask(4), bits.w & mask(6));
}

/* The first `live` of N channels from `offset`, and zeros for the rest. */
template <int N>
DEVICE void load_channels(const fv_conv_operand &image, int offset, int live, float (&v)[N])
{
    if (image.has_octets && live >= N) {
        load(image.data, image.is_half, offset, v);
        return;
    }
    UNROLL
    for (int i = 0; i < N; i++) {
        float one[] = {0};
        if (i < live)
            load(image.data, image.is_half, offset + i * image.c, one);
        v[i] = one[0];
    }
}

/* Where an output pixel's group starts in the output and the residual; `out` < 0 for none. */
struct spot {
    int out, residual;
};

DEVICE spot spot_at(const fv_conv_params &p, position at, int group, bool exists)
{
    if (!exists)
        return {-1, 0};
    const int channel = group * p.out_channels;
    return {offset_of(p.out, at, channel), offset_of(p.residual, at, channel)};
}

DEVICE spot spot_of(const fv_conv_params &p, int pixel, int group)
{
    return spot_at(p, position_of(p, pixel), group, pixel < p.pixels);
}

struct octet {
    float v[8];
};

DEVICE void multiply_add(octet &sums, const float (&a)[8], const float (&b)[8])
{
    UNROLL
    for (int i = 0; i < 8; i++)
        sums.v[i] += a[i] * b[i];
}

DEVICE octet bias_of(const fv_conv_params &p, int group, int channel)
{
    octet bias;
    load(p.bias + group * p.rows + channel, bias.v);
    return bias;
}

/* For FV_RESIDUAL_SEEDS. Past the last channel it holds padding, whose sums are never stored. */
DEVICE uint4 seed_of(const fv_conv_params &p, spot at, int channel)
{
    if (at.out < 0 || channel >= p.out_channels)
        return make_uint4(0, 0, 0, 0);
    return *reinterpret_cast<const uint4 *>((const half *)p.residual.data + at.residual + channel);
}

DEVICE void add_seed(octet &sums, uint4 seed)
{
    float v[8];
    unpack_halves(seed, v);
    UNROLL
    for (int i = 0; i < 8; i++)
        sums.v[i] += v[i];
}

/* An octet's sums, with the bias and any seed in them, and where it goes. */
struct result {
    spot at;
    int channel;
    octet sums;
};

DEVICE void finish_simply(const fv_conv_params &p, result r)
{
    EACH_OF(r.sums.v, x = clip(x, p.low, p.high))
    if (r.at.out >= 0 && r.channel < p.out_channels)
        store((half *)p.out.data + (r.at.out + r.channel), r.sums.v);
}

DEVICE void finish_in_general(const fv_conv_params &p, int group, result r)
{
    float(&v)[8] = r.sums.v;
    const spot at = r.at;
    const int channel = r.channel, live = p.out_channels - channel;
    if (at.out < 0 || live <= 0)
        return;
    float residual[8] = {};
    if (p.residual_use >= FV_RESIDUAL_BEFORE_ACTIVATION)
        load_channels(p.residual, at.residual + channel * p.residual.c, live, residual);
    const bool residual_last = p.residual_use == FV_RESIDUAL_AFTER_ACTIVATION;
    UNROLL
    for (int i = 0; i < 8; i++)
        v[i] += residual_last ? 0 : residual[i];

    if (p.slopes) {
        float slopes[8];
        load(p.slopes + group * p.rows + channel, slopes);
        UNROLL
        for (int i = 0; i < 8; i++)
            v[i] *= v[i] < 0 ? slopes[i] : 1;
    } else {
        activate(p.activation, v);
    }
    UNROLL
    for (int i = 0; i < 8; i++)
        v[i] += residual_last ? residual[i] : 0;

    if (p.out.has_octets && live >= 8) {
        store(p.out.data, p.out.is_half, at.out + channel, v);
        return;
    }
    UNROLL
    for (int i = 0; i < 8; i++) {
        const float one[] = {v[i]};
        if (i < live)
            store(p.out.data, p.out.is_half, at.out + (channel + i) * p.out.c, one);
    }
}

DEVICE void finish(const fv_conv_params &p, int group, const result &r)
{
    if (p.is_simple)
        finish_simply(p, r);
    else
        finish_in_general(p, group, r);
}

/* get(u) for a u that is known only at run time. Registers cannot be indexed, so this jumps. */
template <int COUNT, typename Get> DEVICE result pick(int u, Get get)
{
    static_assert(COUNT <= 16, "add cases");
#define PICK(k)                    \
    case k:                        \
        if (k < COUNT)             \
            return get(k % COUNT); \
        break;
    switch (u) {
        /* clang-format off */
        PICK(1) PICK(2) PICK(3) PICK(4) PICK(5) PICK(6) PICK(7) PICK(8)
        PICK(9) PICK(10) PICK(11) PICK(12) PICK(13) PICK(14) PICK(15)
        /* clang-format on */
    }
    return get(0);
}

/* Finishes get(0) to get(COUNT - 1). The general epilogue is too long to unroll. */
template <int COUNT, typename Get>
DEVICE void finish_all(const fv_conv_params &p, int group, Get get)
{
    if (p.is_simple) {
        UNROLL
        for (int u = 0; u < COUNT; u++)
            finish_simply(p, get(u));
    } else {
        ROLLED
        for (int u = 0; u < COUNT; u++)
            finish_in_general(p, group, pick<COUNT>(u, get));
    }
}

/* For kernels whose sums hold only the bias so far. */
DEVICE result seeded(const fv_conv_params &p, result r)
{
    if (p.residual_use == FV_RESIDUAL_SEEDS)
        add_seed(r.sums, seed_of(p, r.at, r.channel));
    return r;
}

/* The first output of a tile. */
DEVICE position corner_of(const fv_conv_tiles &tiles, int tile)
{
    const int x = peel(tile, tiles.across), y = peel(tile, tiles.down);
    return {tile * tiles.images, y * tiles.height, x * tiles.width};
}

#endif
