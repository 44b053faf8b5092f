/* What the plain and the tensor-core products share. */
#ifndef FV_CUDA_KERNELS_PRODUCT_CUH
#define FV_CUDA_KERNELS_PRODUCT_CUH

#include "cuda/kernels/product.h"
#include "cuda/kernels/walk.cuh"

constexpr int TILE = FV_PRODUCT_TILE;

/* One matrix of a batch. */
DEVICE fv_matrix matrix_at(fv_matrix matrix, int offset)
{
    char *start = static_cast<char *>(matrix.runs.data);
    matrix.runs.data = start ? start + int64_t(offset) * (matrix.runs.is_half ? 2 : 4) : nullptr;
    return matrix;
}

DEVICE bool holds(const fv_matrix &matrix, int row, int column)
{
    return row < matrix.rows && column < matrix.columns;
}

/* Zero outside the matrix. */
DEVICE Fetched<1> fetch_element(const fv_matrix &matrix, int row, int column)
{
    if (!holds(matrix, row, column))
        return {};
    return fetch<1>(matrix.runs, row * matrix.row_step + column * matrix.runs.step, 1);
}

DEVICE float value_of(const fv_matrix &matrix, const Fetched<1> &got)
{
    float one[1];
    unpack(matrix.runs, got, one);
    return one[0];
}

DEVICE void write_element(const fv_matrix &matrix, int row, int column, float value)
{
    const float one[] = {value};
    if (holds(matrix, row, column))
        write(matrix.runs, row * matrix.row_step + column * matrix.runs.step, 1, one);
}

/* One query's softmax, taken a tile of keys at a time by LANES adjacent threads. */
template <int LANES> struct RunningSoftmax {
    float top = -INFINITY, sum = 0; /* `sum` is this thread's part */

    /* Turns scores into weights, and returns what the earlier weights must be multiplied by. */
    template <int N> DEVICE float weigh(float (&scores)[N])
    {
        const float old = top;
        EACH_OF(scores, top = fmaxf(top, x))
        UNROLL
        for (int bit = 1; bit < LANES; bit *= 2)
            top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, bit));
        const float base = top == -INFINITY ? 0 : top, decay = __expf(old - base);
        sum *= decay;
        EACH_OF(scores, sum += x = __expf(x - base))
        return decay;
    }

    /* What the weighted sums are finally multiplied by. */
    DEVICE float share() const
    {
        float total = sum;
        UNROLL
        for (int bit = 1; bit < LANES; bit *= 2)
            total += __shfl_xor_sync(ALL_LANES, total, bit);
        return total == 0 ? 0 : 1 / total;
    }
};

/* Makes a query's products with keys key_of(0), key_of(1), ... into scores. */
template <int N, class KeyOf>
DEVICE void score(const fv_attention_params &p, const fv_matrix &bias, int query, KeyOf key_of,
                  float (&products)[N])
{
    Fetched<1> got[N] = {};
    if (bias.runs.data) {
        UNROLL
        for (int i = 0; i < N; i++)
            got[i] = fetch_element(bias, query, key_of(i));
    }
    UNROLL
    for (int i = 0; i < N; i++)
        products[i] =
            key_of(i) < p.key.rows ? p.scale * products[i] + value_of(bias, got[i]) : -INFINITY;
}

#endif
