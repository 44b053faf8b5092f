/* Moving elements between views, and between types. */
#include "cuda/kernels/copy.h"
#include "cuda/kernels/element.cuh"
#include "cuda/kernels/walk.cuh"

template <int N> DEVICE void copy(const fv_copy_params &p)
{
    const auto run = own_run<2, N>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    float v[N];
    unpack_any(p.in, fetch_any<N>(p.in, run.at[1], run.count), v);
    write_any(p.out, run.at[0], run.count, v);
}

RUN_KERNELS(copy, fv_copy_params, copy)

template <class T, class Value> DEVICE void put(void *to, int at, Value value)
{
    static_cast<T *>(to)[at] = T(value);
}

/* The conversion instruction saturates, but gives NaN the lowest value, where we want 0. */
template <class Value> DEVICE int64_t to_integer(Value value)
{
    return value == value ? int64_t(value) : 0;
}

template <class T> DEVICE void cast_from(const fv_copy_params &p, int to, T value)
{
    void *out = p.out.data;
    switch (p.out_type) {
    case FV_F16:
        return put<half>(out, to, __float2half_rn(float(value)));
    case FV_F32:
        return put<float>(out, to, value);
    case FV_F64:
        return put<double>(out, to, value);
    case FV_BOOL:
        return put<uint8_t>(out, to, value != 0);
    case FV_U8:
    case FV_I8:
        return put<uint8_t>(out, to, to_integer(value));
    case FV_U16:
    case FV_I16:
        return put<uint16_t>(out, to, to_integer(value));
    case FV_U32:
    case FV_I32:
        return put<uint32_t>(out, to, to_integer(value));
    default:
        return put<uint64_t>(out, to, to_integer(value));
    }
}

template <class T> DEVICE T get(const fv_operand &from, int at)
{
    return static_cast<const T *>(from.data)[at];
}

KERNEL(cast_x1, fv_copy_params, 256)
{
    const auto run = own_run<2, 1>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    const int to = run.at[0], from = run.at[1];
    switch (p.in_type) {
    case FV_F16:
    case FV_F32:
        float real[1];
        read(p.in, from, 1, real);
        return cast_from(p, to, real[0]);
    case FV_F64:
        return cast_from(p, to, get<double>(p.in, from));
    case FV_I64:
        return cast_from(p, to, get<int64_t>(p.in, from));
    case FV_U64:
    case FV_U32:
        return cast_from(
            p, to, p.in_type == FV_U64 ? get<uint64_t>(p.in, from) : get<uint32_t>(p.in, from));
    default:
        return cast_from(p, to, int(get_integer({p.in.data, p.in_type}, from)));
    }
}

/* Through shared memory, so that both sides are coalesced whatever their alignment. */
KERNEL(transpose, fv_transpose_params, FV_TRANSPOSE_THREADS)
{
    constexpr int TILE = FV_TRANSPOSE_TILE, LINES = FV_TRANSPOSE_THREADS / TILE;
    __shared__ float tile[TILE][TILE + 1];
    release_dependents();
    const auto corner = locate<4, 1>(p.tiles, blockIdx.x);
    const int rows = p.rows - corner.at[2] * TILE, columns = p.columns - corner.at[3] * TILE;
    const int lane = threadIdx.x % TILE, first = threadIdx.x / TILE;
    await_inputs();

    Fetched<1> got[TILE / LINES] = {};
    UNROLL
    for (int i = 0, column = first; i < TILE / LINES; i++, column += LINES)
        if (lane < rows && column < columns)
            got[i] = fetch<1>(p.in, corner.at[1] + column * p.in.step + lane, 1);
    UNROLL
    for (int i = 0; i < TILE / LINES; i++) {
        float v[1];
        unpack(p.in, got[i], v);
        tile[lane][first + i * LINES] = v[0];
    }
    __syncthreads();

    for (int row = first; row < min(rows, TILE) && lane < columns; row += LINES) {
        const float v[] = {tile[row][lane]};
        write(p.out, corner.at[0] + row * p.out.step + lane, 1, v);
    }
}
