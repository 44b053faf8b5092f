/* The three kernels of suppress.h. Each column of their grids has one list. */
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

/* The block's own list. */
struct Field {
    const int *items;
    float4 *sides;
    int *groups;
    volatile int *fates;
    int size;
};

DEVICE Field await_field(const fv_contest &contest)
{
    const size_t start = size_t(blockIdx.x) * contest.ranked.room;
    release_dependents();
    await_inputs();
    return {contest.ranked.items + start, reinterpret_cast<float4 *>(contest.sides) + start,
            contest.groups + start, contest.fates + start, contest.ranked.sizes[blockIdx.x]};
}

template <class Source> DEVICE void list_boxes(const fv_contest &contest, Source box_of_item)
{
    const Field field = await_field(contest);
    const int first = blockIdx.y * FV_LIST_THREADS + threadIdx.x;
    if (first == 0)
        contest.progress[blockIdx.x] = {0, 0};
    for (int rank = first; rank < field.size; rank += gridDim.y * FV_LIST_THREADS) {
        const Box box = box_of_item(field.items[rank]);
        field.sides[rank] = box.sides, field.groups[rank] = box.group, field.fates[rank] = OPEN;
    }
}

constexpr int ABREAST = 4; /* boxes that a lane looks at in one trip to memory */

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
 * Blocks take boxes in order of rank, so a warp waits only for warps that are running. Once
 * enough are kept, the rest stay open.
 */
template <class Rule> DEVICE void settle(const fv_contest &contest, Rule hides)
{
    constexpr int WARPS = FV_SETTLE_THREADS / WARP;
    __shared__ int first;
    fv_progress *progress = &contest.progress[blockIdx.x];
    const Field field = await_field(contest);
    for (int next = blockIdx.y * WARPS; next < field.size; __syncthreads()) {
        if (threadIdx.x == 0) {
            const bool is_full = *static_cast<volatile int *>(&progress->kept) >= contest.limit;
            first = is_full ? field.size : atomicAdd(&progress->taken, WARPS);
        }
        __syncthreads();
        const int rank = first + threadIdx.x / WARP;
        next = first + WARPS;
        if (rank >= field.size)
            continue;
        const Fate fate = fate_of(field, rank, hides);
        if (threadIdx.x % WARP == 0) {
            field.fates[rank] = fate;
            atomicAdd(&progress->kept, fate == KEPT);
        }
    }
}

/* One block calls `keep(slot, item)` for each survivor, and gets their count. */
template <class Sink> DEVICE int each_survivor(const fv_contest &contest, Sink keep)
{
    constexpr int WARPS = FV_SURVIVOR_THREADS / WARP;
    __shared__ int counts[WARPS];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const Field field = await_field(contest);
    int kept = 0;
    for (int first = 0; first < field.size && kept < contest.limit; first += FV_SURVIVOR_THREADS) {
        const int rank = first + threadIdx.x, item = field.items[min(rank, field.size - 1)];
        const bool survives = rank < field.size && field.fates[rank] == KEPT;
        const unsigned survivors = __ballot_sync(ALL_LANES, survives);
        __syncthreads();
        counts[warp] = __popc(survivors);
        __syncthreads();
        int slot = kept + __popc(survivors & ((1u << lane) - 1));
        UNROLL
        for (int i = 0; i < WARPS; i++)
            slot += i < warp ? counts[i] : 0, kept += counts[i];
        if (survives && slot < contest.limit)
            keep(slot, item);
    }
    return min(kept, contest.limit);
}

#endif
