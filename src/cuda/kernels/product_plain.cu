/* MatMul and Attention in float32. Each thread has 4x4 of a tile, and 16 threads span its rows. */
#include "cuda/kernels/product.cuh"

constexpr int THREADS = FV_PRODUCT_PLAIN_THREADS, SIDE = 4, SPAN = TILE / SIDE;
constexpr int DEPTH = 32, PITCH = TILE + 4;

/* A factor's slice in shared memory: [depth][line], where a line is a row or column of the tile. */
struct alignas(16) Slice {
    float at[DEPTH][PITCH];
};

/* Copies a slice from `matrix`, whose rows are its lines or else its depths. */
DEVICE void stage(const fv_matrix &matrix, bool rows_are_lines, int first_line, int first_depth,
                  Slice &slice)
{
    constexpr int EACH = TILE * DEPTH / THREADS;
    const auto place = [=](int i) { /* adjacent threads go along a row */
                                    const int index = i * THREADS + threadIdx.x;
                                    return rows_are_lines ? make_int2(index / DEPTH, index % DEPTH)
                                                          : make_int2(index % TILE, index / TILE);
    };
    Fetched<1> got[EACH];
    UNROLL
    for (int i = 0; i < EACH; i++) {
        const int line = first_line + place(i).x, depth = first_depth + place(i).y;
        got[i] =
            fetch_element(matrix, rows_are_lines ? line : depth, rows_are_lines ? depth : line);
    }
    UNROLL
    for (int i = 0; i < EACH; i++)
        slice.at[place(i).y][place(i).x] = value_of(matrix, got[i]);
}

DEVICE int own_row()
{
    return threadIdx.x / SPAN * SIDE;
}

DEVICE int own_column()
{
    return threadIdx.x % SPAN * SIDE;
}

/* Between two barriers: after the slices are written, and before they are written again. */
DEVICE void multiply(const Slice &a, const Slice &b, float (&sums)[SIDE][SIDE])
{
    __syncthreads();
#pragma unroll 8
    for (int depth = 0; depth < DEPTH; depth++) {
        float rows[SIDE], columns[SIDE];
        load(&a.at[depth][own_row()], rows);
        load(&b.at[depth][own_column()], columns);
        UNROLL
        for (int i = 0; i < SIDE * SIDE; i++)
            sums[i / SIDE][i % SIDE] += rows[i / SIDE] * columns[i % SIDE];
    }
    __syncthreads();
}

DEVICE void write_tile(const fv_matrix &out, int top, int left, const float (&sums)[SIDE][SIDE])
{
    UNROLL
    for (int i = 0; i < SIDE * SIDE; i++)
        write_element(out, top + own_row() + i / SIDE, left + own_column() + i % SIDE,
                      sums[i / SIDE][i % SIDE]);
}

KERNEL(matmul_plain, fv_matmul_params, THREADS)
{
    __shared__ Slice slices[2];
    release_dependents();
    const auto block = locate<5, 1>(p.blocks, blockIdx.x);
    const fv_matrix a = matrix_at(p.a, block.at[1]), b = matrix_at(p.b, block.at[2]);
    const int top = block.at[3] * TILE, left = block.at[4] * TILE;
    await_inputs();

    float sums[SIDE][SIDE] = {};
    for (int depth = 0; depth < (p.a_is_transposed ? a.rows : a.columns); depth += DEPTH) {
        stage(a, !p.a_is_transposed, top, depth, slices[0]);
        stage(b, p.b_is_transposed, left, depth, slices[1]);
        multiply(slices[0], slices[1], sums);
    }
    write_tile(matrix_at(p.out, block.at[0]), top, left, sums);
}

KERNEL(attention_plain, fv_attention_params, THREADS)
{
    constexpr int PARTS = FV_ATTENTION_MOST_DEPTH / TILE;
    __shared__ Slice slices[2], weights[TILE / DEPTH];
    release_dependents();
    const auto block = locate<6, 1>(p.blocks, blockIdx.x);
    const fv_matrix query = matrix_at(p.query, block.at[1]), key = matrix_at(p.key, block.at[2]);
    const fv_matrix value = matrix_at(p.value, block.at[3]), bias = matrix_at(p.bias, block.at[4]);
    const int top = block.at[5] * TILE;
    await_inputs();

    RunningSoftmax<SPAN> softmax[SIDE];
    float sums[PARTS][SIDE][SIDE] = {};
    for (int first = 0; first < key.rows; first += TILE) {
        float scores[SIDE][SIDE] = {};
        for (int depth = 0; depth < key.columns; depth += DEPTH) {
            stage(query, true, top, depth, slices[0]);
            stage(key, true, first, depth, slices[1]);
            multiply(slices[0], slices[1], scores);
        }
        UNROLL
        for (int i = 0; i < SIDE; i++) {
            score(
                p, bias, top + own_row() + i, [=](int j) { return first + own_column() + j; },
                scores[i]);
            const float decay = softmax[i].weigh(scores[i]);
            UNROLL
            for (int j = 0, column = own_column(); j < SIDE; j++, column++) {
                weights[column / DEPTH].at[column % DEPTH][own_row() + i] = scores[i][j];
                UNROLL
                for (int part = 0; part < PARTS; part++)
                    sums[part][i][j] *= decay;
            }
        }
        UNROLL
        for (int part = 0; part < PARTS; part++) {
#pragma unroll 1
            for (int i = 0; i < TILE / DEPTH && part * TILE < value.columns; i++) {
                stage(value, false, part * TILE, first + i * DEPTH, slices[1]);
                multiply(weights[i], slices[1], sums[part]);
            }
        }
    }

    UNROLL
    for (int i = 0; i < SIDE; i++) {
        const float share = softmax[i].share();
        UNROLL
        for (int part = 0; part < PARTS; part++)
            EACH_OF(sums[part][i], x *= share)
    }
    UNROLL
    for (int part = 0; part < PARTS; part++)
        write_tile(matrix_at(p.out, block.at[0]), top, part * TILE, sums[part]);
}
