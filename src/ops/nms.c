#include "ops/nms.h"

#include <math.h>
#include <stdlib.h>

#include "fovea/operators.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_score(const void *left, const void *right)
{
    const fv_candidate *a = left, *b = right;
    int order = ORDER(isnan(a->score) != 0, isnan(b->score) != 0);
    order = order ? order : ORDER(b->score, a->score);
    order = order ? order : ORDER(a->class_id, b->class_id);
    return order ? order : ORDER(a->index, b->index);
}

static int by_class(const void *left, const void *right)
{
    const fv_candidate *a = left, *b = right;
    return a->class_id != b->class_id ? ORDER(a->class_id, b->class_id) : by_score(a, b);
}

void fv_candidates_sort(fv_candidate *candidates, size_t count)
{
    if (count > 0)
        qsort(candidates, count, sizeof *candidates, by_score);
}

static float area(const float *box, float offset)
{
    return (fabsf(box[2] - box[0]) + offset) * (fabsf(box[3] - box[1]) + offset);
}

/* The length that two boxes share along `axis`; negative if there is a gap. */
static float shared_length(const float *a, const float *b, int axis)
{
    const float *a_ends = a + axis, *b_ends = b + axis;
    const int a_low = a_ends[0] <= a_ends[2] ? 0 : 2, b_low = b_ends[0] <= b_ends[2] ? 0 : 2;
    const float a_start = a_ends[a_low], a_end = a_ends[2 - a_low];
    const float b_start = b_ends[b_low], b_end = b_ends[2 - b_low];
    return (a_end < b_end ? a_end : b_end) - (a_start > b_start ? a_start : b_start);
}

static float intersection_over_union(const float *a, const float *b, const fv_nms_rule *rule)
{
    const float width = shared_length(a, b, 0), height = shared_length(a, b, 1);
    const float offset = rule->overlap_offset;
    /* Boxes that lie apart share an empty box, whose sides get the offset too. */
    const float shared =
        width < 0 || height < 0 ? offset * offset : (width + offset) * (height + offset);
    if (!(shared > 0))
        return 0;
    return shared / (area(a, rule->size_offset) + area(b, rule->size_offset) - shared);
}

static size_t at_most(size_t count, size_t limit)
{
    return limit && limit < count ? limit : count;
}

/* Appends the survivors of a sorted group at `kept`, which does not lie after `group`. */
static size_t suppress_group(const fv_candidate *group, size_t count, fv_candidate *kept,
                             const fv_nms_rule *rule)
{
    count = at_most(count, rule->class_candidates);
    const size_t room = at_most(at_most(count, rule->class_limit), rule->limit);
    float threshold = rule->iou_threshold;
    size_t kept_count = 0;
    for (size_t i = 0; i < count && kept_count < room; i++) {
        bool suppressed = false;
        for (size_t k = 0; k < kept_count && !suppressed; k++) {
            const float iou = intersection_over_union(group[i].box, kept[k].box, rule);
            suppressed = rule->inclusive ? iou >= threshold : iou > threshold;
        }
        if (suppressed)
            continue;
        kept[kept_count++] = group[i];
        if (rule->eta > 0 && rule->eta < 1 && threshold > 0.5f)
            threshold *= rule->eta;
    }
    return kept_count;
}

size_t fv_suppress(fv_candidate *candidates, size_t count, const fv_nms_rule *rule)
{
    if (count == 0)
        return 0;
    qsort(candidates, count, sizeof *candidates, rule->across_classes ? by_score : by_class);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               (rule->across_classes || candidates[end].class_id == candidates[first].class_id))
            end++;
        kept += suppress_group(candidates + first, end - first, candidates + kept, rule);
    }
    fv_candidates_sort(candidates, kept);
    return at_most(kept, rule->limit);
}

fv_status fv_nms(const float *boxes, const float *scores, const int32_t *classes, size_t count,
                 float iou_threshold, size_t *kept, size_t *kept_count, fv_error *err)
{
    if (!kept_count || (count > 0 && (!boxes || !scores || !kept)))
        return fv_fail(err, FV_ERR_ARGUMENT, "fv_nms: only classes may be NULL");
    *kept_count = 0;
    if (!(iou_threshold >= 0 && iou_threshold <= 1))
        return fv_fail(err, FV_ERR_ARGUMENT, "the IoU threshold is %g, outside 0 to 1",
                       iou_threshold);
    if (count > INT32_MAX)
        return fv_fail(err, FV_ERR_LIMIT, "%zu boxes are past the limit of %d", count, INT32_MAX);
    fv_candidate *candidates = calloc(count + 1, sizeof *candidates);
    if (!candidates)
        return fv_out_of_memory(err);

    for (size_t i = 0; i < count; i++) {
        const float *box = boxes + 4 * i;
        candidates[i] = (fv_candidate){
            {box[0], box[1], box[2], box[3]}, scores[i], classes ? classes[i] : 0, (int32_t)i};
    }
    *kept_count = fv_suppress(candidates, count, &(fv_nms_rule){iou_threshold});
    for (size_t i = 0; i < *kept_count; i++)
        kept[i] = (size_t)candidates[i].index;
    free(candidates);
    return FV_OK;
}
