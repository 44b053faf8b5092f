#include "ops/detect.h"

#include "ops/support.h"

enum {
    BOXES,
    SCORES,
    ANCHORS,
    MOST_BOXES = 2,
    IOU_THRESHOLD,
    SCORE_THRESHOLD,
};

static void read_box(const fv_value *boxes, int64_t index, float *box)
{
    for (int i = 0; i < 4; i++)
        box[i] = (float)fv_get(boxes, 4 * index + i);
}

static void centre_to_corners(float *box)
{
    for (int axis = 0; axis < 2; axis++) {
        const float centre = box[axis], half = box[2 + axis] / 2;
        box[axis] = centre - half;
        box[2 + axis] = centre + half;
    }
}

fv_status fv_nms_check_inputs(const fv_node *node, fv_error *err)
{
    const fv_shape *scores = &node->inputs[SCORES]->shape;
    FV_TRY(fv_check_rank(node->inputs[SCORES], 3, 3, "the scores", err));
    FV_TRY(fv_check_shape(node->inputs[BOXES], FV_SHAPE(scores->dims[0], scores->dims[2], 4),
                          "the boxes", err));
    for (int i = MOST_BOXES; i < node->input_count; i++)
        FV_TRY(fv_check_single(node->inputs[i], "each limit", err));
    return FV_OK;
}

fv_nms_limits fv_nms_limits_of(const fv_node *node)
{
    const double most = fv_get_or(fv_node_input(node, MOST_BOXES), 0, 0);
    const fv_nms_rule rule = {(float)fv_get_or(fv_node_input(node, IOU_THRESHOLD), 0, 0),
                              .limit = most >= 1 ? (size_t)fmin(most, INT32_MAX) : 0};
    return (fv_nms_limits){rule,
                           (float)fv_get_or(fv_node_input(node, SCORE_THRESHOLD), 0, -INFINITY)};
}

/* `row` counts images and classes. Each survivor's `class_id` is set to it. */
static size_t select_in_row(const fv_node *node, int64_t row, fv_candidate *candidates)
{
    const fv_nms_attrs *attrs = node->attrs;
    const int64_t *dims = node->inputs[SCORES]->shape.dims;
    const fv_nms_limits limits = fv_nms_limits_of(node);
    if (limits.rule.limit == 0)
        return 0;

    size_t count = 0;
    for (int32_t box = 0; box < dims[2]; box++) {
        const float score = (float)fv_get(node->inputs[SCORES], row * dims[2] + box);
        if (!(score > limits.score_threshold))
            continue;
        fv_candidate *next = &candidates[count++];
        *next = (fv_candidate){.score = score, .class_id = (int32_t)row, .index = box};
        read_box(node->inputs[BOXES], row / dims[1] * dims[2] + box, next->box);
        if (attrs->center_point_box)
            centre_to_corners(next->box);
    }
    return fv_suppress(candidates, count, &limits.rule);
}

static fv_status non_max_suppression_reference(const fv_node *node, fv_error *err)
{
    FV_TRY(fv_nms_check_inputs(node, err));
    const int64_t *dims = node->inputs[SCORES]->shape.dims;
    fv_candidate *kept = malloc(((size_t)fv_count(node->inputs[SCORES]) + 1) * sizeof *kept);
    if (!kept)
        return fv_out_of_memory(err);
    int64_t count = 0;
    for (int64_t row = 0; row < dims[0] * dims[1]; row++)
        count += (int64_t)select_in_row(node, row, kept + count);

    fv_value *y = node->outputs[0];
    const fv_status status = fv_make_result(y, FV_I64, FV_SHAPE(count, 3), err);
    for (int64_t i = 0; status == FV_OK && i < count; i++) {
        fv_set_int(y, 3 * i, kept[i].class_id / dims[1]);
        fv_set_int(y, 3 * i + 1, kept[i].class_id % dims[1]);
        fv_set_int(y, 3 * i + 2, kept[i].index);
    }
    free(kept);
    return status;
}

