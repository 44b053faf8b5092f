/* From a detector's heads to its answers: listing candidates, and non-maximum suppression. */
#include "cuda/kernels/common.cuh"
#include "cuda/kernels/frame.h"

DEVICE fv_candidate *candidate_at(const fv_candidate_lists &lists, int image, int index)
{
    const size_t size = sizeof(fv_candidate) + lists.extra_count * sizeof(float);
    const size_t slot = size_t(image) * lists.capacity + index;
    return reinterpret_cast<fv_candidate *>(static_cast<char *>(lists.records) + slot * size);
}

DEVICE float *extras_of(fv_candidate *candidate)
{
    return reinterpret_cast<float *>(candidate + 1);
}

KERNEL(empty_lists, fv_candidate_lists, FV_COLLECT_THREADS)
{
    release_dependents();
    await_inputs();
    for (int image = threadIdx.x; image < p.images; image += FV_COLLECT_THREADS)
        p.counts[image] = 0;
}

/* Each row of the grid has its own image. */
DEVICE float cell(const fv_rows &rows, int row, int column)
{
    float one[1];
    load(rows.data, rows.dtype == FV_F16,
         blockIdx.y * rows.image_stride + row * rows.row_stride + column * rows.column_stride, one);
    return one[0];
}

DEVICE float score_row(const fv_collect_job &job, int row, int team, int &class_id)
{
    const int member = threadIdx.x & (team - 1);
    float best = cell(job.scores, row, class_id = job.first_class);
#pragma unroll 4
    for (int c = job.first_class + 1 + member; c < job.end_class; c += team) {
        const float value = cell(job.scores, row, c);
        class_id = value > best ? c : class_id;
        best = value > best ? value : best;
    }
    for (int bit = 1; bit < team; bit *= 2) {
        const float value = __shfl_xor_sync(ALL_LANES, best, bit);
        const int c = __shfl_xor_sync(ALL_LANES, class_id, bit);
        if (value > best || (value == best && c < class_id))
            best = value, class_id = c;
    }
    if (job.score_kind != FV_SCORE_SOFTMAX)
        return job.score_kind == FV_SCORE_SIGMOID ? sigmoid(best) : best;

    float sum = 0;
    for (int c = member; c < job.columns; c += team)
        sum += __expf(cell(job.scores, row, c) - best);
    for (int bit = 1; bit < team; bit *= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, bit);
    return 1 / sum;
}

DEVICE void decode_box(const fv_collect_job &job, int row, float (&box)[4])
{
    float anchor[4] = {0, 0, 1, 1};
    if (job.anchors)
        load(job.anchors + 4 * int64_t(row), anchor);
    UNROLL
    for (int axis = 0; axis < 2; axis++) {
        const float a = cell(job.boxes, row, axis) * job.gain[axis];
        const float b = cell(job.boxes, row, axis + 2) * job.gain[axis + 2];
        const float origin = anchor[axis], extent = anchor[axis + 2], point = origin + a * extent;
        const float reach = (job.box_kind == FV_BOX_CENTRE_EXP ? expf(b) : b) * extent / 2;
        box[axis] = job.box_kind == FV_BOX_CORNERS ? point : point - reach;
        box[axis + 2] = job.box_kind == FV_BOX_CORNERS ? origin + b * extent : point + reach;
    }
}

KERNEL(collect, fv_collect_params, FV_COLLECT_THREADS)
{
    const fv_collect_job &job = p.job;
    const int team = 1 << p.team_bits;
    const int own = blockIdx.x * (FV_COLLECT_THREADS >> p.team_bits) + (threadIdx.x >> p.team_bits);
    const int row = min(own, job.rows - 1); /* the rest still take part in shuffles */
    release_dependents();
    await_inputs();

    int class_id;
    const float objectness = job.objectness.data ? cell(job.objectness, row, 0) : 1;
    const float product = score_row(job, row, team, class_id) * objectness;
    const float score = job.square_root ? sqrtf(product) : product;
    if (own != row || threadIdx.x & (team - 1) || !(score > job.threshold))
        return;

    fv_candidate found = {{}, score, job.class_base + class_id, job.row_base + row};
    decode_box(job, row, found.box);
    fv_candidate *slot =
        candidate_at(job.out, blockIdx.y, atomicAdd(&job.out.counts[blockIdx.y], 1));
    *slot = found;
    for (int i = 0; i < job.out.extra_count; i++)
        extras_of(slot)[i] = cell(job.extras, row, i);
}

