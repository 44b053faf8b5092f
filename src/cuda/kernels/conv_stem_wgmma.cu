/*
 * The 7x7 stem of stride 2 and its max pool, on Hopper. Rows of input become pixels of four halves
 * in a ring in shared memory. Windows then start 16 bytes apart, as the rows of a wgmma operand
 * do, so the tensor cores read them where they lie. The product is transposed, weights times
 * pixels, which leaves a lane with two channels of 30 pixels, and it pools those in registers.
 */
#include "cuda/kernels/conv_sums.cuh"

namespace
{

constexpr int ROWS = FV_WIDE_STEM_ROWS, RING = FV_WIDE_STEM_RING, PAIRS = FV_WIDE_STEM_SUMS / 8;
constexpr int LINE_BYTES = 16 * FV_STEM_THREADS, SLICE_BYTES = 64 * 64;
constexpr uint32_t LOWEST = 0xfc00fc00; /* -inf in both halves */

/* A thread brings two adjacent pixels of each line. */
template <typename T> struct feeder {
    struct line {
        T at[2][4];
    };

    const fv_conv_params &p;
    uint4 *ring;
    position next; /* to be fetched */
    int stashed;

    DEVICE line fetch()
    {
        line got = {};
        const int offset = offset_of(p.in, next, 0);
        UNROLL
        for (int i = 0; i < 8; i++) {
            const int x = i % 2, c = i / 2;
            load_if(is_within(next.y, p.y.in) & is_within(next.x + x, p.x.in) & (c < p.in_channels),
                    (const T *)p.in.data + (offset + x * p.in.x + c * p.in.c), got.at[x][c]);
        }
        next.y++;
        return got;
    }

    DEVICE void stash(const line &got)
    {
        float v[8];
        UNROLL
        for (int i = 0; i < 8; i++)
            v[i] = float(got.at[i / 4][i % 4]);
        ring[stashed++ % RING * FV_STEM_THREADS + threadIdx.x] = pack_halves(v);
    }
};

/* A lane's pair j is the sums at 8 j + 2 (lane % 4) and the next, each for two channels. */
struct pooler {
    float sums[4 * PAIRS];
    uint32_t best[2 * PAIRS];

    DEVICE void multiply(float2 bias, uint32_t weights, uint32_t ring, int first_line)
    {
        UNROLL
        for (int i = 0; i < 4 * PAIRS; i++)
            sums[i] = i & 2 ? bias.y : bias.x;
        pin_registers(sums);
        wgmma_fence();
        UNROLL
        for (int k = 0; k < 2 * ROWS; k++) {
            const uint32_t line = ring + (first_line + k / 2) % RING * LINE_BYTES;
            wgmma(sums, swizzled_operand(weights + k / 2 * SLICE_BYTES + k % 2 * 32, 64, 8 * 64),
                  sliding_operand(line + k % 2 * 32));
        }
        wgmma_commit();
    }

    DEVICE void forget()
    {
        UNROLL
        for (int i = 0; i < 2 * PAIRS; i++)
            best[i] = LOWEST;
    }

    DEVICE void take_row()
    {
        UNROLL
        for (int i = 0; i < 2 * PAIRS; i++)
            best[i] = max_halves(best[i],
                                 pack_halves(sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + i % 2 + 2]));
    }

    /* Pools across. `x` is that of the lane's first sum; it has `count` outputs, four pixels apart.
     */
    DEVICE void store(const fv_conv_params &p, int x, half *to, int count)
    {
        const int lane = threadIdx.x % WARP;

        UNROLL
        for (int i = 0; i < 2 * PAIRS; i++)
            best[i] = is_within(x + i / 2 * 8 + i % 2, p.x.out.value) ? best[i] : LOWEST;
        UNROLL
        for (int j = 0; j < PAIRS; j++) {
            /* The sum after the last lane's pair is in the first lane's next one. */
            const uint32_t offered = lane % 4 ? best[2 * j] : best[min(2 * j + 2, 2 * PAIRS - 2)];
            const uint32_t third = __shfl_sync(ALL_LANES, offered, lane + 1, 4);
            const uint32_t pair = max_halves(best[2 * j], best[2 * j + 1]);
            const uint32_t most = max_halves(pair, p.stem.overlaps ? third : LOWEST);
            if (j < count)
                *(uint32_t *)(to + 4 * j * p.out.x) = clip_halves(most, p.low, p.high);
        }
    }
};

