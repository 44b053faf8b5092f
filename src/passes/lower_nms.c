/*
 * Every operator that suppresses boxes -> elementwise decoding, a SelectBoxes, and the operator's
 * own form of output. Those whose count of rows depends on the data end with a node that trims.
 */
#include <math.h>

#include "ops/movement.h"
#include "ops/select_boxes.h"
#include "ops/ssd.h"
#include "ops/support.h"
#include "passes/rule.h"

/* Either end of each of the two axes: two corners, or a centre and a size. */
typedef struct pair {
    fv_value *first, *second;
} pair;

static pair split(fv_graph *graph, fv_value *boxes)
{
    return (pair){fv_emit_range(graph, boxes, 3, 0, 2, 1), fv_emit_range(graph, boxes, 3, 2, 2, 1)};
}

static fv_value *join(fv_graph *graph, pair corners)
{
    return FV_MAKE(graph, &fv_op_concat, &(fv_axis_attrs){3}, corners.first, corners.second);
}

static fv_value *scaled(fv_graph *graph, fv_value *x, float factor)
{
    return fv_emit_unary(graph, (fv_unary){FV_AFFINE, factor}, x);
}

static fv_value *product_plus(fv_graph *graph, fv_value *a, fv_value *b, fv_value *c)
{
    return fv_emit_binary(graph, FV_ADD, fv_emit_binary(graph, FV_MUL, a, b), c);
}

static fv_value *corners_of_centred(fv_graph *graph, pair centred)
{
    fv_value *half = scaled(graph, centred.second, 0.5f);
    return join(graph, (pair){fv_emit_binary(graph, FV_SUB, centred.first, half),
                              fv_emit_binary(graph, FV_ADD, centred.first, half)});
}

/* A shift in sizes, and the logarithm of a growth. */
static pair move_centred(fv_graph *graph, pair anchor, pair moves)
{
    fv_value *growth = fv_emit_unary(graph, (fv_unary){FV_EXP}, moves.second);
    return (pair){product_plus(graph, moves.first, anchor.second, anchor.first),
                  fv_emit_binary(graph, FV_MUL, growth, anchor.second)};
}

static pair put_in_order(fv_graph *graph, pair corners)
{
    return (pair){fv_emit_binary(graph, FV_MIN, corners.first, corners.second),
                  fv_emit_binary(graph, FV_MAX, corners.first, corners.second)};
}

/* As float32 [images, boxes, whatever is left, 4]. */
static fv_value *as_boxes(fv_graph *graph, fv_value *x, int64_t images, int64_t boxes)
{
    const fv_shape shape = FV_SHAPE(images, boxes, fv_count(x) / (images * boxes * 4), 4);
    return fv_emit_reshape(graph, fv_emit_cast(graph, x, FV_F32), shape);
}

static fv_value *as_scores(fv_graph *graph, fv_value *x, int64_t boxes)
{
    const int64_t images = x->shape.dims[0];
    const fv_shape shape = FV_SHAPE(images, boxes, fv_count(x) / (images * boxes));
    return fv_emit_reshape(graph, fv_emit_cast(graph, x, FV_F32), shape);
}

/* Fills `results`, with NULL if the graph has failed. */
static void select_boxes(fv_graph *graph, const fv_select_boxes_attrs *attrs, fv_value *boxes,
                         fv_value *scores, fv_value **results)
{
    const fv_node *node = fv_graph_add_node(graph, &fv_op_select_boxes, attrs,
                                            (fv_value *[]){boxes, scores}, 2, FV_SELECTED_OUTPUTS);
    for (int i = 0; i < FV_SELECTED_OUTPUTS; i++)
        results[i] = node ? node->outputs[i] : NULL;
}

static fv_value *clipped(fv_graph *graph, fv_value *boxes)
{
    return fv_emit_unary(graph, (fv_unary){FV_CLIP, 0, 1}, boxes);
}

/* Gives each result the type and shape of the node's own. */
static bool conclude(fv_graph *graph, fv_node *node, fv_value **results)
{
    for (int i = 0; i < node->output_count; i++) {
        const fv_value *old = node->outputs[i];
        results[i] =
            fv_emit_reshape(graph, fv_emit_cast(graph, results[i], old->dtype), old->shape);
    }
    return fv_replace_all(graph, node, results);
}