/*
 * Suppression, a block an image. Candidates come best first in batches, one to a thread, so a full
 * list ends the work without the rest ever being sorted.
 */
constexpr int BATCH = FV_SUPPRESS_THREADS, BATCH_BITS = 9, CACHED = 1024;
static_assert(1 << BATCH_BITS == BATCH, "the histogram has a bin for each thread");

struct Box {
    float4 sides;
    int class_id;
};

struct Suppression {
    uint64_t keys[BATCH];
    int indices[BATCH], bins[BATCH], warp_sums[BATCH / WARP];
    float4 kept_sides[CACHED]; /* the output list may be far away, in host memory */
    int kept_classes[CACHED];
    int kept_after[BATCH / WARP];
    int taken, fitting_bins;
    unsigned lowest, highest;
};

/* Keys from `low` to `high`, both included. */
struct Range {
    uint64_t low, high;
};

/* Unique, and larger for a better candidate. */
DEVICE uint64_t key_of(const fv_suppress_job &p, int index)
{
    const fv_candidate *candidate = candidate_at(p.in, blockIdx.x, index);
    const unsigned bits = __float_as_uint(candidate->score + 0.0f); /* -0 is 0 */
    return uint64_t(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | (candidate->row ^ 0x7fffffffu);
}

DEVICE Box box_of(const fv_candidate *candidate)
{
    const float *box = candidate->box;
    return {make_float4(box[0], box[1], box[2], box[3]), candidate->class_id};
}

DEVICE float area(float left, float top, float right, float bottom)
{
    return __fmul_rn(fmaxf(right - left, 0), fmaxf(bottom - top, 0));
}

DEVICE bool hides(const fv_suppress_job &p, const Box &kept, const Box &other)
{
    const float4 a = kept.sides, b = other.sides;
    const float both = area(fmaxf(a.x, b.x), fmaxf(a.y, b.y), fminf(a.z, b.z), fminf(a.w, b.w));
    const float either = area(a.x, a.y, a.z, a.w) + area(b.x, b.y, b.z, b.w) - both;
    return (p.any_class || kept.class_id == other.class_id) && both > p.iou * either;
}

DEVICE Range range_of_keys(const fv_suppress_job &p, Suppression &s, int count)
{
    s.lowest = ~0u, s.highest = 0;
    __syncthreads();
    unsigned lowest = ~0u, highest = 0;
    for (int i = threadIdx.x; i < count; i += BATCH) {
        const unsigned score = key_of(p, i) >> 32;
        lowest = min(lowest, score), highest = max(highest, score);
    }
    atomicMin(&s.lowest, lowest);
    atomicMax(&s.highest, highest);
    __syncthreads();
    return {uint64_t(s.lowest) << 32, uint64_t(s.highest) << 32 | ~0u};
}

/* The sum of the bins up to this thread's own. */
DEVICE int running_total(Suppression &s)
{
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int total = s.bins[threadIdx.x];
    for (int reach = 1; reach < WARP; reach *= 2) {
        const int below = __shfl_sync(ALL_LANES, total, lane - reach);
        total += lane >= reach ? below : 0;
    }
    if (lane == WARP - 1)
        s.warp_sums[warp] = total;
    __syncthreads();
    for (int i = 0; i < warp; i++)
        total += s.warp_sums[i];
    return total;
}

/* The top of `range`, which holds more than a batch, cut to hold from one key to a batch. */
DEVICE Range best_part(const fv_suppress_job &p, Suppression &s, int count, Range range)
{
    for (;;) {
        const int shift = max(64 - __clzll(range.high - range.low) - BATCH_BITS, 0);
        s.bins[threadIdx.x] = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < count; i += BATCH) {
            const uint64_t key = key_of(p, i);
            if (key >= range.low && key <= range.high)
                atomicAdd(&s.bins[(range.high - key) >> shift], 1);
        }
        __syncthreads();
        const int total = running_total(s), before = total - s.bins[threadIdx.x];
        if (before <= BATCH && total > BATCH)
            s.fitting_bins = threadIdx.x, s.taken = before;
        __syncthreads();

        const uint64_t overflowing = range.high - (uint64_t(s.fitting_bins) << shift);
        if (s.taken > 0)
            return {overflowing + 1, range.high};
        /* The best keys crowd one bin, so look closer at that. */
        range = {overflowing - min(overflowing - range.low, (uint64_t(1) << shift) - 1),
                 overflowing};
    }
}

