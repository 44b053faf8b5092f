/* The ends of an IntegerConv: where its sums start, and how they become levels or reals. */
#ifndef FV_CUDA_KERNELS_CONV_LEVELS_CUH
#define FV_CUDA_KERNELS_CONV_LEVELS_CUH

#include "cuda/kernels/conv.cuh"

template <int N> struct alignas(N) packed_levels {
    uint32_t quads[N / 4];

    DEVICE channels<N> less(float zero) const
    {
        channels<N> out;
        UNROLL
        for (int i = 0; i < N; i++)
            out.v[i] = unpack_byte(quads[i / 4], i % 4, zero);
        return out;
    }
};

/* From an operand that has octets; level 0 if `source` is negative. */
template <int N> DEVICE packed_levels<N> read_levels(const fv_conv_operand &image, int source)
{
    packed_levels<N> levels;
    load_or_zero((const uint8_t *)image.data, source, levels.quads);
    return levels;
}

/* From any operand: the first `live` of N channels, and anything for the rest. */
template <int N>
DEVICE packed_levels<N> gather_levels(const fv_conv_operand &image, int offset, int live)
{
    if (image.has_octets)
        return read_levels<N>(image, live > 0 ? offset : -1);
    packed_levels<N> levels = {};
    UNROLL
    for (int i = 0; i < N; i++)
        if (i < live)
            levels.quads[i / 4] |= uint32_t(((const uint8_t *)image.data)[offset + i * image.c])
                                   << i % 4 * 8;
    return levels;
}

template <int N> DEVICE packed_levels<N> to_levels(const fv_conv_levels &as, channels<N> reals)
{
    EACH_OF(reals.v, x = x * as.inverse + as.zero)
    packed_levels<N> levels;
    UNROLL
    for (int i = 0; i < N; i += 4)
        levels.quads[i / 4] =
            pack_bytes(reals.v[i], reals.v[i + 1], reals.v[i + 2], reals.v[i + 3]);
    return levels;
}

template <int N = 8>
DEVICE channels<N, int> origins_of(const fv_conv_params &p, spot at, int channel)
{
    channels<N, int> sums = {};
    UNROLL
    for (int i = 0; i < N && p.integer.origins; i += 4) {
        const int4 four = *(const int4 *)(p.integer.origins + (at.origin + channel + i));
        sums.v[i] = four.x, sums.v[i + 1] = four.y, sums.v[i + 2] = four.z, sums.v[i + 3] = four.w;
    }
    return sums;
}

/* What turns the sums of N channels into reals. */
template <int N> struct scaling {
    float scales[N], bias[N];

    DEVICE scaling(group_data group, int channel)
    {
        load(group.scales + channel, scales);
        load(group.bias + channel, bias);
    }

    template <typename Sums> DEVICE channels<N> of(const Sums &sums) const
    {
        channels<N> reals;
        UNROLL
        for (int i = 0; i < N; i++)
            reals.v[i] = (float)sums.v[i] * scales[i] + bias[i];
        return reals;
    }
};

template <int N> DEVICE void round_addend(const fv_conv_params &p, float (&v)[N])
{
    /* Sums with this have no bits left for a fraction, which is faster than rintf(). */
    constexpr float WHOLE = 12582912;
    const fv_conv_levels &as = p.integer.addend;
    const float low = WHOLE - as.zero, high = low + 255;
    EACH_OF(v, x = (fminf(fmaxf(fmaf(x, as.inverse, WHOLE), low), high) - WHOLE) * as.scale)
}

DEVICE bool rounds_addend(const fv_conv_params &p)
{
    return p.integer.addend.scale != 0;
}

DEVICE bool has_seed_levels(const fv_conv_params &p)
{
    return p.residual_use == FV_RESIDUAL_SEEDS || p.residual_use == FV_RESIDUAL_FOLLOWS_GATE;
}

/* Where the residual of a short ending lies, or -1. */
DEVICE int levels_source(const fv_conv_params &p, spot at, int channel)
{
    return residual_source(p, at, channel, has_seed_levels(p));
}

template <int N>
DEVICE void add_levels(const fv_conv_params &p, bool rounds, float (&v)[N],
                       const packed_levels<N> &levels)
{
    if (rounds)
        round_addend(p, v);
    const channels<N> residual = levels.less(p.integer.residual.zero);
    UNROLL
    for (int i = 0; i < N; i++)
        v[i] += residual.v[i] * p.integer.residual.scale;
}