const fv_op_def fv_op_non_max_suppression = {
    .name = "NonMaxSuppression",
    .min_inputs = 2,
    .max_inputs = 5,
    FV_ATTRS(fv_nms_attrs, FV_FIELD(fv_nms_attrs, center_point_box)),
    .data_dependent = true,
    .reference = non_max_suppression_reference,
};

static fv_status plugin_shape(const fv_node *node, int64_t rows, fv_dtype class_type,
                              bool column_of_counts, fv_error *err)
{
    const fv_value *boxes = node->inputs[BOXES], *scores = node->inputs[SCORES];
    const int64_t *b = boxes->shape.dims, *s = scores->shape.dims;
    FV_TRY(fv_check_float(boxes, "the boxes", err));
    FV_TRY(fv_check_rank(boxes, 3, 4, "the boxes", err));
    FV_TRY(fv_check_rank(scores, 3, 4, "the scores", err));
    if (b[0] != s[0] || b[1] != s[1] || b[boxes->shape.rank - 1] != 4 ||
        (boxes->shape.rank == 4 && b[2] != 1 && b[2] != s[2]) ||
        (scores->shape.rank == 4 && s[3] != 1))
        return fv_misfit(err, "the boxes %s do not fit the scores %s", fv_shape_text(&boxes->shape),
                         fv_shape_text(&scores->shape));
    FV_TRY(fv_check_range(rows, 1, INT32_MAX, "the count of rows to keep", err));
    FV_TRY(fv_check_output_count(node, FV_DETECTIONS_OUTPUTS, err));

    fv_yield(node, FV_I32, column_of_counts ? FV_SHAPE(b[0], 1) : FV_SHAPE(b[0]));
    fv_set_output(node, FV_DETECTIONS_BOXES, boxes->dtype, FV_SHAPE(b[0], rows, 4));
    fv_set_output(node, FV_DETECTIONS_SCORES, boxes->dtype, FV_SHAPE(b[0], rows));
    fv_set_output(node, FV_DETECTIONS_CLASSES, class_type, FV_SHAPE(b[0], rows));
    return FV_OK;
}

/* The box that goes with the score at `index`. */
static void read_box_of_score(const fv_node *node, int64_t index, float *box)
{
    const fv_value *boxes = node->inputs[BOXES];
    const bool shared = boxes->shape.rank == 3 || boxes->shape.dims[2] == 1;
    read_box(boxes, shared ? index / node->inputs[SCORES]->shape.dims[2] : index, box);
}

/* Finds the detections among the `count` scores from `first` on, which are one image's. */
typedef size_t detect_fn(const fv_node *node, int64_t first, int64_t count, fv_candidate *found);

static fv_status detect_in_each_image(const fv_node *node, detect_fn *detect, int unused_class,
                                      fv_error *err)
{
    const fv_shape *scores = &node->inputs[SCORES]->shape;
    const int64_t per_image = fv_shape_span(scores, 1, scores->rank);
    fv_value *const *out = node->outputs;
    const int64_t rows = out[FV_DETECTIONS_SCORES]->shape.dims[1];
    fv_candidate *found = malloc(((size_t)per_image + 1) * sizeof *found);
    if (!found)
        return fv_out_of_memory(err);

    for (int64_t image = 0; image < scores->dims[0]; image++) {
        const int64_t count = (int64_t)detect(node, image * per_image, per_image, found);
        fv_set_int(out[FV_DETECTIONS_COUNT], image, count);
        for (int64_t row = 0, at = image * rows; row < rows; row++, at++) {
            const fv_candidate one =
                row < count ? found[row] : (fv_candidate){.class_id = unused_class};
            for (int i = 0; i < 4; i++)
                fv_set(out[FV_DETECTIONS_BOXES], 4 * at + i, one.box[i]);
            fv_set(out[FV_DETECTIONS_SCORES], at, one.score);
            fv_set_int(out[FV_DETECTIONS_CLASSES], at, one.class_id);
        }
    }
    free(found);
    return FV_OK;
}

