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

/* A parcel is an octet of each lane in shared memory, as two conflict-free runs of 16 bytes. */
constexpr int PARCEL_BYTES = 32 * WARP;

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
    static constexpr int PIXELS = 2 * BANDS, OCTETS = PIXELS * BLOCKS;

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

    /* Of the warps that share a depth, only the first brings the bias. */
    DEVICE void start(const fv_conv_params &p, int group, int first_channel, bool is_first)
    {
        UNROLL
        for (int block = 0; block < BLOCKS; block++) {
            const int channel = channel_of(block * PIXELS, first_channel);
            const octet bias = is_first ? bias_of(p, group, channel) : octet{};
            UNROLL
            for (int pixel = 0; pixel < PIXELS; pixel++)
                set(block * PIXELS + pixel, bias);
        }
    }

    /* Starts from the bias and the residual. Loading all seeds first keeps few registers live. */
    DEVICE void start_seeded(const fv_conv_params &p, const spot (&spots)[PIXELS], int group,
                             int first_channel)
    {
        uint4 seeds[OCTETS];
        UNROLL
        for (int u = 0; u < OCTETS; u++)
            seeds[u] = seed_of(p, spots[u % PIXELS], channel_of(u, first_channel));
        octet bias;
        UNROLL
        for (int u = 0; u < OCTETS; u++) {
            if (u % PIXELS == 0)
                bias = bias_of(p, group, channel_of(u, first_channel));
            octet sums = bias;
            add_seed(sums, seeds[u]);
            set(u, sums);
        }
    }

    /* Either of the two, after await_inputs(). */
    DEVICE void begin(const fv_conv_params &p, const spot (&spots)[PIXELS], int group,
                      int first_channel, bool is_first)
    {
        if (is_first && p.residual_use == FV_RESIDUAL_SEEDS)
            start_seeded(p, spots, group, first_channel);
        else
            start(p, group, first_channel, is_first);
    }

    /*
     * Adds a slice of 32 along the depth, for the `column`th eight weight rows. Each lane brings
     * the same eight places of the slice from its pixels and from its row; which eight does not
     * matter, since a sum has no order.
     */
    DEVICE void multiply(int column, const uint4 (&pixels)[PIXELS], uint4 weights)
    {
        UNROLL
        for (int b = 0; b < BANDS; b++) {
            const uint4 lower = pixels[2 * b], upper = pixels[2 * b + 1];
            mma(bands[b] + 4 * column, {lower.x, upper.x, lower.y, upper.y}, weights.x, weights.y);
            mma(bands[b] + 4 * column, {lower.z, upper.z, lower.w, upper.w}, weights.z, weights.w);
        }
    }

    /* For the whole block. Afterwards the `parts` parcels of each octet lie in a row. */
    DEVICE void share(char *parcels, int part, int parts)
    {
        UNROLL
        for (int u = 0; u < OCTETS; u++) {
            const octet o = get(u);
            float4 *mine =
                (float4 *)(parcels + (u * parts + part) * PARCEL_BYTES) + threadIdx.x % WARP;
            mine[0] = make_float4(o.v[0], o.v[1], o.v[2], o.v[3]);
            mine[WARP] = make_float4(o.v[4], o.v[5], o.v[6], o.v[7]);
        }
        __syncthreads();
    }

    DEVICE void store(const fv_conv_params &p, const spot (&spots)[PIXELS], int group,
                      int first_channel)
    {
        finish_all<OCTETS>(p, group, [&](int u) {
            return result{spots[u % PIXELS], channel_of(u, first_channel), get(u)};
        });
    }
};

/* Brings the bias as far as L2, while the previous kernel runs. */
DEVICE void prefetch_bias(const fv_conv_params &p, int group, int first_channel, int blocks)
{
    if (threadIdx.x % WARP < blocks)
        prefetch_line(p.bias + group * p.rows + first_channel + threadIdx.x % WARP * 32);
}

/* The sum of an even `count` of parcels in a row. */
DEVICE octet sum_parcels(const char *parcels, int count)
{
    const float4 *mine = reinterpret_cast<const float4 *>(parcels) + threadIdx.x % WARP;
    octet total = {};
#pragma unroll 2
    for (int pair = 0; pair < count / 2; pair++, mine += 4 * WARP) {
        UNROLL
        for (int i = 0; i < 2; i++) {
            const float4 a = mine[i * WARP], b = mine[(2 + i) * WARP];
            float *v = total.v + 4 * i;
            v[0] += a.x + b.x, v[1] += a.y + b.y, v[2] += a.z + b.z, v[3] += a.w + b.w;
        }
    }
    return total;
}

#endif
