/*
 * MatMul and Attention on tensor cores. Each warp has 16 rows of the tile. As mma.sync lays them
 * out, a thread's sums[i] are two adjacent columns of the i-th eight, on a row and 8 rows below it.
 */
#include "cuda/kernels/product.cuh"
#include "cuda/kernels/ptx.cuh"

constexpr int THREADS = FV_PRODUCT_MMA_THREADS;

DEVICE char *shared_memory()
{
    DYNAMIC_SHARED(memory);
    return memory;
}

/* A run of a matrix that is not made of wide halves. */
static __device__ __noinline__ uint4 convert_run(fv_operand from, int at, int count)
{
    float v[FV_RUN] = {};
    if (count > 0)
        read(from, at, count, v);
    UNROLL
    for (int i = 0; i < FV_RUN; i++)
        v[i] = i < count ? v[i] : 0;
    return pack_halves(v);
}

/* A patch of a matrix as halves in shared memory, with zeros where it passes the matrix's edge. */
template <int ROWS, int COLUMNS> struct Patch {
    static constexpr int PITCH = FV_STAGED_BYTES(1, COLUMNS), RUNS = COLUMNS / FV_RUN;
    char bytes[ROWS * PITCH];

    /* Part of the thread's current group of asynchronous copies. */
    DEVICE void fill(const fv_matrix &matrix, int top, int left)
    {
        const int column = threadIdx.x % RUNS * FV_RUN;
        const int width = min(max(matrix.columns - left - column, 0), FV_RUN);
        UNROLL
        for (int i = 0; i < ROWS * RUNS / THREADS; i++) {
            const int row = (i * THREADS + threadIdx.x) / RUNS;
            const int count = top + row < matrix.rows ? width : 0;
            const int at =
                count ? (top + row) * matrix.row_step + (left + column) * matrix.runs.step : 0;
            char *to = bytes + row * PITCH + 2 * column;
            if (is_wide_half<FV_RUN>(matrix.runs))
                copy_async(shared_address(to), static_cast<half *>(matrix.runs.data) + at,
                           2 * count);
            else
                *reinterpret_cast<uint4 *>(to) = convert_run(matrix.runs, at, count);
        }
    }

    /*
     * 16 lines by 16 depths as four 8x8 matrices. A left factor takes them lines first, and a right
     * one depths first.
     */
    DEVICE void load(uint32_t (&m)[4], bool is_left, bool rows_are_lines, int line, int depth) const
    {
        const int lane = threadIdx.x % WARP, first = lane & 8, second = lane / 16 * 8;
        line += is_left ? first : second;
        depth += is_left ? second : first;
        const uint32_t start = shared_address(bytes) + lane % 8 * PITCH;
        if (rows_are_lines)
            load_matrices(m, start + line * PITCH + 2 * depth);
        else
            load_matrices_transposed(m, start + depth * PITCH + 2 * line);
    }
};

/* sums += `a` times 16 depths of the right factor. */
template <int EIGHTS, class Right>
DEVICE void multiply(float (&sums)[EIGHTS][4], const uint32_t (&a)[4], const Right &right,
                     bool rows_are_lines, int depth)
{
    UNROLL
    for (int i = 0; i < EIGHTS; i += 2) {
        uint32_t b[4];
        right.load(b, false, rows_are_lines, 8 * i, depth);
        mma(sums[i], a, b[0], b[1]);
        mma(sums[i + 1], a, b[2], b[3]);
    }
}

DEVICE int warp_row()
{
    return threadIdx.x / WARP * 16;
}

DEVICE int own_row()
{
    return warp_row() + threadIdx.x % WARP / 4;
}

DEVICE int own_column()
{
    return threadIdx.x % 4 * 2;
}

static __device__ __noinline__ void write_apart(fv_matrix out, int row, int column, float a,
                                                float b)
{
    write_element(out, row, column, a);
    write_element(out, row, column + 1, b);
}

template <int EIGHTS>
DEVICE void write_tile(const fv_matrix &out, int top, int left, const float (&sums)[EIGHTS][4],
                       float upper_gain, float lower_gain)
{
    UNROLL
    for (int i = 0; i < 2 * EIGHTS; i++) {
        const int row = top + own_row() + i % 2 * 8, column = left + i / 2 * 8 + own_column();
        const float gain = i % 2 ? lower_gain : upper_gain;
        const float a = gain * sums[i / 2][i % 2 * 2], b = gain * sums[i / 2][i % 2 * 2 + 1];
        if (is_wide_half<FV_RUN>(out.runs) && holds(out, row, column + 1))
            static_cast<uint32_t *>(out.runs.data)[(row * out.row_step + column) / 2] =
                pack_halves(a, b);
        else if (holds(out, row, column))
            write_apart(out, row, column, a, b);
    }
}