static bool lower_batched_nms(fv_graph *graph, fv_node *node)
{
    const fv_batched_nms_attrs *own = node->attrs;
    const int64_t *dims = node->inputs[0]->shape.dims;
    const fv_select_boxes_attrs attrs = {fv_batched_nms_rule(own), own->scoreThreshold,
                                         own->backgroundLabelId, .unused_class = -1};
    fv_value *results[FV_SELECTED_OUTPUTS];
    select_boxes(graph, &attrs, as_boxes(graph, node->inputs[0], dims[0], dims[1]),
                 as_scores(graph, node->inputs[1], dims[1]), results);
    if (own->clipBoxes)
        results[FV_DETECTIONS_BOXES] = clipped(graph, results[FV_DETECTIONS_BOXES]);
    return conclude(graph, node, results);
}

static fv_value *efficient_boxes(fv_graph *graph, const fv_node *node)
{
    const bool is_centred = ((const fv_efficient_nms_attrs *)node->attrs)->box_coding;
    const int64_t *dims = node->inputs[0]->shape.dims;
    fv_value *boxes = as_boxes(graph, node->inputs[0], dims[0], dims[1]);
    fv_value *anchors = fv_node_input(node, 2);
    if (!anchors)
        return is_centred ? corners_of_centred(graph, split(graph, boxes)) : boxes;

    pair anchor = split(graph, as_boxes(graph, anchors, anchors->shape.dims[0], dims[1]));
    if (is_centred)
        return corners_of_centred(graph, move_centred(graph, anchor, split(graph, boxes)));
    anchor = put_in_order(graph, anchor);
    const pair moves = put_in_order(graph, split(graph, boxes));
    return join(graph, (pair){fv_emit_binary(graph, FV_ADD, moves.first, anchor.first),
                              fv_emit_binary(graph, FV_ADD, moves.second, anchor.second)});
}

static bool lower_efficient_nms(fv_graph *graph, fv_node *node)
{
    const fv_efficient_nms_attrs *own = node->attrs;
    if (fv_count(node->inputs[1]) == 0)
        return false;
    const fv_select_boxes_attrs attrs = {fv_efficient_nms_rule(own), own->score_threshold,
                                         own->background_class, FV_EFFICIENT_CANDIDATES};
    fv_value *scores = as_scores(graph, node->inputs[1], node->inputs[0]->shape.dims[1]);
    if (own->score_activation)
        scores = fv_emit_unary(graph, (fv_unary){FV_SIGMOID}, scores);
    fv_value *results[FV_SELECTED_OUTPUTS];
    select_boxes(graph, &attrs, efficient_boxes(graph, node), scores, results);
    return conclude(graph, node, results);
}

/* Its limits must be constants. Whatever is wrong with a node is left for its reference to say. */
static bool lower_non_max_suppression(fv_graph *graph, fv_node *node)
{
    for (int i = 2; i < node->input_count; i++)
        if (node->inputs[i] && !fv_value_is_constant(node->inputs[i]))
            return false;
    fv_value *scores = node->inputs[1];
    if (fv_nms_check_inputs(node, NULL) != FV_OK || fv_count(scores) == 0)
        return false;
    const fv_nms_limits limits = fv_nms_limits_of(node);
    if (limits.rule.limit == 0)
        return false;

    const int64_t *dims = scores->shape.dims;
    fv_select_boxes_attrs attrs = {limits.rule, limits.score_threshold, -1, .by_class = true};
    attrs.rule.limit = (size_t)fv_min((int64_t)attrs.rule.limit, dims[2]);
    fv_value *boxes = as_boxes(graph, node->inputs[0], dims[0], dims[2]);
    if (((const fv_nms_attrs *)node->attrs)->center_point_box)
        boxes = corners_of_centred(graph, split(graph, boxes));
    fv_value *results[FV_SELECTED_OUTPUTS];
    select_boxes(graph, &attrs, boxes,
                 fv_emit_move_axis(graph, fv_emit_cast(graph, scores, FV_F32), 1, 2), results);
    fv_value *indices = fv_emit_reshape(graph, results[FV_SELECTED_INDICES],
                                        FV_SHAPE(dims[0], dims[1], (int64_t)attrs.rule.limit));
    return fv_replace(graph, node, FV_EMIT(graph, &fv_op_trim_selection, NULL, indices));
}

