/* Non-maximum suppression, and the tactic for SelectBoxes. */
#include "cuda/suppress.h"

#include "cuda/loop.h"
#include "ops/select_boxes.h"

enum {
    SETTLED_AT_ONCE = FV_SETTLE_THREADS / 32, /* boxes, by one block */
    BLOCKS_EACH = 1,                          /* for each multiprocessor */
};

fv_contest fv_begin_contest(fv_series *series, fv_runs runs, int64_t lists, int64_t candidates,
                            int64_t limit)
{
    fv_contest contest = {fv_begin_merging(series, runs, lists, candidates), .limit = (int)limit};
    const int64_t boxes = lists * contest.merge.out.room;
    contest.sides = fv_series_take(series, 4 * boxes, sizeof *contest.sides);
    contest.groups = fv_series_take(series, boxes, sizeof *contest.groups);
    contest.fates = fv_series_take(series, boxes, sizeof *contest.fates);
    contest.progress = fv_series_take(series, lists, sizeof *contest.progress);
    return contest;
}

void fv_hold_contest(fv_series *series, const fv_contest *contest, fv_cuda_launch list,
                     fv_cuda_launch settle)
{
    const fv_runs *lists = &contest->merge.out;
    const int blocks = fv_cuda_traits_of(series->device)->multiprocessors * BLOCKS_EACH;
    fv_merge_with(series, &contest->merge, list);
    settle.grid[0] = (unsigned)lists->count;
    settle.grid[1] =
        (unsigned)fv_min(fv_div_up(lists->room, SETTLED_AT_ONCE), fv_div_up(blocks, lists->count));
    settle.threads = FV_SETTLE_THREADS;
    fv_series_run(series, &settle);
}

static void select_boxes(fv_series *series)
{
    const fv_node *node = series->step->nodes[0];
    const fv_select_boxes_attrs *attrs = node->attrs;
    const fv_selection size = fv_selection_of(node);
    fv_select_params params = {
        .boxes = fv_series_strided(series, node->inputs[FV_SELECT_BOXES]),
        .scores = fv_series_strided(series, node->inputs[FV_SELECT_SCORES]),
        .out_counts = fv_series_strided(series, node->outputs[FV_DETECTIONS_COUNT]),
        .out_boxes = fv_series_strided(series, node->outputs[FV_DETECTIONS_BOXES]),
        .out_scores = fv_series_strided(series, node->outputs[FV_DETECTIONS_SCORES]),
        .out_classes = fv_series_strided(series, node->outputs[FV_DETECTIONS_CLASSES]),
        .out_indices = fv_series_strided(series, node->outputs[FV_SELECTED_INDICES]),
        .box_count = fv_divisor_of(size.boxes),
        .class_count = fv_divisor_of(size.classes),
        .lists_in_image = (int)(size.lists / size.images),
        .background = (int)fv_clamp(attrs->background, -1, INT32_MAX),
        .unused_class = (int)attrs->unused_class,
        .score_threshold = attrs->score_threshold,
        .iou_threshold = attrs->rule.iou_threshold,
        .size_offset = attrs->rule.size_offset,
        .overlap_offset = attrs->rule.overlap_offset,
        .inclusive = attrs->rule.inclusive,
        .across_classes = attrs->rule.across_classes,
    };
    const int64_t all_classes = size.images * size.classes;
    params.sorting = fv_plan_sorting(series, all_classes, size.boxes, size.class_candidates);
    fv_sort_runs(series, &params.sorting,
                 (fv_cuda_launch){FV_KERNEL("select_boxes", "select_sort", params)});
    fv_runs runs = params.sorting.out;
    if (size.class_candidates < fv_min(size.boxes, size.candidates) && runs.count > all_classes) {
        const fv_merge_params last =
            fv_begin_merging(series, runs, all_classes, size.class_candidates);
        runs = fv_merge(series, &last);
    }
    params.contest = fv_begin_contest(series, runs, size.lists, size.candidates, size.limit);
    fv_hold_contest(series, &params.contest,
                    (fv_cuda_launch){FV_KERNEL("select_boxes", "select_list", params)},
                    (fv_cuda_launch){FV_KERNEL("select_boxes", "select_settle", params)});
}

static bool are_as_declared(fv_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (fv_stored_view(values[i]).dtype != values[i]->dtype || !fv_is_addressable(values[i]))
            return false;
    return true;
}

static double select_boxes_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    if (!are_as_declared(node->inputs, node->input_count) ||
        !are_as_declared(node->outputs, node->output_count))
        return FV_UNFIT;
    return fv_series_seconds(
        step, 500.0 * (double)fv_shape_count(&node->inputs[FV_SELECT_SCORES]->shape));
}

static const fv_series_tactic selection = {select_boxes};

static const fv_tactic rows[] = {
    {"select-boxes",
     {&fv_op_select_boxes},
     &selection,
     .cost = select_boxes_cost,
     FV_SERIES_TACTIC},
};

FV_CUDA_FAMILY(suppress, FV_CUDA_PLAIN, rows);
