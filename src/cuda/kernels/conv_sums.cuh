/*
 * A warp's sums for BANDS of 16 pixels by BLOCKS of 32 channels, as mma.sync and wgmma lay them
 * out.
 *
 * A lane holds two columns of every eight, for pixel lane / 4 and the one 8 further. The weights'
 * rows are packed in an order that makes its columns adjacent channels, 8 as halves or 16 as
 * levels, so results go from registers to memory in 16-byte stores, with no shuffle and no shared
 * memory.
 */
#ifndef FV_CUDA_KERNELS_CONV_SUMS_CUH
#define FV_CUDA_KERNELS_CONV_SUMS_CUH

#include "cuda/kernels/conv_levels.cuh"
#include "cuda/kernels/ptx.cuh"

/* Warps that share a depth exchange sums as parcels: a quad of each lane, in shared memory. */
constexpr int PARCEL_BYTES = 16 * WARP;

template <typename Sum> struct alignas(16) parcel {
    Sum v[4];
};

DEVICE int lane_pixel()
{
    return threadIdx.x % WARP / 4;
}

/* The registers alone. A lane has RUN adjacent channels: an octet, or those of two blocks. */
template <typename Sum, int BANDS, int BLOCKS, int RUN> struct sum_registers {
    using sum = Sum;
    /* Octet u of a lane is of its pixel u % PIXELS and of block u / PIXELS. */
    static constexpr int PIXELS = 2 * BANDS, OCTETS = PIXELS * BLOCKS, PARCELS = 2 * OCTETS;

    Sum bands[BANDS][16 * BLOCKS];

    DEVICE Sum &at(int u, int i)
    {
        return bands[u % PIXELS / 2][u / PIXELS * 16 + i / 2 * 4 + u % 2 * 2 + i % 2];
    }

    static DEVICE int channel_of(int u, int first_channel)
    {
        const int own = u / PIXELS * 8;
        return first_channel + own / RUN * 4 * RUN + threadIdx.x % 4 * RUN + own % RUN;
    }

    DEVICE channels<8, Sum> get(int u)
    {
        channels<8, Sum> sums;
        UNROLL
        for (int i = 0; i < 8; i++)
            sums.v[i] = at(u, i);
        return sums;
    }

    DEVICE void set(int u, const channels<8, Sum> &sums)
    {
        UNROLL
        for (int i = 0; i < 8; i++)
            at(u, i) = sums.v[i];
    }

    /* Parcel q is the first or second half of octet q / 2. */
    DEVICE parcel<Sum> parcel_of(int q)
    {
        const int u = q / 2, i = q % 2 * 4;
        return {{at(u, i), at(u, i + 1), at(u, i + 2), at(u, i + 3)}};
    }

    DEVICE void clear()
    {
        UNROLL
        for (int u = 0; u < OCTETS; u++)
            set(u, {});
    }

    /*
     * Adds a slice of 64 bytes along the depth, for the `column`th eight weight rows. Each lane
     * brings the same 16 bytes of the slice from its pixels and from its row; which 16 does not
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
};

/* For float16 operands. Sums start from the bias, and the residual joins them as a seed. */
template <int BANDS, int BLOCKS> struct warp_sums : sum_registers<float, BANDS, BLOCKS, 8> {
    using element = half;
    using base = sum_registers<float, BANDS, BLOCKS, 8>;
    using base::PIXELS, base::OCTETS, base::channel_of, base::get, base::set;

    DEVICE void start(const fv_conv_params &, const spot (&)[PIXELS], group_data group,
                      int first_channel)
    {
        UNROLL
        for (int block = 0; block < BLOCKS; block++) {
            const octet bias = bias_of(group, channel_of(block * PIXELS, first_channel));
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
    DEVICE void start_seeded(const fv_conv_params &p, const spot (&spots)[PIXELS], group_data group,
                             int first_channel)
    {
        if (p.residual_use != FV_RESIDUAL_SEEDS)
            return start(p, spots, group, first_channel);
        seeds loaded;
        load_seeds(p, spots, first_channel, loaded);
        octet bias;
        UNROLL
        for (int u = 0; u < OCTETS; u++) {
            if (u % PIXELS == 0)
                bias = bias_of(group, channel_of(u, first_channel));
            octet sums = bias;
            sums.add(loaded.of[u].unpack().v);
            set(u, sums);
        }
    }

    DEVICE void store(const fv_conv_params &p, const spot (&spots)[PIXELS], int group,
                      int first_channel)
    {
        finish_all<OCTETS>(p, group, [&](int u) {
            return result<>{spots[u % PIXELS], channel_of(u, first_channel), get(u)};
        });
    }

    DEVICE void store(const fv_conv_params &p, const spot (&spots)[PIXELS], group_data group,
                      int first_channel, const seeds &loaded)
    {
        add_seeds(p, loaded);
        store(p, spots, group.number, first_channel);
    }
};

/* For uint8 operands. The residual can join only once the sums are scaled. */
template <int BANDS, int BLOCKS, int RUN = BLOCKS % 2 ? 8 : 16>
struct integer_run_sums : sum_registers<int, BANDS, BLOCKS, RUN> {
    using element = uint8_t;
    using base = sum_registers<int, BANDS, BLOCKS, RUN>;
    using base::PIXELS, base::OCTETS, base::channel_of, base::get, base::set;
    static constexpr int COLUMNS = 8 * BLOCKS / RUN, COLUMN_OCTETS = OCTETS / COLUMNS;

    DEVICE void start(const fv_conv_params &p, const spot (&spots)[PIXELS], group_data,
                      int first_channel)
    {
        if (LIKELY(!p.integer.origins))
            return this->clear();
        UNROLL
        for (int u = 0; u < OCTETS; u++)
            set(u, origins_of(p, spots[u % PIXELS], channel_of(u, first_channel)));
    }

    /* A lane's runs of the residual. */
    static constexpr int SEEDS = COLUMNS * PIXELS;

    struct seeds {
        packed_levels<RUN> of[SEEDS];

        DEVICE packed_levels<RUN> operator[](int i) const
        {
            return of[i];
        }
    };

    static DEVICE int source_of_seed(const fv_conv_params &p, const spot (&spots)[PIXELS],
                                     int first_channel, int i)
    {
        return levels_source(p, spots[i % PIXELS],
                             channel_of(i / PIXELS * COLUMN_OCTETS, first_channel));
    }

    static DEVICE void load_seeds(const fv_conv_params &p, const spot (&spots)[PIXELS],
                                  int first_channel, seeds &out)
    {
        UNROLL
        for (int i = 0; i < SEEDS; i++)
            out.of[i] = read_levels<RUN>(p.residual, source_of_seed(p, spots, first_channel, i));
    }

    /* For FV_ENDS_IN_SATURATION. Going by quads keeps little in registers but the sums. */
    template <bool ADDS_RESIDUAL, bool ROUNDS_ADDEND, typename Seeds>
    DEVICE void store_runs(const fv_conv_params &p, const spot (&spots)[PIXELS], group_data group,
                           int first_channel, const Seeds &loaded)
    {
        UNROLL
        for (int column = 0; column < COLUMNS; column++) {
            const int channel = channel_of(column * COLUMN_OCTETS, first_channel);
            /* Each quad of the residual gives way to that of the output. */
            packed_levels<RUN> runs[PIXELS] = {};
            UNROLL
            for (int i = 0; i < PIXELS && ADDS_RESIDUAL; i++)
                runs[i] = loaded[column * PIXELS + i];
            UNROLL
            for (int q = 0; q < RUN / 4; q++) {
                const scaling<4> by(group, channel + 4 * q);
                UNROLL
                for (int i = 0; i < PIXELS; i++) {
                    const int u = column * COLUMN_OCTETS + q / 2 * PIXELS + i;
                    quad reals = by.of(this->parcel_of(2 * u + q % 2));
                    if (ADDS_RESIDUAL)
                        add_levels(p, ROUNDS_ADDEND, reals.v, {{runs[i].quads[q]}});
                    runs[i].quads[q] = to_levels(p.integer.output, reals).quads[0];
                }
            }
            UNROLL
            for (int i = 0; i < PIXELS; i++)
                store_run(p, spots[i], channel, runs[i]);
        }
    }

    template <typename Seeds>
    DEVICE void store_octets(const fv_conv_params &p, const spot (&spots)[PIXELS], group_data group,
                             int first_channel, const Seeds &loaded)
    {
        UNROLL
        for (int u = 0; u < OCTETS; u++) {
            const int channel = channel_of(u, first_channel), q = u % COLUMN_OCTETS / PIXELS * 2;
            packed_levels<RUN> run = {};
            if (p.residual_use)
                run = loaded[u / COLUMN_OCTETS * PIXELS + u % PIXELS];
            const result<> reals = {spots[u % PIXELS], channel,
                                    scaling<8>(group, channel).of(get(u))};
            finish_shortly(p, group.number, reals, {{run.quads[q], run.quads[q + 1]}});
        }
    }

    /* Shallow layers spend most of their time here, so the commonest cases get code of their own.
     */
    template <typename Seeds>
    DEVICE void store(const fv_conv_params &p, const spot (&spots)[PIXELS], group_data group,
                      int first_channel, const Seeds &loaded)
    {
        const bool saturates = p.ending == FV_ENDS_IN_SATURATION;
        if (saturates && !p.residual_use)
            store_runs<false, false>(p, spots, group, first_channel, loaded);
        else if (saturates && !rounds_addend(p))
            store_runs<true, false>(p, spots, group, first_channel, loaded);
        else if (saturates)
            store_runs<true, true>(p, spots, group, first_channel, loaded);
        else if (p.ending != FV_ENDS_IN_GENERAL)
            store_octets(p, spots, group, first_channel, loaded);
        else
            finish_integers_in_general<OCTETS>(p, group.number, [&](int u) {
                return result<8, int>{spots[u % PIXELS], channel_of(u, first_channel), get(u)};
            });
    }
};

template <int BANDS, int BLOCKS> using integer_sums = integer_run_sums<BANDS, BLOCKS>;

template <typename Sums> constexpr bool IS_INTEGER = sizeof(typename Sums::element) == 1;

/* Brings the bias, and any scales, as far as L2 while the previous kernel runs. */
template <bool HAS_SCALES = false>
DEVICE void prefetch_bias(const fv_conv_params &p, int group, int first_channel, int blocks)
{
    const int at = group * p.rows + first_channel + threadIdx.x % WARP * 32;
    if (threadIdx.x % WARP < blocks) {
        prefetch_line(p.bias + at);
        if (HAS_SCALES)
            prefetch_line(p.integer.scales + at);
    }
}

#endif
