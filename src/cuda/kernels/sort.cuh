/* The first stage of sort.h. */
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

#endif
