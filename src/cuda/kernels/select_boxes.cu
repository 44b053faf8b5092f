/* SelectBoxes. */
#include "cuda/kernels/element.cuh"
#include "cuda/kernels/suppress.cuh"

template <class T, class... Index> DEVICE T &at(const fv_strided &operand, Index... index)
{
    return element<T>(operand.elements, offset(operand, index...));
}

/* Each class of each image is sorted apart. */
KERNEL(select_sort, fv_select_params, FV_SORT_THREADS)
{
    sort_runs(p.sorting, [&](int image, int box) {
        const int class_id = peel(image, p.class_count), item = class_id * p.box_count.value + box;
        const float score = at<float>(p.scores, image, box, class_id);
        const bool passes = p.inclusive ? score >= p.score_threshold : score > p.score_threshold;
        return passes && class_id != p.background ? Entry{key_of(ordered_bits(score), item), item}
                                                  : Entry{};
    });
}

struct Pick {
    int image, class_id, box;
    float sides[4];
};

DEVICE Pick pick(const fv_select_params &p, int list, int item)
{
    Pick made = {list / p.lists_in_image};
    made.box = peel(item, p.box_count);
    made.class_id = item;
    UNROLL
    for (int i = 0; i < 4; i++)
        made.sides[i] = at<float>(p.boxes, made.image, made.box, made.class_id, i);
    return made;
}

/* Any two opposite corners will do, so they are put in order here. */
KERNEL(select_list, fv_select_params, FV_MERGE_THREADS)
{
    list_boxes(p.contest, [&](int list, int item) {
        const Pick one = pick(p, list, item);
        const float *s = one.sides;
        const bool x = s[0] > s[2], y = s[1] > s[3];
        return Box{make_float4(x ? s[2] : s[0], y ? s[3] : s[1], x ? s[0] : s[2], y ? s[1] : s[3]),
                   p.across_classes ? 0 : one.class_id};
    });
}

/* Never part of a fused multiply-add, so that it rounds as the reference does. */
DEVICE float area(float width, float height, float offset)
{
    return __fmul_rn(width + offset, height + offset);
}

DEVICE bool hides(const fv_select_params &p, const float4 &a, const float4 &b)
{
    const float width = fminf(a.z, b.z) - fmaxf(a.x, b.x);
    const float height = fminf(a.w, b.w) - fmaxf(a.y, b.y);
    const bool are_apart = width < 0 || height < 0;
    const float both = area(are_apart ? 0 : width, are_apart ? 0 : height, p.overlap_offset);
    const float either = area(a.z - a.x, a.w - a.y, p.size_offset) +
                         area(b.z - b.x, b.w - b.y, p.size_offset) - both;
    const float iou = both > 0 ? both / either : 0;
    return p.inclusive ? iou >= p.iou_threshold : iou > p.iou_threshold;
}

DEVICE void write_row(const fv_select_params &p, int slot, const Pick &one, float score)
{
    UNROLL
    for (int i = 0; i < 4; i++)
        at<float>(p.out_boxes, blockIdx.x, slot, i) = one.sides[i];
    at<float>(p.out_scores, blockIdx.x, slot) = score;
    at<int>(p.out_classes, blockIdx.x, slot) = one.class_id;
    at<int>(p.out_indices, blockIdx.x, slot) = one.box;
}

KERNEL(select_settle, fv_select_params, FV_SETTLE_THREADS)
{
    if (!settle(p.contest, [&](const float4 &a, const float4 &b) { return hides(p, a, b); }))
        return;
    const int kept = each_survivor(p.contest, [&](int slot, int item) {
        const Pick one = pick(p, blockIdx.x, item);
        write_row(p, slot, one, at<float>(p.scores, one.image, one.box, one.class_id));
    });
    for (int slot = kept + threadIdx.x; slot < p.contest.limit; slot += FV_SETTLE_THREADS)
        write_row(p, slot, {0, p.unused_class, -1}, 0);
    if (threadIdx.x == 0)
        at<int>(p.out_counts, blockIdx.x) = kept;
}