KERNEL(matmul_mma, fv_matmul_params, THREADS)
{
    auto *stages = reinterpret_cast<Patch<TILE, TILE>(*)[2]>(shared_memory());
    release_dependents();
    const auto block = locate<5, 1>(p.blocks, blockIdx.x);
    const fv_matrix a = matrix_at(p.a, block.at[1]), b = matrix_at(p.b, block.at[2]);
    const int top = block.at[3] * TILE, left = block.at[4] * TILE;
    const int steps = ((p.a_is_transposed ? a.rows : a.columns) - 1) / TILE + 1;
    await_inputs();

    float sums[TILE / 8][4] = {};
    for (int step = -1; step < steps; step++) {
        await_copies<0>();
        __syncthreads();
        if (const int next = step + 1, depth = next * TILE; next < steps) {
            stages[next % 2][0].fill(a, p.a_is_transposed ? depth : top,
                                     p.a_is_transposed ? top : depth);
            stages[next % 2][1].fill(b, p.b_is_transposed ? left : depth,
                                     p.b_is_transposed ? depth : left);
            commit_copies();
        }
        UNROLL
        for (int depth = 0; depth < TILE && step >= 0; depth += 16) {
            uint32_t rows[4];
            stages[step % 2][0].load(rows, true, !p.a_is_transposed, warp_row(), depth);
            multiply(sums, rows, stages[step % 2][1], p.b_is_transposed, depth);
        }
    }
    write_tile(matrix_at(p.out, block.at[0]), top, left, sums, 1, 1);
}

/* Flash attention: the scores of a tile of keys live only in registers. */
template <int DEPTH> struct Attention {
    static constexpr int KEYS = FV_ATTENTION_KEYS(DEPTH), STAGES = FV_ATTENTION_STAGES(DEPTH);

    struct Shared {
        Patch<TILE, DEPTH> queries;
        Patch<KEYS, DEPTH> keys[STAGES], values[STAGES];
    };
    static_assert(sizeof(Shared) == FV_ATTENTION_MMA_SHARED(DEPTH));

    RunningSoftmax<4> softmax[2]; /* of the upper row and the lower */
    float sums[DEPTH / 8][4] = {};

    DEVICE void take_in(const fv_attention_params &p, const fv_matrix &bias, const Shared &shared,
                        int top, int step)
    {
        float products[KEYS / 8][4] = {};
        UNROLL
        for (int depth = 0; depth < DEPTH; depth += 16) {
            uint32_t queries[4];
            shared.queries.load(queries, true, true, warp_row(), depth);
            multiply(products, queries, shared.keys[step % STAGES], true, depth);
        }

        uint32_t weights[KEYS / 16][4];
        const int first = step * KEYS + own_column();
        UNROLL
        for (int lower = 0; lower < 2; lower++) {
            float scores[KEYS / 4];
            UNROLL
            for (int i = 0; i < KEYS / 4; i++)
                scores[i] = products[i / 2][2 * lower + i % 2];
            score(
                p, bias, top + own_row() + 8 * lower,
                [=](int i) { return first + i / 2 * 8 + i % 2; }, scores);
            const float decay = softmax[lower].weigh(scores);
            UNROLL
            for (int i = 0; i < KEYS / 8; i++)
                weights[i / 2][i % 2 * 2 + lower] = pack_halves(scores[2 * i], scores[2 * i + 1]);
            UNROLL
            for (int i = 0; i < DEPTH / 4; i++)
                sums[i / 2][2 * lower + i % 2] *= decay;
        }
        UNROLL
        for (int i = 0; i < KEYS / 16; i++)
            multiply(sums, weights[i], shared.values[step % STAGES], false, 16 * i);
    }

    DEVICE void run(const fv_attention_params &p)
    {
        Shared &shared = *reinterpret_cast<Shared *>(shared_memory());
        release_dependents();
        const auto block = locate<6, 1>(p.blocks, blockIdx.x);
        const fv_matrix key = matrix_at(p.key, block.at[2]),
                        value = matrix_at(p.value, block.at[3]);
        const fv_matrix bias = matrix_at(p.bias, block.at[4]);
        const int top = block.at[5] * TILE, steps = (key.rows - 1) / KEYS + 1;
        await_inputs();

        shared.queries.fill(matrix_at(p.query, block.at[1]), top, 0);
        for (int next = 0, step = 1 - STAGES; step < steps; next++, step++) {
            await_copies<STAGES - 2>();
            __syncthreads();
            if (next < steps) {
                shared.keys[next % STAGES].fill(key, next * KEYS, 0);
                shared.values[next % STAGES].fill(value, next * KEYS, 0);
            }
            commit_copies();
            if (step >= 0 && top + warp_row() < p.query.rows)
                take_in(p, bias, shared, top, step);
        }
        const float upper = softmax[0].share(), lower = softmax[1].share();
        write_tile(matrix_at(p.out, block.at[0]), top, 0, sums, upper, lower);
    }
};

#define ATTENTION(depth)                                        \
    KERNEL(attention_mma_##depth, fv_attention_params, THREADS) \
    {                                                           \
        Attention<depth>().run(p);                              \
    }

ATTENTION(32)
ATTENTION(64)
ATTENTION(128)
