/* Merging sorted runs, and TopK. */
#include "cuda/kernels/sort.cuh"
#include "cuda/kernels/walk.cuh"

constexpr int WARPS = FV_MERGE_THREADS / WARP, SEARCHES = FV_MERGE_WAYS / WARPS;

/* The keys above `key` in this warp's runs. The binary searches go abreast, to wait together. */
DEVICE int count_above(const fv_runs &in, int first_run, const int (&sizes)[SEARCHES], uint64_t key)
{
    const uint64_t *keys = in.keys + size_t(first_run) * in.room;
    int longest = 0, above[SEARCHES] = {}, total = 0;
    UNROLL
    for (int i = 0; i < SEARCHES; i++)
        longest = max(longest, sizes[i]);
    for (int step = longest ? 1 << (31 - __clz(longest)) : 0; step > 0; step /= 2) {
        UNROLL
        for (int i = 0; i < SEARCHES; i++) {
            const bool is_inside = above[i] + step <= sizes[i];
            const size_t at = is_inside ? size_t(i * WARPS) * in.room + above[i] + step - 1 : 0;
            above[i] += is_inside & (keys[at] > key) ? step : 0;
        }
    }
    UNROLL
    for (int i = 0; i < SEARCHES; i++)
        total += above[i];
    return total;
}

DEVICE int sum_over_warps(int (&parts)[WARPS][WARP], int part)
{
    __syncthreads();
    parts[threadIdx.x / WARP][threadIdx.x % WARP] = part;
    __syncthreads();
    int sum = 0;
    UNROLL
    for (int warp = 0; warp < WARPS; warp++)
        sum += parts[warp][threadIdx.x % WARP];
    return sum;
}

/*
 * A column of the grid has one run. Lanes hold adjacent keys of it, whose searches mostly go the
 * same way, and warps share out the runs to be searched.
 */
KERNEL(merge_runs, fv_merge_params, FV_MERGE_THREADS)
{
    __shared__ int parts[WARPS][WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, run = blockIdx.x;
    const int list = run / p.in_each, group = run % p.in_each / p.ways;
    const int first = list * p.in_each + group * p.ways, target = list * p.out_each + group;
    const int ways = min(p.ways, p.in_each - group * p.ways);
    release_dependents();
    await_inputs();

    const int size = p.in.sizes[run];
    int sizes[SEARCHES], all = 0;
    UNROLL
    for (int i = 0; i < SEARCHES; i++) {
        sizes[i] = warp + i * WARPS < ways ? p.in.sizes[first + warp + i * WARPS] : 0;
        all += sizes[i];
    }
    if (run == first && blockIdx.y == 0)
        p.out.sizes[target] = min(sum_over_warps(parts, all), p.out.room);

    for (int start = blockIdx.y * WARP; start < size; start += gridDim.y * WARP) {
        const size_t from = size_t(run) * p.in.room + min(start + lane, size - 1);
        const Entry own = {p.in.keys[from], p.in.items[from]};
        const int rank = sum_over_warps(parts, count_above(p.in, first + warp, sizes, own.key));
        if (warp == 0 && start + lane < size && rank < p.out.room) {
            p.out.keys[size_t(target) * p.out.room + rank] = own.key;
            p.out.items[size_t(target) * p.out.room + rank] = own.item;
        }
        if (__shfl_sync(ALL_LANES, rank, 0) >= p.out.room)
            return;
    }
}

KERNEL(top_k_sort, fv_top_k_params, FV_SORT_THREADS)
{
    sort_runs(p.sorting, [&](int line, int position) {
        float x[1];
        read(p.in, locate<3, 1>(p.lines, line).at[2] + position * p.in.step, 1, x);
        const unsigned bits = ordered_bits(x[0]);
        return Entry{key_of(p.largest ? bits : ~bits, position), position};
    });
}

KERNEL(top_k_write, fv_top_k_params, FV_MERGE_THREADS)
{
    const unsigned index = blockIdx.x * FV_MERGE_THREADS + threadIdx.x, place = index % p.best.room;
    const auto line = locate<3, 1>(p.lines, index / p.best.room);
    release_dependents();
    if (line.count == 0)
        return;
    await_inputs();
    const int position = p.best.items[index];
    float x[1];
    read(p.in, line.at[2] + position * p.in.step, 1, x);
    write(p.values, line.at[0] + int(place) * p.values.step, 1, x);
    static_cast<int64_t *>(p.indices.data)[line.at[1] + int(place) * p.indices.step] = position;
}
