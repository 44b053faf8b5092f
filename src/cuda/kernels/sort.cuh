/* The stages of sort.h. */
#ifndef FV_CUDA_KERNELS_SORT_CUH
#define FV_CUDA_KERNELS_SORT_CUH

#include "cuda/kernels/common.cuh"
#include "cuda/kernels/sort.h"

/* A key of 0 stands for no entry. */
struct Entry {
    uint64_t key;
    int item;
};

/* Larger for a larger number. The two zeros are equal, and NaN is above all. */
DEVICE unsigned ordered_bits(float x)
{
    const unsigned bits = __float_as_uint(x + 0.0f);
    return x != x ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;
}

/* Among equals, the lower `order` comes first. */
DEVICE uint64_t key_of(unsigned merit, int order)
{
    return uint64_t(merit) << 32 | (order ^ 0x7fffffffu);
}

struct Exchange {
    uint64_t keys[FV_SORT_THREADS];
    int items[FV_SORT_THREADS];

    /* The entry of another thread. */
    DEVICE Entry through_memory(const Entry &own, int thread)
    {
        __syncthreads();
        keys[threadIdx.x] = own.key, items[threadIdx.x] = own.item;
        __syncthreads();
        return {keys[thread], items[thread]};
    }

    DEVICE Entry across(const Entry &own, int bit)
    {
        if (bit >= WARP)
            return through_memory(own, threadIdx.x ^ bit);
        const uint64_t high = __shfl_xor_sync(ALL_LANES, unsigned(own.key >> 32), bit);
        return {high << 32 | __shfl_xor_sync(ALL_LANES, unsigned(own.key), bit),
                __shfl_xor_sync(ALL_LANES, own.item, bit)};
    }
};

/* Batcher's bitonic network, within each `size` adjacent threads. */
DEVICE Entry sort_threads(Exchange &exchange, Entry own, int size)
{
    const int place = threadIdx.x & (size - 1);
    for (int span = 2; span <= size; span *= 2) {
        for (int bit = span / 2; bit > 0; bit /= 2) {
            const Entry other = exchange.across(own, bit);
            const bool wants_larger = !(place & bit) == !(place & span);
            if (wants_larger ? other.key > own.key : other.key < own.key)
                own = other;
        }
    }
    return own;
}

/* A whole kernel, given `entry_at(list, position)`. */
template <class Source> DEVICE void sort_runs(const fv_sorting &sorting, Source entry_at)
{
    __shared__ Exchange exchange;
    const fv_runs &out = sorting.out;
    const int size = 1 << sorting.run_bits, place = threadIdx.x & (size - 1);
    const int run =
        blockIdx.x * (FV_SORT_THREADS >> sorting.run_bits) + (threadIdx.x >> sorting.run_bits);
    int list = run;
    const int position = peel(list, sorting.runs_in_list) * size + place;
    release_dependents();
    await_inputs();

    Entry own = run < out.count && position < sorting.length ? entry_at(list, position) : Entry{};
    if (__syncthreads_or(own.key != 0))
        own = sort_threads(exchange, own, size);
    const Entry next = exchange.through_memory(own, (threadIdx.x + 1) % FV_SORT_THREADS);
    if (run >= out.count || place >= out.room)
        return;
    if (own.key) {
        out.keys[size_t(run) * out.room + place] = own.key;
        out.items[size_t(run) * out.room + place] = own.item;
    }
    if (own.key ? place == out.room - 1 || !next.key : place == 0)
        out.sizes[run] = own.key ? place + 1 : 0;
}

constexpr int MERGE_WARPS = FV_MERGE_THREADS / WARP, SEARCHES = FV_MERGE_WAYS / MERGE_WARPS;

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
            const size_t at =
                is_inside ? size_t(i * MERGE_WARPS) * in.room + above[i] + step - 1 : 0;
            above[i] += is_inside & (keys[at] > key) ? step : 0;
        }
    }
    UNROLL
    for (int i = 0; i < SEARCHES; i++)
        total += above[i];
    return total;
}

DEVICE int sum_over_warps(int (&parts)[MERGE_WARPS][WARP], int part)
{
    __syncthreads();
    parts[threadIdx.x / WARP][threadIdx.x % WARP] = part;
    __syncthreads();
    int sum = 0;
    UNROLL
    for (int warp = 0; warp < MERGE_WARPS; warp++)
        sum += parts[warp][threadIdx.x % WARP];
    return sum;
}

/*
 * A whole kernel, which calls `place(run, rank, entry)` for the runs that it makes, and sets their
 * sizes. A column of the grid has one run. Lanes hold adjacent keys of it, whose searches mostly go
 * the same way, and warps share out the runs to be searched.
 */
template <class Sink> DEVICE void merge_runs(const fv_merge_params &p, Sink place)
{
    __shared__ int parts[MERGE_WARPS][WARP];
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
        sizes[i] = warp + i * MERGE_WARPS < ways ? p.in.sizes[first + warp + i * MERGE_WARPS] : 0;
        all += sizes[i];
    }
    if (run == first && blockIdx.y == 0)
        p.out.sizes[target] = min(sum_over_warps(parts, all), p.out.room);

    for (int start = blockIdx.y * WARP; start < size; start += gridDim.y * WARP) {
        const size_t from = size_t(run) * p.in.room + min(start + lane, size - 1);
        const Entry own = {p.in.keys[from], p.in.items[from]};
        const int rank = sum_over_warps(parts, count_above(p.in, first + warp, sizes, own.key));
        if (warp == 0 && start + lane < size && rank < p.out.room)
            place(target, rank, own);
        if (__shfl_sync(ALL_LANES, rank, 0) >= p.out.room)
            return;
    }
}

#endif
