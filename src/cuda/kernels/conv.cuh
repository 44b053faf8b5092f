/*
 * Both ends of every convolution kernel: finding pixels, and the epilogue. The unit of work is
 * an octet, eight adjacent channels of one pixel, which is one 16-byte access in float16.
 */
#ifndef FV_CUDA_KERNELS_CONV_CUH
#define FV_CUDA_KERNELS_CONV_CUH

#include "cuda/kernels/common.cuh"
#include "cuda/kernels/conv.h"

#define ROLLED _Pragma("unroll 1")
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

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
    if (p.in.pitch)
        return {pixel * p.in.pitch + group * p.in_channels * p.in.c, 0, 0};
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
    return (c.live > 0) & is_within(w.y + c.y, p.y.in) & is_within(w.x + c.x, p.x.in);
}

/* A chunk's offset in the input, or -1 where it reads as zero. */
DEVICE int source_of(const fv_conv_params &p, const window &w, const chunk &c)
{
    return is_readable(p, w, c) ? w.offset + c.offset : -1;
}

/* Sixteen bytes of an input of T that has octets. Channels past the last read as garbage. */
template <typename T> DEVICE uint4 read_chunk(const fv_conv_params &p, int source)
{
    uint32_t v[4];
    load_or_zero((const T *)p.in.data, source, v);
    return make_uint4(v[0], v[1], v[2], v[3]);
}

/* Zeroes all but the first `count` halves. */
DEVICE uint4 keep_halves(uint4 bits, int count)
{
    const auto mask = [count](int at) { return count > at + 1 ? ~0u : count > at ? 0xffffu : 0; };
    return make_uint4(bits.x & mask(0), bits.y & mask(2), bits.z & mask(4), bits.w & mask(6));
}

template <typename T, int N> DEVICE void gather(const T *from, int stride, int live, float (&v)[N])
{
    UNROLL
    for (int i = 0; i < N; i++) {
        float one[] = {0};
        if (i < live)
            load(from + i * stride, one);
        v[i] = one[0];
    }
}

template <typename T, int N> DEVICE void scatter(T *to, int stride, int live, const float (&v)[N])
{
    UNROLL
    for (int i = 0; i < N; i++) {
        const float one[] = {v[i]};
        if (i < live)
            store(to + i * stride, one);
    }
}

/* The first `live` of N channels from `offset`, and zeros for the rest. */
template <int N>
DEVICE void load_channels(const fv_conv_operand &image, int offset, int live, float (&v)[N])
{
    if (image.has_octets && live >= N)
        load(image.data, image.is_half, offset, v);
    else if (image.is_half)
        gather((const half *)image.data + offset, image.c, live, v);
    else
        gather((const float *)image.data + offset, image.c, live, v);
}

/* Where an output pixel's group starts in the output, the residual and an IntegerConv's origins. */
struct spot {
    int out; /* negative for none */
    int residual, origin;
};

DEVICE int origin_along(const fv_conv_border &border, int at)
{
    return min(at, max(at - border.alike, border.leading)) * border.step;
}

DEVICE spot spot_at(const fv_conv_params &p, position at, int group, bool exists)
{
    if (!exists)
        return {-1, 0, 0};
    const int channel = group * p.out_channels;
    return {offset_of(p.out, at, channel), offset_of(p.residual, at, channel),
            origin_along(p.integer.y, at.y) + origin_along(p.integer.x, at.x) + group * p.rows};
}

DEVICE spot spot_of(const fv_conv_params &p, int pixel, int group)
{
    if (!p.out.pitch)
        return spot_at(p, position_of(p, pixel), group, pixel < p.pixels);
    const int channel = group * p.out_channels;
    return {pixel < p.pixels ? pixel * p.out.pitch + channel * p.out.c : -1,
            pixel * p.residual.pitch + channel * p.residual.c, group * p.rows};
}

template <int N, typename T = float> struct channels {
    T v[N];

    DEVICE void add(const T (&more)[N])
    {
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] += more[i];
    }

    DEVICE void add_products(const T (&a)[N], const T (&b)[N])
    {
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] += a[i] * b[i];
    }
};

using octet = channels<8>;
using quad = channels<4>;