static fv_value *ssd_boxes(fv_graph *graph, const fv_node *node, int64_t images, int64_t priors)
{
    const fv_detection_output_attrs *attrs = node->attrs;
    fv_value *both = as_boxes(graph, node->inputs[FV_SSD_PRIORS], 2, priors);
    fv_value *corners = fv_emit_range(graph, both, 0, 0, 1, 1);
    fv_value *offsets = as_boxes(graph, node->inputs[FV_SSD_OFFSETS], images, priors);
    pair moves = split(graph, offsets);
    if (attrs->code == FV_BOX_TF_CENTER)
        moves = (pair){fv_emit_range(graph, offsets, 3, 1, 2, -1),
                       fv_emit_range(graph, offsets, 3, 3, 2, -1)};
    if (!attrs->ignore_variances) {
        const pair variances = split(graph, fv_emit_range(graph, both, 0, 1, 1, 1));
        moves = (pair){fv_emit_binary(graph, FV_MUL, moves.first, variances.first),
                       fv_emit_binary(graph, FV_MUL, moves.second, variances.second)};
    }

    const pair prior = split(graph, corners);
    fv_value *size = fv_emit_binary(graph, FV_SUB, prior.second, prior.first);
    if (attrs->code == FV_BOX_CENTER_SIZE || attrs->code == FV_BOX_TF_CENTER) {
        fv_value *centre = fv_emit_binary(graph, FV_ADD, prior.first, scaled(graph, size, 0.5f));
        return corners_of_centred(graph, move_centred(graph, (pair){centre, size}, moves));
    }
    fv_value *unit = attrs->code == FV_BOX_CORNER ? fv_graph_scalar(graph, 1) : size;
    return join(graph, (pair){product_plus(graph, moves.first, unit, prior.first),
                              product_plus(graph, moves.second, unit, prior.second)});
}

/* [images, 1, limit, 7], from a SelectBoxes' results. */
static fv_value *ssd_rows(fv_graph *graph, fv_value **results, int64_t images, int64_t limit)
{
    const fv_shape column = FV_SHAPE(images, 1, limit, 1);
    fv_value *numbers = fv_graph_constant(graph, FV_F32, &column, NULL);
    for (int64_t i = 0; numbers && i < images * limit; i++)
        fv_set_int(numbers, i, i / limit);
    fv_value *classes = fv_emit_cast(graph, results[FV_DETECTIONS_CLASSES], FV_F32);
    return FV_EMIT(
        graph, &fv_op_concat, &(fv_axis_attrs){3}, numbers, fv_emit_reshape(graph, classes, column),
        fv_emit_reshape(graph, results[FV_DETECTIONS_SCORES], column),
        fv_emit_reshape(graph, results[FV_DETECTIONS_BOXES], FV_SHAPE(images, 1, limit, 4)));
}

static bool lower_detection_output(fv_graph *graph, fv_node *node)
{
    const fv_detection_output_attrs *own = node->attrs;
    fv_select_boxes_attrs attrs = {fv_detection_output_rule(own), own->score_threshold,
                                   own->background, .unused_class = -1};
    /* A threshold that falls with every box kept leaves nothing to do in parallel. */
    const bool adapts = own->eta > 0 && own->eta < 1 && own->iou_threshold > 0.5f;
    if (adapts || fv_detection_output_check(node, NULL) != FV_OK)
        return false;

    const bool is_padded = node->op == &fv_op_padded_detection_output;
    const int64_t images = node->inputs[FV_SSD_SCORES]->shape.dims[0];
    const int64_t priors = fv_count(node->inputs[FV_SSD_PRIORS]) / 8;
    const int64_t most = own->num_classes * (own->top_k ? fv_min(own->top_k, priors) : priors);
    if (!is_padded)
        attrs.rule.limit = (size_t)(own->keep_top_k ? fv_min(own->keep_top_k, most) : most);

    fv_value *results[FV_SELECTED_OUTPUTS];
    select_boxes(graph, &attrs, ssd_boxes(graph, node, images, priors),
                 as_scores(graph, node->inputs[FV_SSD_SCORES], priors), results);
    if (is_padded)
        results[FV_DETECTIONS_BOXES] = clipped(graph, results[FV_DETECTIONS_BOXES]);
    fv_value *rows = ssd_rows(graph, results, images, (int64_t)attrs.rule.limit);
    if (is_padded)
        return conclude(graph, node, (fv_value *[]){rows, results[FV_DETECTIONS_COUNT]});
    return fv_replace(graph, node, FV_EMIT(graph, &fv_op_trim_detections, NULL, rows));
}

const fv_rule fv_rule_lower_batched_nms = {&fv_op_batched_nms, lower_batched_nms};
const fv_rule fv_rule_lower_efficient_nms = {&fv_op_efficient_nms, lower_efficient_nms};
const fv_rule fv_rule_lower_onnx_nms = {&fv_op_non_max_suppression, lower_non_max_suppression};
const fv_rule fv_rule_lower_ssd = {&fv_op_detection_output, lower_detection_output};
const fv_rule fv_rule_lower_padded_ssd = {&fv_op_padded_detection_output, lower_detection_output};
