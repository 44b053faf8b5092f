/* The ends of a tile of sums: one that a warp has to itself, or one whose depth warps share. */
#ifndef FV_CUDA_KERNELS_CONV_TILES_CUH
#define FV_CUDA_KERNELS_CONV_TILES_CUH

#include "cuda/kernels/conv_sums.cuh"

/* Adds this lane's quad of an even `count` of parcels in a row. */
template <typename Sum>
DEVICE void add_parcels(channels<4, Sum> &sums, const parcel<Sum> *mine, int count)
{
    const auto add = [&](parcel<Sum> a, parcel<Sum> b) {
        sums.add({a.v[0] + b.v[0], a.v[1] + b.v[1], a.v[2] + b.v[2], a.v[3] + b.v[3]});
    };
    if (count == 2)
        return add(mine[0], mine[WARP]);
    ROLLED
    do {
        const parcel<Sum> a = mine[0], b = mine[WARP], c = mine[2 * WARP], d = mine[3 * WARP];
        add(a, b), add(c, d);
        mine += 4 * WARP;
    } while (count -= 4);
}

/*
 * The end of a tile whose depth `parts` warps of one block share. Each warp finishes some of the
 * parcels, so the tail is short, and works out all it can of its first before the inputs exist.
 */
template <typename tile_sums> struct split_tile {
    using sum = typename tile_sums::sum;
    static constexpr bool IS_SPLIT = true;

    const fv_conv_params &p;
    int group, first_pixel, end_pixel, first_channel, part, parts;
    int lane_slot; /* this lane's place in the tile's first parcel */
    result<4, sum> next;
    int seed_at;
    packed<4> seed;

    DEVICE void aim(int q)
    {
        const int pixel = first_pixel + q / 2 % tile_sums::PIXELS * 8 + lane_pixel();
        next.at = spot_of(p, pixel < end_pixel ? pixel : p.pixels, group);
        next.channel = tile_sums::channel_of(q / 2, first_channel) + q % 2 * 4;
        seed_at = seed_source(p, next.at, next.channel);
        if constexpr (IS_INTEGER<tile_sums>)
            next.sums = origins_of<4>(p, next.at, next.channel);
        else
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
        if constexpr (!IS_INTEGER<tile_sums>)
            seed = read_seed<4>(p, seed_at);
    }

    /* For the whole block. `room` is for every warp's parcels. */
    DEVICE void store(tile_sums &sums, void *room)
    {
        parcel<sum> *const parcels = (parcel<sum> *)room;
        UNROLL
        for (int q = 0; q < tile_sums::PARCELS; q++)
            parcels[lane_slot + (q * parts + part) * WARP] = sums.parcel_of(q);
        __syncthreads();
        ROLLED
        for (int q = part; q < tile_sums::PARCELS; aim(q), load_seeds()) {
            if constexpr (!IS_INTEGER<tile_sums>)
                next.sums.add(seed.unpack().v);
            add_parcels(next.sums, parcels + lane_slot + q * parts * WARP, parts);
            finish(p, group, next);
            if ((q += parts) >= tile_sums::PARCELS)
                break;
        }
    }
};

/* The same steps for a tile that one warp has to itself. */
template <typename tile_sums> struct whole_tile {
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
        sums.start(p, spots, data_of(p, group), first_channel);
    }

    DEVICE void load_seeds()
    {
        if (IS_INTEGER<tile_sums> ? has_seed_levels(p) : p.residual_use == FV_RESIDUAL_SEEDS)
            tile_sums::load_seeds(p, spots, first_channel, seeds);
    }

    DEVICE void store(tile_sums &sums, void *)
    {
        sums.store(p, spots, data_of(p, group), first_channel, seeds);
    }
};

#endif
