/*
 * Convolution as an implicit GEMM without tensor cores, over any layout. It is the float32 path
 * on every chip, and the float16 path before Turing.
 */
#include "cuda/kernels/conv.cuh"

namespace
{

constexpr int THREADS = FV_PLAIN_THREADS, DEPTH = FV_PLAIN_DEPTH;

struct in_float {
    using pixel = float;
    using weight = float;

    static DEVICE pixel to_pixel(float x)
    {
        return x;
    }

    template <int RUN, int BM, int BN>
    static DEVICE void multiply(octet (&sums)[RUN], const pixel *pixels, const weight *weights)
    {
#pragma unroll 4
        for (int k = 0; k < DEPTH; k++) {
            float w[8], x[RUN];
            load(weights + k * BN, w);
            load(pixels + k * BM, x);
            UNROLL
            for (int i = 0; i < RUN * 8; i++)
                sums[i / 8].v[i % 8] += x[i / 8] * w[i % 8];
        }
    }
};

/* Twice the rate on the Jetsons that have half2. Each slice's sum moves on to float32. */
struct in_half {
    using pixel = half2;
    using weight = half;

    static DEVICE pixel to_pixel(float x)
    {
        return __float2half2_rn(x);
    }

    template <int RUN, int BM, int BN>
    static DEVICE void multiply(octet (&sums)[RUN], const pixel *pixels, const weight *weights)
    {
        struct alignas(16) four {
            half2 at[4];
        };
        half2 partial[RUN * 4];
        UNROLL
        for (int i = 0; i < RUN * 4; i++)
            partial[i] = to_pixel(0);
#pragma unroll 4
        for (int k = 0; k < DEPTH; k++) {
            const four w = *(const four *)(weights + k * BN);
            UNROLL
            for (int i = 0; i < RUN * 4; i++)
                partial[i] = __hfma2(pixels[k * BM + i / 4], w.at[i % 4], partial[i]);
        }
        UNROLL
        for (int i = 0; i < RUN * 4; i++) {
            const float2 pair = __half22float2(partial[i]);
            sums[i / 4].v[i % 4 * 2] += pair.x;
            sums[i / 4].v[i % 4 * 2 + 1] += pair.y;
        }
    }
};

/* Adds every team's sums to the first team's. */
template <int TEAMS, int RUN> DEVICE void merge_teams(octet (&sums)[RUN], float *memory)
{
    const int team = threadIdx.x / THREADS;
    UNROLL
    for (int i = 0; i < RUN; i++) {
        __syncthreads();
        if (team > 0)
            store(memory + (threadIdx.x - THREADS) * 8, sums[i].v);
        __syncthreads();
        ROLLED
        for (int other = 1; team == 0 && other < TEAMS; other++) {
            float v[8];
            load(memory + ((other - 1) * THREADS + threadIdx.x) * 8, v);
            sums[i].add(v);
        }
    }
}

/*
 * A thread sums an octet for a run of pixels, and holds the next slice's loads meanwhile. Where
 * there are too few tiles to hide that wait, several teams take the slices in turn.
 */
template <typename Math, int BM, int BN, int TEAMS> DEVICE void convolve(const fv_conv_params &p)
{
    using weight = typename Math::weight;
    constexpr int RUN = BM * BN / 8 / THREADS, PITCH = BM + 4;
    constexpr int GATHERS = BM * DEPTH / 4 / THREADS, ROWS_APART = THREADS / (DEPTH / 4);
    constexpr int WIDE = 16 / sizeof(weight), ROW_LOADS = BN / WIDE;
    constexpr int WEIGHT_LOADS = (DEPTH * ROW_LOADS + THREADS - 1) / THREADS;
    DYNAMIC_SHARED(memory);
    const int team = TEAMS > 1 ? threadIdx.x / THREADS : 0, thread = threadIdx.x % THREADS;
    auto *pixels = (typename Math::pixel *)memory + team * DEPTH * (PITCH + BN);
    auto *weights = (weight *)(pixels + DEPTH * PITCH);
    release_dependents();

    const int group = blockIdx.z, quad = thread % (DEPTH / 4), row = thread / (DEPTH / 4);
    const int first_pixel = thread / (BN / 8) * RUN, column = thread % (BN / 8) * 8;
    window windows[GATHERS];
    UNROLL
    for (int i = 0; i < GATHERS; i++)
        windows[i] = window_of(p, blockIdx.x * BM + row + i * ROWS_APART, group);
    octet sums[RUN];
    UNROLL
    for (int i = 0; i < RUN; i++)
        sums[i] = team == 0 ? bias_of(p, group, blockIdx.y * BN + column) : octet{};

    float next_pixels[GATHERS][4];
    uint4 next_weights[WEIGHT_LOADS];
    /* Past the depth the pixels are zero, and any weights will do. */
    const auto fetch = [&](int slice) {
        const chunk c = chunk_of<4>(p, slice * (DEPTH / 4) + quad);
        UNROLL
        for (int i = 0; i < GATHERS; i++)
            load_channels(p.in, windows[i].offset + c.offset,
                          is_readable(p, windows[i], c) ? c.live : 0, next_pixels[i]);
        const weight *packed =
            (const weight *)p.weights + blockIdx.y * BN +
            (size_t)(group * p.slices + min(slice, p.slices - 1)) * DEPTH * p.rows;
        UNROLL
        for (int i = 0, at = thread; i < WEIGHT_LOADS; i++, at += THREADS)
            if (at < DEPTH * ROW_LOADS)
                next_weights[i] =
                    ((const uint4 *)(packed + at / ROW_LOADS * p.rows))[at % ROW_LOADS];
    };

    await_inputs();
    ROLLED
    for (int first = 0;; first += TEAMS) {
        if (first < p.slices)
            fetch(first + team);
        if (first > 0)
            Math::template multiply<RUN, PITCH, BN>(sums, pixels + first_pixel, weights + column);
        if (first >= p.slices)
            break;
        __syncthreads();
        UNROLL
        for (int i = 0; i < GATHERS * 4; i++)
            pixels[(quad * 4 + i % 4) * PITCH + row + i / 4 * ROWS_APART] =
                Math::to_pixel(next_pixels[i / 4][i % 4]);
        UNROLL
        for (int i = 0, at = thread; i < WEIGHT_LOADS; i++, at += THREADS)
            if (at < DEPTH * ROW_LOADS)
                ((uint4 *)weights)[at] = next_weights[i];
        __syncthreads();
    }
    if (TEAMS > 1)
        merge_teams<TEAMS>(sums, (float *)memory);
    if (team > 0)
        return;
    finish_all<RUN>(p, group, [&](int i) {
        const spot at = spot_of(p, blockIdx.x * BM + first_pixel + i, group);
        return seeded(p, {at, (int)blockIdx.y * BN + column, sums[i]});
    });
}

} // namespace

#define PLAIN_KERNEL(type, bm, bn, teams)                                         \
    KERNEL(plain_##type##_##bm##x##bn##x##teams, fv_conv_params, (teams)*THREADS) \
    {                                                                             \
        convolve<in_##type, bm, bn, teams>(p);                                    \
    }

FV_PLAIN_TILES(PLAIN_KERNEL)