/* Float16 channels as they were loaded, so that nothing waits for them until they are needed. */
template <int N> struct alignas(2 * N) packed {
    uint32_t pairs[N / 2];

    DEVICE channels<N> unpack() const
    {
        channels<N> out;
        UNROLL
        for (int i = 0; i < N / 2; i++) {
            const float2 pair = unpack_halves(pairs[i]);
            out.v[2 * i] = pair.x, out.v[2 * i + 1] = pair.y;
        }
        return out;
    }
};

#if __CUDA_ARCH__ >= 800
DEVICE uint32_t clip_halves(uint32_t bits, float low, float high)
{
    const half2 pair = *reinterpret_cast<const half2 *>(&bits);
    const half2 clipped =
        __hmin2_nan(__hmax2_nan(pair, __float2half2_rn(low)), __float2half2_rn(high));
    return *reinterpret_cast<const uint32_t *>(&clipped);
}
#endif

template <int N> DEVICE packed<N> pack_clipped(const channels<N> &sums, float low, float high)
{
    packed<N> out;
    UNROLL
    for (int i = 0; i < N; i += 2) {
#if __CUDA_ARCH__ >= 800
        /* Rounding keeps order, so it may come first, and the clip then takes two at a time. */
        out.pairs[i / 2] = clip_halves(pack_halves(sums.v[i], sums.v[i + 1]), low, high);
#else
        out.pairs[i / 2] = pack_halves(clip(sums.v[i], low, high), clip(sums.v[i + 1], low, high));
#endif
    }
    return out;
}

/* A group's number, and its bias and any scales by channel. A kernel may keep those closer by. */
struct group_data {
    int number;
    const float *bias, *scales;
};

DEVICE group_data data_of(const fv_conv_params &p, int group)
{
    return {group, p.bias + group * p.rows, p.integer.scales + group * p.rows};
}

template <int N = 8> DEVICE channels<N> bias_of(group_data group, int channel)
{
    channels<N> bias;
    load(group.bias + channel, bias.v);
    return bias;
}

template <int N = 8> DEVICE channels<N> bias_of(const fv_conv_params &p, int group, int channel)
{
    channels<N> bias;
    load(p.bias + (group * p.rows + channel), bias.v);
    return bias;
}

/* Where a residual lies, or -1. Past the last channel it holds padding, whose sums are not stored.
 */
DEVICE int residual_source(const fv_conv_params &p, spot at, int channel, bool is_wanted)
{
    return is_wanted & (at.out >= 0) & (channel < p.out_channels) ? at.residual + channel : -1;
}

DEVICE int seed_source(const fv_conv_params &p, spot at, int channel)
{
    return residual_source(p, at, channel, p.residual_use == FV_RESIDUAL_SEEDS);
}

template <int N> DEVICE packed<N> read_seed(const fv_conv_params &p, int source)
{
    packed<N> seed;
    load_or_zero((const half *)p.residual.data, source, seed.pairs);
    return seed;
}

/* Sums with the bias and any seed in them, and where they go. */
template <int N = 8, typename T = float> struct result {
    spot at;
    int channel;
    channels<N, T> sums;
};

template <int N> DEVICE void finish_clipped(const fv_conv_params &p, const result<N> &r)
{
    const packed<N> bits = pack_clipped(r.sums, p.low, p.high);
    if (r.at.out >= 0 && r.channel < p.out_channels)
        *reinterpret_cast<packed<N> *>((half *)p.out.data + (r.at.out + r.channel)) = bits;
}

template <int N> DEVICE void apply_slopes(const fv_conv_params &p, int group, result<N> &r)
{
    float slopes[N];
    load(p.slopes + (group * p.rows + r.channel), slopes);
    UNROLL
    for (int i = 0; i < N; i++)
        r.sums.v[i] *= r.sums.v[i] < 0 ? slopes[i] : 1;
}

template <int N> DEVICE void apply_gate(const fv_conv_params &p, int group, result<N> &r)
{
    if (p.ending == FV_ENDS_IN_SILU) {
        EACH_OF(r.sums.v, x *= sigmoid(x))
    } else if (p.ending == FV_ENDS_IN_GATE) {
        EACH_OF(r.sums.v, x *= fminf(fmaxf(p.gate_scale * x + p.gate_shift, p.low), p.high))
    } else {
        apply_slopes(p, group, r);
    }
}