DEVICE void copy_weights(const fv_conv_params &p, uint32_t to)
{
    constexpr int PIECES = SLICE_BYTES / 16;
    const uint4 *from = (const uint4 *)p.weights + blockIdx.y * PIECES + threadIdx.x;
    UNROLL
    for (int i = 0; i < ROWS * PIECES; i += FV_STEM_THREADS)
        copy_async(to + 16 * (i + threadIdx.x), from + i / PIECES * p.rows * 4 + i % PIECES, 16);
    commit_copies();
}

template <typename T> DEVICE void convolve(const fv_conv_params &p)
{
    const fv_stem_setup &s = p.stem;
    DYNAMIC_SHARED(memory);
    release_dependents();
    const uint32_t weights = (shared_address(memory) + 1023) & ~1023u,
                   ring = weights + ROWS * SLICE_BYTES;
    copy_weights(p, weights);

    const position corner = corner_of(s.tiles, blockIdx.x);
    const position first = {corner.n, 2 * corner.y - s.pad_y, 2 * corner.x - s.pad_x};
    const int rows = 2 * min(s.tiles.height, s.out_height - corner.y) + s.overlaps;
    const int channel = blockIdx.y * 64 + threadIdx.x / 4 * 2, column = threadIdx.x % 4;
    const int outputs = channel < p.out_channels
                            ? (min(s.tiles.width, s.out_width - corner.x) + 3 - column) / 4
                            : 0;
    const float2 bias = *(const float2 *)(p.bias + channel);
    half *to =
        (half *)p.out.data + offset_of(p.out, {corner.n, corner.y, corner.x + column}, channel);
    feeder<T> in = {p,
                    (uint4 *)(memory + (ring - shared_address(memory))),
                    {first.n, 2 * first.y - p.y.pad, 2 * (first.x + (int)threadIdx.x) - p.x.pad}};

    await_inputs();
    typename feeder<T>::line lines[ROWS + 2];
    UNROLL
    for (int i = 0; i < ROWS + 2; i++)
        lines[i] = in.fetch();
    UNROLL
    for (int i = 0; i < ROWS; i++)
        in.stash(lines[i]);
    await_copies<0>();

    pooler pool;
    pool.forget();
    int row = 0;
    ROLLED
    do {
        publish_shared();
        __syncthreads();
        pool.multiply(bias, weights, ring, 2 * row);
        /* Each pair of lines has had a whole step to arrive. */
        UNROLL
        for (int i = ROWS; i < ROWS + 2; i++)
            in.stash(lines[i]);
        if (row + 2 < rows)
            lines[ROWS] = in.fetch(), lines[ROWS + 1] = in.fetch();
        wgmma_wait<0>();
        pin_registers(pool.sums);

        const bool exists = is_within(first.y + row, p.y.out.value);
        if (exists)
            pool.take_row();
        if (row > 0 && (row + s.overlaps) % 2) {
            pool.store(p, first.x + 2 * column, to, outputs);
            to += p.out.y;
            pool.forget();
            if (exists && s.overlaps)
                pool.take_row();
        }
    } while (++row < rows);
}

} // namespace

KERNEL(wide_stem_float, fv_conv_params, FV_STEM_THREADS, FV_WIDE_STEM_BLOCKS)
{
    convolve<float>(p);
}

KERNEL(wide_stem_half, fv_conv_params, FV_STEM_THREADS, FV_WIDE_STEM_BLOCKS)
{
    convolve<half>(p);
}
