/* Operators that pick the best. Ties are frequent, and results must be exact. */
#include <math.h>

#include "harness/problem.h"
#include "ops/select.h"
#include "ops/select_boxes.h"

static void top_k(problem *p)
{
    static const float extremes[] = {NAN, INFINITY, -INFINITY, 0.0f, -0.0f, 3, 3};
    dice *d = p->dice;
    const double most = p->budget / 200;
    fv_shape shape = draw_shape(d, most);
    const fv_top_k_attrs attrs = {between(d, 0, shape.rank - 1), !one_in(d, 4)};
    const bool is_huge = p->budget > 1e7; /* two passes of merging, which are slow to emulate */
    if (is_huge || one_in(d, 3)) {
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = axis == 0 ? between(d, 1, 2) : 1;
        shape.dims[attrs.axis] = is_huge ? 33000 : between(d, 1, 1 + (int)most);
    }
    const int64_t k = fv_min(ONE_OF(d, 1, 1, 5, 100, 300, 1000), shape.dims[attrs.axis]);
    fv_value *x = problem_input(p, FV_F32, shape,
                                (contents){-4, 4, extremes, one_in(d, 2) ? FV_COUNT(extremes) : 0});
    p->tolerance = 0;
    fv_graph_add_node(p->graph, &fv_op_top_k, &attrs,
                      (fv_value *[]){x, fv_graph_ints(p->graph, &k, 1)}, 2, 2);
    problem_note(p, " %d on axis %d, largest %d", (int)k, (int)attrs.axis, attrs.largest);
}

static void select_boxes(problem *p)
{
    static const float ties[] = {NAN, 0.5f, 0.75f, 0.75f, 0.875f};
    dice *d = p->dice;
    const int images = ONE_OF(d, 1, 1, 2), classes = ONE_OF(d, 1, 2, 5, 21, 80);
    const int boxes = between(d, 1, 1 + (int)(p->budget / 500 / classes));
    fv_select_boxes_attrs attrs = {.background = between(d, -1, 0)};
    attrs.rule.iou_threshold = (float)between(d, 0, 6) / 8;
    attrs.rule.inclusive = one_in(d, 3);
    attrs.rule.across_classes = one_in(d, 3);
    attrs.rule.size_offset = one_in(d, 3);
    attrs.rule.overlap_offset = one_in(d, 2) ? attrs.rule.size_offset : 0;
    attrs.rule.class_candidates = (size_t)ONE_OF(d, 0, 0, 7, 100, 700);
    attrs.rule.limit = (size_t)ONE_OF(d, 1, 20, 100, 600);
    attrs.score_threshold = (float)ONE_OF(d, 0, 4, 6, 7) / 8;
    attrs.candidates = ONE_OF(d, 0, 0, 30, 900);
    attrs.unused_class = between(d, -1, 0);
    attrs.by_class = classes < 10 && one_in(d, 3);

    const fv_shape shape = FV_SHAPE(images, boxes, one_in(d, 3) ? classes : 1, 4);
    fv_value *inputs[2];
    inputs[FV_SELECT_BOXES] = problem_input(p, FV_F32, shape, (contents){0, 20});
    inputs[FV_SELECT_SCORES] = problem_input(p, FV_F32, FV_SHAPE(images, boxes, classes),
                                             (contents){0, 1, ties, FV_COUNT(ties)});
    p->tolerance = 0;
    p->is_half = false;
    fv_graph_add_node(p->graph, &fv_op_select_boxes, &attrs, inputs, 2, FV_SELECTED_OUTPUTS);
    problem_note(p, " over %g, iou %g, %d a class, %d in all, keeps %d, by class %d",
                 attrs.score_threshold, attrs.rule.iou_threshold, (int)attrs.rule.class_candidates,
                 (int)attrs.candidates, (int)attrs.rule.limit, attrs.by_class);
}

const family selection_families[] = {{"top_k", top_k}, {"select_boxes", select_boxes}, {0}};