/* Puts the candidates within `range` in `s.indices`, best first, and returns their number. */
DEVICE int sort_batch(const fv_suppress_job &p, Suppression &s, int count, Range range)
{
    __syncthreads();
    s.taken = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += BATCH) {
        const uint64_t key = key_of(p, i);
        if (key >= range.low && key <= range.high) {
            const int slot = atomicAdd(&s.taken, 1);
            s.keys[slot] = key, s.bins[slot] = i;
        }
    }
    __syncthreads();
    const int size = s.taken;
    if (int(threadIdx.x) < size) {
        int rank = 0;
        for (int i = 0; i < size; i++)
            rank += s.keys[i] > s.keys[threadIdx.x];
        s.indices[rank] = s.bins[threadIdx.x];
    }
    __syncthreads();
    return size;
}

/* Greedy suppression among a warp's lanes. Returns the mask of those that remain. */
DEVICE unsigned settle_warp(const fv_suppress_job &p, const Box &own, bool is_alive)
{
    unsigned kept = 0;
    for (unsigned left = __ballot_sync(ALL_LANES, is_alive); left;) {
        const int leader = __ffs(left) - 1;
        const auto take = [=](auto value) { return __shfl_sync(ALL_LANES, value, leader); };
        const float4 a = own.sides;
        const Box best = {make_float4(take(a.x), take(a.y), take(a.z), take(a.w)),
                          take(own.class_id)};
        kept |= 1u << leader;
        left &= ~(kept | __ballot_sync(ALL_LANES, hides(p, best, own)));
    }
    return kept;
}

DEVICE void keep(const fv_suppress_job &p, Suppression &s, int slot, fv_candidate *candidate)
{
    const fv_candidate copy = *candidate;
    if (slot < CACHED)
        s.kept_sides[slot] = box_of(&copy).sides, s.kept_classes[slot] = copy.class_id;
    fv_candidate *to = candidate_at(p.out, blockIdx.x, slot);
    *to = copy;
    for (int i = 0; i < p.in.extra_count; i++)
        extras_of(to)[i] = extras_of(candidate)[i];
}

/* Warps take turns, and later ones catch up with what each keeps. Returns how many are kept now. */
DEVICE int suppress_batch(const fv_suppress_job &p, Suppression &s, int size, int kept)
{
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    bool is_alive = int(threadIdx.x) < size;
    fv_candidate *candidate = candidate_at(p.in, blockIdx.x, s.indices[is_alive ? threadIdx.x : 0]);
    const Box own = box_of(candidate);

    for (int turn = 0, seen = 0; turn * WARP < size && kept < p.out.capacity; turn++) {
        for (; is_alive && seen < kept; seen++)
            is_alive = !hides(p,
                              seen < CACHED ? Box{s.kept_sides[seen], s.kept_classes[seen]}
                                            : box_of(candidate_at(p.out, blockIdx.x, seen)),
                              own);
        if (warp == turn) {
            const unsigned remaining = settle_warp(p, own, is_alive);
            const int slot = kept + __popc(remaining & ((1u << lane) - 1));
            if (remaining >> lane & 1 && slot < p.out.capacity)
                keep(p, s, slot, candidate);
            s.kept_after[turn] = min(kept + __popc(remaining), p.out.capacity);
            is_alive = false;
        }
        __syncthreads();
        kept = s.kept_after[turn];
    }
    return kept;
}

KERNEL(suppress, fv_suppress_job, FV_SUPPRESS_THREADS)
{
    __shared__ Suppression s;
    release_dependents();
    await_inputs();
    const int count = p.in.counts[blockIdx.x];
    Range rest = count > BATCH ? range_of_keys(p, s, count) : Range{0, ~uint64_t(0)};
    int kept = 0;
    for (int left = count; left > 0 && kept < p.out.capacity;) {
        const Range batch = left > BATCH ? best_part(p, s, count, rest) : rest;
        const int size = sort_batch(p, s, count, batch);
        kept = suppress_batch(p, s, size, kept);
        rest.high = batch.low - 1;
        left -= size;
    }
    if (threadIdx.x == 0)
        p.out.counts[blockIdx.x] = kept;
}