/* Without its box. */
static fv_candidate candidate_at(const fv_node *node, int64_t index, float score)
{
    const int64_t classes = node->inputs[SCORES]->shape.dims[2];
    return (fv_candidate){
        .score = score, .class_id = (int32_t)(index % classes), .index = (int32_t)index};
}

static fv_status batched_shape(const fv_node *node, fv_error *err)
{
    const fv_batched_nms_attrs *attrs = node->attrs;
    const fv_value *boxes = node->inputs[BOXES];
    const int64_t *s = node->inputs[SCORES]->shape.dims;
    FV_TRY(plugin_shape(node, attrs->keepTopK, boxes->dtype, attrs->column_of_counts, err));
    FV_TRY(fv_check_range(attrs->topK, 1, INT32_MAX, "topK", err));
    if (attrs->numClasses != s[2])
        return fv_misfit(err, "numClasses is %" PRId64 ", but the scores are %s", attrs->numClasses,
                         fv_shape_text(&node->inputs[SCORES]->shape));
    return fv_check_shape(boxes, FV_SHAPE(s[0], s[1], attrs->shareLocation ? 1 : s[2], 4),
                          "the boxes", err);
}

fv_nms_rule fv_batched_nms_rule(const fv_batched_nms_attrs *attrs)
{
    return (fv_nms_rule){
        .iou_threshold = attrs->iouThreshold,
        .size_offset = attrs->isNormalized ? 0 : 1,
        .overlap_offset = !attrs->isNormalized && attrs->caffeSemantics ? 1 : 0,
        .class_candidates = (size_t)attrs->topK,
        .limit = (size_t)attrs->keepTopK,
    };
}

static size_t detect_batched(const fv_node *node, int64_t first, int64_t count, fv_candidate *found)
{
    const fv_batched_nms_attrs *attrs = node->attrs;
    size_t passed = 0;
    for (int64_t i = first; i < first + count; i++) {
        const float score = (float)fv_get(node->inputs[SCORES], i);
        if (!(score > attrs->scoreThreshold))
            continue;
        found[passed] = candidate_at(node, i, score);
        if (found[passed].class_id != attrs->backgroundLabelId)
            read_box_of_score(node, i, found[passed++].box);
    }
    const fv_nms_rule rule = fv_batched_nms_rule(attrs);
    const size_t kept = fv_suppress(found, passed, &rule);
    for (size_t i = 0; attrs->clipBoxes && i < kept; i++)
        for (int side = 0; side < 4; side++)
            found[i].box[side] = fminf(fmaxf(found[i].box[side], 0), 1);
    return kept;
}

static fv_status batched_reference(const fv_node *node, fv_error *err)
{
    return detect_in_each_image(node, detect_batched, -1, err);
}

#define BATCHED(member) FV_FIELD(fv_batched_nms_attrs, member)

const fv_op_def fv_op_batched_nms = {
    .name = "BatchedNMS",
    .min_inputs = 2,
    .max_inputs = 2,
    .max_outputs = FV_DETECTIONS_OUTPUTS,
    FV_ATTRS(fv_batched_nms_attrs, BATCHED(numClasses), BATCHED(backgroundLabelId), BATCHED(topK),
             BATCHED(keepTopK), BATCHED(scoreThreshold), BATCHED(iouThreshold),
             BATCHED(shareLocation), BATCHED(isNormalized), BATCHED(caffeSemantics),
             BATCHED(clipBoxes), BATCHED(column_of_counts)),
    .defaults = &(const fv_batched_nms_attrs){.isNormalized = true,
                                              .caffeSemantics = true,
                                              .clipBoxes = true},
    .shape = batched_shape,
    .reference = batched_reference,
};