template <int N>
DEVICE void store_run(const fv_conv_params &p, spot at, int channel, const packed_levels<N> &levels)
{
    if (at.out >= 0 && channel < p.out_channels)
        *(packed_levels<N> *)((uint8_t *)p.out.data + (at.out + channel)) = levels;
}

/* The short endings, from reals. */
template <int N>
DEVICE void finish_shortly(const fv_conv_params &p, int group, result<N> r,
                           const packed_levels<N> &residual)
{
    if (p.residual_use == FV_RESIDUAL_SEEDS)
        add_levels(p, rounds_addend(p), r.sums.v, residual);
    if (p.ending == FV_ENDS_IN_CLIP) {
        EACH_OF(r.sums.v, x = fminf(fmaxf(x, p.low), p.high))
    } else if (p.ending != FV_ENDS_IN_SATURATION) {
        apply_gate(p, group, r);
        if (p.residual_use == FV_RESIDUAL_FOLLOWS_GATE)
            add_levels(p, rounds_addend(p), r.sums.v, residual);
    }
    if (p.out.is_levels)
        store_run(p, r.at, r.channel, to_levels(p.integer.output, r.sums));
    else if (r.at.out >= 0 && r.channel < p.out_channels)
        store((half *)p.out.data + (r.at.out + r.channel), r.sums.v);
}

template <int N>
DEVICE channels<N> residual_of(const fv_conv_params &p, const result<N> &r, int live)
{
    const int offset = r.at.residual + r.channel * p.residual.c;
    channels<N> reals = {};
    if (p.residual.is_levels) {
        reals = gather_levels<N>(p.residual, offset, live).less(p.integer.residual.zero);
        EACH_OF(reals.v, x *= p.integer.residual.scale)
    } else if (p.residual_use) {
        load_channels(p.residual, offset, live, reals.v);
    }
    return reals;
}

template <int N> DEVICE void store_levels(const fv_conv_params &p, const result<N> &r, int live)
{
    const packed_levels<N> levels = to_levels(p.integer.output, r.sums);
    uint8_t *const to = (uint8_t *)p.out.data + (r.at.out + r.channel * p.out.c);
    if (p.out.has_octets && live >= N) {
        *(packed_levels<N> *)to = levels;
        return;
    }
    UNROLL
    for (int i = 0; i < N; i++)
        if (i < live)
            to[i * p.out.c] = levels.quads[i / 4] >> i % 4 * 8;
}

/* Any ending, from reals. */
template <int N> DEVICE void finish_reals(const fv_conv_params &p, int group, result<N> r)
{
    const int live = p.out_channels - r.channel;
    if (r.at.out < 0 || live <= 0)
        return;
    const channels<N> residual = residual_of(p, r, live);
    const auto add_residual = [&] {
        if (rounds_addend(p))
            round_addend(p, r.sums.v);
        r.sums.add(residual.v);
    };
    if (p.residual_use && p.residual_use != FV_RESIDUAL_AFTER_ACTIVATION)
        add_residual();
    apply_activation(p, group, r);
    if (p.residual_use == FV_RESIDUAL_AFTER_ACTIVATION)
        add_residual();
    if (p.out.is_levels)
        store_levels(p, r, live);
    else
        store_channels(p, r, live);
}

template <int N, typename T>
DEVICE result<N> scaled(const fv_conv_params &p, int group, const result<N, T> &r)
{
    return {r.at, r.channel, scaling<N>(data_of(p, group), r.channel).of(r.sums)};
}

template <int COUNT, typename Get>
DEVICE void finish_integers_in_general(const fv_conv_params &p, int group, Get get)
{
    ROLLED
    for (int u = 0; u < COUNT; u++)
        finish_reals(p, group, scaled(p, group, pick<COUNT>(u, get)));
}

/* As finish_all(), for results of N channels whose sums are whole numbers. */
template <int COUNT, int N = 8, typename Get>
DEVICE void finish_integers(const fv_conv_params &p, int group, Get get)
{
    if (!LIKELY(p.ending != FV_ENDS_IN_GENERAL))
        return finish_integers_in_general<COUNT>(p, group, get);
    UNROLL
    for (int u = 0; u < COUNT; u++) {
        const result<N> r = scaled(p, group, get(u));
        finish_shortly(p, group, r, read_levels<N>(p.residual, levels_source(p, r.at, r.channel)));
    }
}

template <int N> DEVICE void finish(const fv_conv_params &p, int group, const result<N, int> &r)
{
    finish_integers<1, N>(p, group, [&](int) { return r; });
}

#endif
