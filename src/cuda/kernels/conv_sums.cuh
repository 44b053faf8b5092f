/*
 * A warp's sums for BANDS of 16 pixels by BLOCKS of 32 channels, as mma.sync and wgmma lay them
 * out.
 *
 * A lane holds two columns of every eight, for pixel lane / 4 and the one 8 further. The weights'
 * rows are packed in an order that makes its columns of each block one octet, so results go from
 * registers to memory in 16-byte stores, with no shuffle and no shared memory.
 */
#ifndef FV_CUDA_KERNELS_CONV_SUMS_CUH
#define FV_CUDA_KERNELS_CONV_SUMS_CUH

#include "cuda/kernels/conv.cuh"
#include "cuda/kernels/ptx.cuh"

/* Warps that share a depth exchange sums as parcels: a quad of each lane, in shared memory. */
constexpr int PARCEL_BYTES = 16 * WARP;

DEVICE int lane_pixel()
{
    return threadIdx.x % WARP / 4;
}

DEVICE int lane_channel()
{
    return threadIdx.x % 4 * 8;
}

template <int BANDS, int BLOCKS> struct warp_sums {
    /* Octet u of a lane is of its pixel u % PIXELS and of block u / PIXELS. */
    static constexpr int PIXELS = 2 * BANDS, OCTETS = PIXELS * BLOCKS, PARCELS = 2 * OCTETS;

    float bands[BANDS][16 * BLOCKS];

    DEVICE float &at(int u, int i)
    {
        return bands[u % PIXELS / 2][u / PIXELS * 16 + i / 2 * 4 + u % 2 * 2 + i % 2];
    }

    static DEVICE int channel_of(int u, int first_channel)
    {
        return first_channel + u / PIXELS * 32 + lane_channel();
    }

    DEVICE octet get(int u)
    {
        octet sums;
        UNROLL
        for (int i = 0; i < 8; i++)
            sums.v[i] = at(u, i);
        return sums;
    }

    DEVICE void set(int u, const octet &sums)
    {
        UNROLL
        for (int i = 0; i < 8; i++)
            at(u, i) = sums.v[i];
    }

    /* Parcel q is the first or second half of octet q / 2. */
    DEVICE float4 parcel(int q)
    {
        const int u = q / 2, i = q % 2 * 4;
        return make_float4(at(u, i), at(u, i + 1), at(u, i + 2), at(u, i + 3));
    }

    DEVICE void clear()
    {
        UNROLL
        for (int u = 0; u < OCTETS; u++)
            set(u, {});
    }

    DEVICE void start(const fv_conv_params &p, int group, int first_channel)
    {
        UNROLL
        for (int block = 0; block < BLOCKS; block++) {
            const octet bias = bias_of(p, group, channel_of(block * PIXELS, first_channel));
            UNROLL
            for (int pixel = 0; pixel < PIXELS; pixel++)
                set(block * PIXELS + pixel, bias);
        }
    }

    struct seeds {
        packed<8> of[OCTETS];
    };

    static DEVICE void load_seeds(const fv_conv_params &p, const spot (&spots)[PIXELS],
                                  int first_channel, seeds &out)
    {
        UNROLL
        for (int u = 0; u < OCTETS; u++)
            out.of[u] =
                read_seed<8>(p, seed_source(p, spots[u % PIXELS], channel_of(u, first_channel)));
    }

    DEVICE void add_seeds(const fv_conv_params &p, const seeds &loaded)
    {
        if (p.residual_use != FV_RESIDUAL_SEEDS)
            return;
        UNROLL
        for (int u = 0; u < OCTETS; u++) {
            octet sums = get(u);
            sums.add(loaded.of[u].unpack().v);
            set(u, sums);
        }
    }

    /* For tiles with no registers to keep seeds in until the end: they go in before the products.
     */
    DEVICE void start_seeded(const fv_conv_params &p, const spot (&spots)[PIXELS], int group,
                             int first_channel)
    {
        if (p.residual_use != FV_RESIDUAL_SEEDS)
            return start(p, group, first_channel);
        seeds loaded;
        load_seeds(p, spots, first_channel, loaded);
        octet bias;
        UNROLL
        for (int u = 0; u < OCTETS; u++) {
            if (u % PIXELS == 0)
                bias = bias_of(p, group, channel_of(u, first_channel));
            octet sums = bias;
            sums.add(loaded.of[u].unpack().v);
            set(u, sums);
        }
    }

    /*
     * Adds a slice of 32 along the depth, for the `column`th eight weight rows. Each lane brings
     * the same eight places of the slice from its pixels and from its row; which eight does not
     * matter, since a sum has no order.
     */
    template <int USED_BANDS = BANDS>
    DEVICE void multiply(int column, const uint4 (&pixels)[PIXELS], uint4 weights)
    {
        UNROLL
        for (int b = 0; b < USED_BANDS; b++) {
            const uint4 lower = pixels[2 * b], upper = pixels[2 * b + 1];
            mma(bands[b] + 4 * column, {lower.x, upper.x, lower.y, upper.y}, weights.x, weights.y);
            mma(bands[b] + 4 * column, {lower.z, upper.z, lower.w, upper.w}, weights.z, weights.w);
        }
    }

    DEVICE void store(const fv_conv_params &p, const spot (&spots)[PIXELS], int group,
                      int first_channel)
    {
        finish_all<OCTETS>(p, group, [&](int u) {
            return result<>{spots[u % PIXELS], channel_of(u, first_channel), get(u)};
        });
    }
};

