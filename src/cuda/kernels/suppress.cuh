/* The two kernels of suppress.h. */
#ifndef FV_CUDA_KERNELS_SUPPRESS_CUH
#define FV_CUDA_KERNELS_SUPPRESS_CUH

#include "cuda/kernels/sort.cuh"
#include "cuda/kernels/suppress.h"

enum Fate {
    OPEN,
    KEPT,
    DROPPED
};

struct Box {
    float4 sides;
    int group;
};

struct Field {
    int *items;
    float4 *sides;
    int *groups;
    volatile int *fates;
};

DEVICE Field field_of(const fv_contest &contest, int list)
{
    const size_t start = size_t(list) * contest.merge.out.room;
    return {contest.merge.out.items + start, reinterpret_cast<float4 *>(contest.sides) + start,
            contest.groups + start, contest.fates + start};
}

/* A whole kernel, given `box_of(list, item)`. */
template <class Source> DEVICE void list_boxes(const fv_contest &contest, Source box_of)
{
    merge_runs(contest.merge, [&](int list, int rank, const Entry &entry) {
        const Field field = field_of(contest, list);
        const Box box = box_of(list, entry.item);
        field.items[rank] = entry.item, field.fates[rank] = OPEN;
        field.sides[rank] = box.sides, field.groups[rank] = box.group;
    });
    if (blockIdx.x % contest.merge.in_each == 0 && blockIdx.y == 0 && threadIdx.x == 0)
        contest.progress[blockIdx.x / contest.merge.in_each] = {};
}

constexpr int SETTLE_WARPS = FV_SETTLE_THREADS / WARP;
constexpr int ABREAST = 8; /* boxes that a lane looks at in one trip to memory */

/* Whether any rival is kept. Bit i of a lane's `rivals` stands for box `first` + i * WARP. */
DEVICE bool await_rivals(const Field &field, int first, unsigned rivals)
{
    while (__any_sync(ALL_LANES, rivals)) {
        int fates[ABREAST];
        bool has_lost = false;
        UNROLL
        for (int i = 0; i < ABREAST; i++)
            fates[i] = rivals >> i & 1 ? field.fates[first + i * WARP] : int(DROPPED);
        UNROLL
        for (int i = 0; i < ABREAST; i++) {
            has_lost |= fates[i] == KEPT;
            rivals &= ~(unsigned(fates[i] != OPEN) << i);
        }
        if (__any_sync(ALL_LANES, has_lost))
            return true;
        let_others_run();
    }
    return false;
}

template <class Rule> DEVICE Fate fate_of(const Field &field, int rank, Rule hides)
{
    const Box own = {field.sides[rank], field.groups[rank]};
    for (int start = 0; start < rank; start += ABREAST * WARP) {
        const int first = start + threadIdx.x % WARP;
        Box better[ABREAST];
        unsigned rivals = 0;
        UNROLL
        for (int i = 0; i < ABREAST; i++) {
            const int at = min(first + i * WARP, rank);
            better[i] = {field.sides[at], field.groups[at]};
        }
        UNROLL
        for (int i = 0; i < ABREAST; i++)
            rivals |= unsigned((first + i * WARP < rank) & (better[i].group == own.group) &
                               hides(better[i].sides, own.sides))
                      << i;
        if (await_rivals(field, first, rivals))
            return DROPPED;
    }
    return KEPT;
}

/*
 * Starts a kernel whose grid has a column for each list. Blocks take boxes in order of rank, so a
 * warp waits only for warps that are running. Once enough are kept, the rest stay open.
 * True in the one block that finishes last.
 */
template <class Rule> DEVICE bool settle(const fv_contest &contest, Rule hides)
{
    __shared__ int first;
    __shared__ bool is_last;
    fv_progress *progress = &contest.progress[blockIdx.x];
    const Field field = field_of(contest, blockIdx.x);
    release_dependents();
    await_inputs();
    const int size = contest.merge.out.sizes[blockIdx.x];
    const int blocks = min(int(gridDim.y), max(size - 1, 0) / SETTLE_WARPS + 1);
    if (int(blockIdx.y) >= blocks)
        return false;

    for (int next = 0; next < size; __syncthreads()) {
        if (threadIdx.x == 0) {
            const bool is_full =
                next > 0 && *static_cast<volatile int *>(&progress->kept) >= contest.limit;
            first = is_full ? size : atomicAdd(&progress->taken, SETTLE_WARPS);
        }
        __syncthreads();
        const int rank = first + threadIdx.x / WARP;
        /* With a block for every share, none need come back for more. */
        next = blocks * SETTLE_WARPS >= size ? size : first + SETTLE_WARPS;
        if (rank >= size)
            continue;
        const Fate fate = fate_of(field, rank, hides);
        if (threadIdx.x % WARP == 0) {
            field.fates[rank] = fate;
            if (fate == KEPT && next < size)
                atomicAdd(&progress->kept, 1);
        }
    }
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicAdd(&progress->finished, 1) == blocks - 1;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

/* That block then calls `keep(slot, item)` for each survivor, and gets their count. */
template <class Sink> DEVICE int each_survivor(const fv_contest &contest, Sink keep)
{
    __shared__ int counts[SETTLE_WARPS];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const Field field = field_of(contest, blockIdx.x);
    const int size = contest.merge.out.sizes[blockIdx.x];
    int kept = 0;
    for (int first = 0; first < size && kept < contest.limit; first += FV_SETTLE_THREADS) {
        const int rank = first + threadIdx.x, item = field.items[min(rank, size - 1)];
        const bool survives = rank < size && field.fates[rank] == KEPT;
        const unsigned survivors = __ballot_sync(ALL_LANES, survives);
        __syncthreads();
        counts[warp] = __popc(survivors);
        __syncthreads();
        int slot = kept + __popc(survivors & ((1u << lane) - 1));
        UNROLL
        for (int i = 0; i < SETTLE_WARPS; i++)
            slot += i < warp ? counts[i] : 0, kept += counts[i];
        if (survives && slot < contest.limit)
            keep(slot, item);
    }
    return min(kept, contest.limit);
}

#endif