static fv_status efficient_shape(const fv_node *node, fv_error *err)
{
    const fv_efficient_nms_attrs *attrs = node->attrs;
    const fv_value *anchors = fv_node_input(node, ANCHORS);
    const int64_t *s = node->inputs[SCORES]->shape.dims;
    FV_TRY(plugin_shape(node, attrs->max_output_boxes, FV_I32, true, err));
    const bool shared = anchors && anchors->shape.dims[0] == 1;
    return fv_check_shape(anchors, FV_SHAPE(shared ? 1 : s[0], s[1], 4), "the anchors", err);
}

static void add_anchor(float *box, const float *anchor, bool by_centres)
{
    for (int axis = 0; axis < 2; axis++) {
        const float low = box[axis], high = box[2 + axis];
        if (by_centres) {
            box[axis] = low * anchor[2 + axis] + anchor[axis];
            box[2 + axis] = expf(high) * anchor[2 + axis];
        } else {
            box[axis] = fminf(low, high) + fminf(anchor[axis], anchor[2 + axis]);
            box[2 + axis] = fmaxf(low, high) + fmaxf(anchor[axis], anchor[2 + axis]);
        }
    }
}

static void decode_box(const fv_node *node, fv_candidate *candidate)
{
    const fv_efficient_nms_attrs *attrs = node->attrs;
    const fv_value *anchors = fv_node_input(node, ANCHORS);
    read_box_of_score(node, candidate->index, candidate->box);
    if (anchors) {
        const int64_t box = candidate->index / node->inputs[SCORES]->shape.dims[2];
        float anchor[4];
        read_box(anchors, box % (fv_count(anchors) / 4), anchor);
        add_anchor(candidate->box, anchor, attrs->box_coding);
    }
    if (attrs->box_coding)
        centre_to_corners(candidate->box);
}

fv_nms_rule fv_efficient_nms_rule(const fv_efficient_nms_attrs *attrs)
{
    return (fv_nms_rule){.iou_threshold = attrs->iou_threshold,
                         .inclusive = true,
                         .across_classes = attrs->class_agnostic,
                         .limit = (size_t)attrs->max_output_boxes};
}

static size_t detect_efficient(const fv_node *node, int64_t first, int64_t count,
                               fv_candidate *found)
{
    const fv_efficient_nms_attrs *attrs = node->attrs;
    size_t passed = 0;
    for (int64_t i = first; i < first + count; i++) {
        const float raw = (float)fv_get(node->inputs[SCORES], i);
        const float score = attrs->score_activation ? 1 / (1 + expf(-raw)) : raw;
        if (!(score >= attrs->score_threshold))
            continue;
        found[passed] = candidate_at(node, i, score);
        passed += found[passed].class_id != attrs->background_class;
    }
    fv_candidates_sort(found, passed);
    passed = (size_t)fv_min((int64_t)passed, FV_EFFICIENT_CANDIDATES);
    for (size_t i = 0; i < passed; i++)
        decode_box(node, &found[i]);

    const fv_nms_rule rule = fv_efficient_nms_rule(attrs);
    return fv_suppress(found, passed, &rule);
}

static fv_status efficient_reference(const fv_node *node, fv_error *err)
{
    return detect_in_each_image(node, detect_efficient, 0, err);
}

#define EFFICIENT(member) FV_FIELD(fv_efficient_nms_attrs, member)

const fv_op_def fv_op_efficient_nms = {
    .name = "EfficientNMS",
    .min_inputs = 2,
    .max_inputs = 3,
    .max_outputs = FV_DETECTIONS_OUTPUTS,
    FV_ATTRS(fv_efficient_nms_attrs, EFFICIENT(max_output_boxes), EFFICIENT(background_class),
             EFFICIENT(score_threshold), EFFICIENT(iou_threshold), EFFICIENT(score_activation),
             EFFICIENT(box_coding), EFFICIENT(class_agnostic)),
    .defaults = &(const fv_efficient_nms_attrs){100, -1, 0.5f, 0.5f},
    .shape = efficient_shape,
    .reference = efficient_reference,
};
