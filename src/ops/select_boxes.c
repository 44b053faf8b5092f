#include "ops/select_boxes.h"

#include "ops/support.h"

static int64_t at_most(int64_t count, int64_t bound)
{
    return bound > 0 ? fv_min(count, bound) : count;
}

fv_selection fv_selection_of(const fv_node *node)
{
    const fv_select_boxes_attrs *attrs = node->attrs;
    const int64_t *dims = node->inputs[FV_SELECT_SCORES]->shape.dims;
    fv_selection size = {dims[0], dims[1], dims[2], attrs->by_class ? dims[0] * dims[2] : dims[0],
                         .limit = (int64_t)attrs->rule.limit};
    size.class_candidates = at_most(size.boxes, (int64_t)attrs->rule.class_candidates);
    size.candidates =
        at_most(size.class_candidates * (attrs->by_class ? 1 : size.classes), attrs->candidates);
    return size;
}

static fv_status select_boxes_shape(const fv_node *node, fv_error *err)
{
    const fv_value *boxes = node->inputs[FV_SELECT_BOXES];
    FV_TRY(fv_check_output_count(node, FV_SELECTED_OUTPUTS, err));
    FV_TRY(fv_check_rank(node->inputs[FV_SELECT_SCORES], 3, 3, "the scores", err));
    const fv_selection size = fv_selection_of(node);
    const int64_t sets = boxes->shape.dims[2] == 1 ? 1 : size.classes;
    FV_TRY(fv_check_shape(boxes, FV_SHAPE(size.images, size.boxes, sets, 4), "the boxes", err));

    const fv_shape rows = FV_SHAPE(size.lists, size.limit);
    fv_set_output(node, FV_DETECTIONS_BOXES, FV_F32, FV_SHAPE(size.lists, size.limit, 4));
    fv_set_output(node, FV_DETECTIONS_SCORES, FV_F32, rows);
    fv_set_output(node, FV_DETECTIONS_CLASSES, FV_I32, rows);
    fv_set_output(node, FV_SELECTED_INDICES, FV_I32, rows);
    return fv_yield(node, FV_I32, FV_SHAPE(size.lists));
}

/* The best of one class. `row` counts images and classes. */
static size_t nominate(const fv_node *node, int64_t row, fv_candidate *found)
{
    const fv_select_boxes_attrs *attrs = node->attrs;
    const fv_selection size = fv_selection_of(node);
    const fv_value *boxes = node->inputs[FV_SELECT_BOXES];
    const int64_t class_id = row % size.classes, sets = boxes->shape.dims[2];
    int64_t count = 0;
    for (int64_t box = 0; box < size.boxes && class_id != attrs->background; box++) {
        const int64_t at = row / size.classes * size.boxes + box;
        const float score =
            (float)fv_get(node->inputs[FV_SELECT_SCORES], at * size.classes + class_id);
        if (!fv_selection_passes(attrs, score))
            continue;
        found[count] =
            (fv_candidate){.score = score, .class_id = (int32_t)class_id, .index = (int32_t)box};
        for (int i = 0; i < 4; i++)
            found[count].box[i] = (float)fv_get(boxes, 4 * (at * sets + class_id % sets) + i);
        count++;
    }
    fv_candidates_sort(found, (size_t)count);
    return (size_t)fv_min(count, size.class_candidates);
}

static void write_list(const fv_node *node, int64_t list, const fv_candidate *found, int64_t count)
{
    const fv_select_boxes_attrs *attrs = node->attrs;
    const fv_candidate unused = {.class_id = (int32_t)attrs->unused_class, .index = -1};
    const int64_t limit = (int64_t)attrs->rule.limit;
    fv_value *const *out = node->outputs;
    fv_set_int(out[FV_DETECTIONS_COUNT], list, count);
    for (int64_t row = 0, at = list * limit; row < limit; row++, at++) {
        const fv_candidate *one = row < count ? &found[row] : &unused;
        for (int i = 0; i < 4; i++)
            fv_set(out[FV_DETECTIONS_BOXES], 4 * at + i, one->box[i]);
        fv_set(out[FV_DETECTIONS_SCORES], at, one->score);
        fv_set_int(out[FV_DETECTIONS_CLASSES], at, one->class_id);
        fv_set_int(out[FV_SELECTED_INDICES], at, one->index);
    }
}

static fv_status select_boxes_reference(const fv_node *node, fv_error *err)
{
    const fv_select_boxes_attrs *attrs = node->attrs;
    const fv_selection size = fv_selection_of(node);
    const int64_t classes = attrs->by_class ? 1 : size.classes;
    fv_nms_rule rule = attrs->rule;
    rule.class_candidates = 0; /* nominate() sees to that, even across classes */
    fv_candidate *found = calloc((size_t)(classes * size.boxes) + 1, sizeof *found);
    if (!found)
        return fv_out_of_memory(err);
    for (int64_t list = 0; list < size.lists; list++) {
        size_t count = 0;
        for (int64_t row = list * classes; row < (list + 1) * classes; row++)
            count += nominate(node, row, found + count);
        fv_candidates_sort(found, count);
        count = fv_suppress(found, (size_t)fv_min((int64_t)count, size.candidates), &rule);
        write_list(node, list, found, (int64_t)count);
    }
    free(found);
    return FV_OK;
}

const fv_op_def fv_op_select_boxes = {
    .name = "SelectBoxes",
    .min_inputs = 2,
    .max_inputs = 2,
    .max_outputs = FV_SELECTED_OUTPUTS,
    .attrs_size = sizeof(fv_select_boxes_attrs),
    .layout = FV_LAYOUT_ANY,
    .shape = select_boxes_shape,
    .reference = select_boxes_reference,
};

static fv_status trim_selection_reference(const fv_node *node, fv_error *err)
{
    const int64_t *dims = node->inputs[0]->shape.dims;
    const int32_t *indices = node->inputs[0]->data;
    int64_t count = 0;
    for (int64_t list = 0; list < dims[0] * dims[1]; list++)
        for (int64_t i = 0; i < dims[2] && indices[list * dims[2] + i] >= 0; i++)
            count++;
    FV_TRY(fv_make_result(node->outputs[0], FV_I64, FV_SHAPE(count, 3), err));

    int64_t *next = node->outputs[0]->data;
    for (int64_t list = 0; list < dims[0] * dims[1]; list++, indices += dims[2]) {
        for (int64_t i = 0; i < dims[2] && indices[i] >= 0; i++) {
            *next++ = list / dims[1];
            *next++ = list % dims[1];
            *next++ = indices[i];
        }
    }
    return FV_OK;
}

const fv_op_def fv_op_trim_selection = {
    .name = "TrimSelection",
    .min_inputs = 1,
    .max_inputs = 1,
    .data_dependent = true,
    .only_trims = true,
    .reference = trim_selection_reference,
};