/* Brings the bias as far as L2, while the previous kernel runs. */
DEVICE void prefetch_bias(const fv_conv_params &p, int group, int first_channel, int blocks)
{
    if (threadIdx.x % WARP < blocks)
        prefetch_line(p.bias + group * p.rows + first_channel + threadIdx.x % WARP * 32);
}

/* Adds this lane's quad of an even `count` of parcels in a row. */
DEVICE void add_parcels(quad &sums, const float4 *mine, int count)
{
    const auto add = [&](float4 a, float4 b) {
        sums.add({a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w});
    };
    if (count == 2)
        return add(mine[0], mine[WARP]);
    ROLLED
    do {
        const float4 a = mine[0], b = mine[WARP], c = mine[2 * WARP], d = mine[3 * WARP];
        add(a, b), add(c, d);
        mine += 4 * WARP;
    } while (count -= 4);
}

/*
 * The end of a tile whose depth `parts` warps of one block share. Each warp finishes some of the
 * parcels, so the tail is short, and works out all it can of its first before the inputs exist.
 */
template <int BANDS, int BLOCKS> struct split_tile {
    using tile_sums = warp_sums<BANDS, BLOCKS>;
    static constexpr bool IS_SPLIT = true;

    const fv_conv_params &p;
    int group, first_pixel, end_pixel, first_channel, part, parts;
    int lane_slot; /* this lane's place in the tile's first parcel */
    result<4> next;
    int seed_at;
    packed<4> seed;

    DEVICE void aim(int q)
    {
        const int pixel = first_pixel + q / 2 % tile_sums::PIXELS * 8 + lane_pixel();
        next.at = spot_of(p, pixel < end_pixel ? pixel : p.pixels, group);
        next.channel = tile_sums::channel_of(q / 2, first_channel) + q % 2 * 4;
        seed_at = seed_source(p, next.at, next.channel);
        next.sums = bias_of<4>(p, group, next.channel);
    }

    DEVICE void prepare(tile_sums &sums)
    {
        sums.clear();
        lane_slot = (threadIdx.x / WARP - part) * tile_sums::PARCELS * WARP + threadIdx.x % WARP;
        aim(part % tile_sums::PARCELS);
        pin(lane_slot), pin(part), pin(next.at.out), pin(seed_at), pin(next.channel);
    }

    DEVICE void load_seeds()
    {
        seed = read_seed<4>(p, seed_at);
    }

    /* For the whole block. `parcels` has room for every warp's. */
    DEVICE void store(tile_sums &sums, float4 *parcels)
    {
        UNROLL
        for (int q = 0; q < tile_sums::PARCELS; q++)
            parcels[lane_slot + (q * parts + part) * WARP] = sums.parcel(q);
        __syncthreads();
        ROLLED
        for (int q = part; q < tile_sums::PARCELS; aim(q), load_seeds()) {
            next.sums.add(seed.unpack().v);
            add_parcels(next.sums, parcels + lane_slot + q * parts * WARP, parts);
            finish(p, group, next);
            if ((q += parts) >= tile_sums::PARCELS)
                break;
        }
    }
};

/* The same steps for a tile that one warp has to itself. */
template <int BANDS, int BLOCKS> struct whole_tile {
    using tile_sums = warp_sums<BANDS, BLOCKS>;
    static constexpr bool IS_SPLIT = false;

    const fv_conv_params &p;
    int group, first_pixel, end_pixel, first_channel, part, parts;
    spot spots[tile_sums::PIXELS];
    typename tile_sums::seeds seeds;

    DEVICE void prepare(tile_sums &sums)
    {
        UNROLL
        for (int i = 0; i < tile_sums::PIXELS; i++) {
            const int pixel = first_pixel + 8 * i + lane_pixel();
            spots[i] = spot_of(p, pixel < end_pixel ? pixel : p.pixels, group);
            pin(spots[i].out);
        }
        sums.start(p, group, first_channel);
    }

    DEVICE void load_seeds()
    {
        if (p.residual_use == FV_RESIDUAL_SEEDS)
            tile_sums::load_seeds(p, spots, first_channel, seeds);
    }

    DEVICE void store(tile_sums &sums, float4 *)
    {
        sums.add_seeds(p, seeds);
        sums.store(p, spots, group, first_channel);
    }
};

#endif
