/* From a detector's heads to its answers: listing candidates, and non-maximum suppression. */
#include "cuda/kernels/frame.h"
#include "cuda/kernels/suppress.cuh"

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

KERNEL(candidates_sort, fv_candidates_params, FV_SORT_THREADS)
{
    sort_runs(p.sorting, [&](int image, int index) {
        if (index >= p.job.in.counts[image])
            return Entry{};
        const fv_candidate *candidate = candidate_at(p.job.in, image, index);
        return Entry{key_of(ordered_bits(candidate->score), candidate->row), index};
    });
}

KERNEL(candidates_list, fv_candidates_params, FV_MERGE_THREADS)
{
    list_boxes(p.contest, [&](int image, int index) {
        const fv_candidate *candidate = candidate_at(p.job.in, image, index);
        const float *box = candidate->box;
        return Box{make_float4(box[0], box[1], box[2], box[3]),
                   p.job.any_class ? 0 : candidate->class_id};
    });
}

DEVICE float area(float left, float top, float right, float bottom)
{
    return __fmul_rn(fmaxf(right - left, 0), fmaxf(bottom - top, 0));
}

KERNEL(candidates_settle, fv_candidates_params, FV_SETTLE_THREADS)
{
    const bool is_last = settle(p.contest, [&](const float4 &a, const float4 &b) {
        const float both = area(fmaxf(a.x, b.x), fmaxf(a.y, b.y), fminf(a.z, b.z), fminf(a.w, b.w));
        const float either = area(a.x, a.y, a.z, a.w) + area(b.x, b.y, b.z, b.w) - both;
        return both > p.job.iou * either;
    });
    if (!is_last)
        return;
    const int kept = each_survivor(p.contest, [&](int slot, int index) {
        fv_candidate *from = candidate_at(p.job.in, blockIdx.x, index);
        fv_candidate *to = candidate_at(p.job.out, blockIdx.x, slot);
        const fv_candidate copy = *from;
        *to = copy;
        for (int i = 0; i < p.job.in.extra_count; i++)
            extras_of(to)[i] = extras_of(from)[i];
    });
    if (threadIdx.x == 0)
        p.job.out.counts[blockIdx.x] = kept;
}
