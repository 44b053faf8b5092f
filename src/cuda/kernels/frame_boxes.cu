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

template <int COUNT> struct Boxes {
    float4 sides[COUNT];
    int classes[COUNT];

    DEVICE void set(int index, const Box &box)
    {
        sides[index] = box.sides, classes[index] = box.class_id;
    }
};

struct Suppression {
    uint64_t keys[BATCH];
    int bins[BATCH], warp_sums[BATCH / WARP];
    Boxes<BATCH> batch;
    Boxes<CACHED> kept; /* the output list may be far away, in host memory */
    unsigned survivors[BATCH / WARP];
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

/* An empty box hides none and is hidden by none, so it gets sides that touch nothing. */
DEVICE Box box_of(const fv_candidate *candidate)
{
    const float *box = candidate->box;
    const bool is_empty = box[2] <= box[0] || box[3] <= box[1];
    return {is_empty ? make_float4(INFINITY, INFINITY, -INFINITY, -INFINITY)
                     : make_float4(box[0], box[1], box[2], box[3]),
            candidate->class_id};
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

/* Bitonic sort of a key and an index a thread, largest key first, among the first `size`. */
DEVICE void sort_threads(Suppression &s, int size, uint64_t &key, int &index)
{
    for (int span = 2; span < 2 * size; span *= 2) {
        for (int bit = span / 2; bit > 0; bit /= 2) {
            uint64_t other_key;
            int other_index;
            if (bit < WARP) {
                other_key = uint64_t(__shfl_xor_sync(ALL_LANES, unsigned(key >> 32), bit)) << 32 |
                            __shfl_xor_sync(ALL_LANES, unsigned(key), bit);
                other_index = __shfl_xor_sync(ALL_LANES, index, bit);
            } else {
                __syncthreads();
                s.keys[threadIdx.x] = key, s.bins[threadIdx.x] = index;
                __syncthreads();
                other_key = s.keys[threadIdx.x ^ bit], other_index = s.bins[threadIdx.x ^ bit];
            }
            const bool wants_larger = !(threadIdx.x & bit) == !(threadIdx.x & span);
            if (wants_larger ? other_key > key : other_key < key)
                key = other_key, index = other_index;
        }
    }
}

/* Deals out the candidates within `range`, best first, by `index`. Returns their number. */
DEVICE int deal_batch(const fv_suppress_job &p, Suppression &s, int count, Range range, int &index)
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
    uint64_t key = int(threadIdx.x) < size ? s.keys[threadIdx.x] : 0;
    index = int(threadIdx.x) < size ? s.bins[threadIdx.x] : 0;
    sort_threads(s, size, key, index);
    return size;
}

/*
 * Of the 32 boxes from `first` on, those in the mask `among` that hide `own`; or just one of them,
 * if `any` will do. Most pairs do not even touch, which takes only four comparisons to see.
 */
template <int COUNT>
DEVICE unsigned hiders(const fv_suppress_job &p, const Boxes<COUNT> &boxes, int first,
                       unsigned among, const Box &own, bool any)
{
    unsigned apart = 0, found = 0;
    UNROLL
    for (int i = 0; i < WARP; i++) {
        const float4 a = boxes.sides[first + i], b = own.sides;
        if ((a.z <= b.x) | (b.z <= a.x) | (a.w <= b.y) | (b.w <= a.y))
            apart |= 1u << i;
    }
    for (unsigned left = among & ~apart; left && !(any && found); left &= left - 1) {
        const int i = __ffs(left) - 1;
        found |= unsigned(hides(p, {boxes.sides[first + i], boxes.classes[first + i]}, own)) << i;
    }
    return found;
}

DEVICE unsigned first_lanes(int count)
{
    return count < WARP ? (1u << count) - 1 : ALL_LANES;
}

DEVICE bool is_hidden(const fv_suppress_job &p, const Suppression &s, int kept, const Box &own)
{
    for (int first = 0; first < min(kept, CACHED); first += WARP)
        if (hiders(p, s.kept, first, first_lanes(kept - first), own, true))
            return true;
    for (int i = CACHED; i < kept; i++)
        if (hides(p, box_of(candidate_at(p.out, blockIdx.x, i)), own))
            return true;
    return false;
}

/* Greedy suppression within a warp. Each round settles at least one more lane, and mostly all. */
DEVICE unsigned settle_warp(bool is_alive, unsigned rivals)
{
    unsigned survivors = 0, before;
    do {
        before = survivors;
        survivors = __ballot_sync(ALL_LANES, is_alive && !(rivals & before));
    } while (survivors != before);
    return survivors;
}

DEVICE void keep(const fv_suppress_job &p, Suppression &s, int slot, fv_candidate *candidate)
{
    const fv_candidate copy = *candidate;
    if (slot < CACHED)
        s.kept.set(slot, box_of(&copy));
    fv_candidate *to = candidate_at(p.out, blockIdx.x, slot);
    *to = copy;
    for (int i = 0; i < p.in.extra_count; i++)
        extras_of(to)[i] = extras_of(candidate)[i];
}

/* Warps take turns, and later ones catch up with what each keeps. Returns how many are kept now. */
DEVICE int suppress_batch(const fv_suppress_job &p, Suppression &s, int size, int index, int kept)
{
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    fv_candidate *candidate = candidate_at(p.in, blockIdx.x, index);
    const Box own = box_of(candidate);
    s.batch.set(threadIdx.x, own);
    __syncthreads();
    bool is_alive = int(threadIdx.x) < size && !is_hidden(p, s, kept, own);
    const unsigned rivals =
        is_alive ? hiders(p, s.batch, warp * WARP, first_lanes(lane), own, false) : 0;

    int slot = p.out.capacity;
    for (int turn = 0; turn * WARP < size && kept < p.out.capacity; turn++) {
        if (warp == turn)
            s.survivors[turn] = settle_warp(is_alive, rivals);
        __syncthreads();
        const unsigned survivors = s.survivors[turn];
        if (warp == turn && survivors >> lane & 1)
            slot = kept + __popc(survivors & first_lanes(lane));
        if (warp > turn && is_alive && survivors)
            is_alive = !hiders(p, s.batch, turn * WARP, survivors, own, true);
        kept += __popc(survivors);
    }
    if (slot < p.out.capacity)
        keep(p, s, slot, candidate);
    return min(kept, p.out.capacity);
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
        int index;
        const int size = deal_batch(p, s, count, batch, index);
        kept = suppress_batch(p, s, size, index, kept);
        rest.high = batch.low - 1;
        left -= size;
    }
    if (threadIdx.x == 0)
        p.out.counts[blockIdx.x] = kept;
}