/* The residual that follows the gate, or zeros. */
template <int N> DEVICE packed<N> read_follower(const fv_conv_params &p, const result<N> &r)
{
    return read_seed<N>(
        p, residual_source(p, r.at, r.channel, p.residual_use == FV_RESIDUAL_FOLLOWS_GATE));
}

template <int N>
DEVICE void finish_gated(const fv_conv_params &p, int group, result<N> r, const packed<N> &follower)
{
    apply_gate(p, group, r);
    if (p.residual_use == FV_RESIDUAL_FOLLOWS_GATE)
        r.sums.add(follower.unpack().v);
    if (r.at.out >= 0 && r.channel < p.out_channels)
        store((half *)p.out.data + (r.at.out + r.channel), r.sums.v);
}

template <int N> DEVICE void apply_activation(const fv_conv_params &p, int group, result<N> &r)
{
    if (p.slopes)
        apply_slopes(p, group, r);
    else
        activate(p.activation, r.sums.v);
}

template <int N> DEVICE void store_channels(const fv_conv_params &p, const result<N> &r, int live)
{
    const int offset = r.at.out + r.channel * p.out.c;
    if (p.out.has_octets && live >= N)
        store(p.out.data, p.out.is_half, offset, r.sums.v);
    else if (p.out.is_half)
        scatter((half *)p.out.data + offset, p.out.c, live, r.sums.v);
    else
        scatter((float *)p.out.data + offset, p.out.c, live, r.sums.v);
}

template <int N> DEVICE void finish_in_general(const fv_conv_params &p, int group, result<N> r)
{
    const int live = p.out_channels - r.channel;
    if (r.at.out < 0 || live <= 0)
        return;
    float residual[N] = {};
    if (p.residual_use >= FV_RESIDUAL_BEFORE_ACTIVATION)
        load_channels(p.residual, r.at.residual + r.channel * p.residual.c, live, residual);
    if (p.residual_use == FV_RESIDUAL_BEFORE_ACTIVATION)
        r.sums.add(residual);
    apply_activation(p, group, r);
    if (p.residual_use == FV_RESIDUAL_AFTER_ACTIVATION)
        r.sums.add(residual);
    store_channels(p, r, live);
}

template <int N> DEVICE void finish(const fv_conv_params &p, int group, const result<N> &r)
{
    if (LIKELY(p.ending == FV_ENDS_IN_CLIP))
        finish_clipped(p, r);
    else if (p.ending != FV_ENDS_IN_GENERAL)
        finish_gated(p, group, r, read_follower(p, r));
    else
        finish_in_general(p, group, r);
}

/* get(u) for a u that is known only at run time. Registers cannot be indexed, so this jumps. */
template <int COUNT, typename Get> DEVICE auto pick(int u, Get get) -> decltype(get(0))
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
    if (LIKELY(p.ending == FV_ENDS_IN_CLIP)) {
        UNROLL
        for (int u = 0; u < COUNT; u++)
            finish_clipped(p, get(u));
    } else if (p.ending != FV_ENDS_IN_GENERAL) {
        /* Loads cannot pass stores, so each is asked for ahead of its turn. */
        constexpr int AHEAD = COUNT < 2 ? COUNT : 2;
        packed<8> followers[COUNT];
        UNROLL
        for (int u = -AHEAD; u < COUNT; u++) {
            if (u + AHEAD < COUNT)
                followers[u + AHEAD] = read_follower(p, get(u + AHEAD));
            if (u >= 0)
                finish_gated(p, group, get(u), followers[u]);
        }
    } else {
        ROLLED
        for (int u = 0; u < COUNT; u++)
            finish_in_general(p, group, pick<COUNT>(u, get));
    }
}

/* For kernels whose sums hold only the bias so far. */
DEVICE result<> seeded(const fv_conv_params &p, result<> r)
{
    if (p.residual_use == FV_RESIDUAL_SEEDS)
        r.sums.add(read_seed<8>(p, seed_source(p, r.at, r.channel)).unpack().v);
    return r;
}

/* The first output of a tile. */
DEVICE position corner_of(const fv_conv_tiles &tiles, int tile)
{
    const int x = peel(tile, tiles.across), y = peel(tile, tiles.down);
    return {tile * tiles.images, y * tiles.height, x * tiles.width};
}

#endif
