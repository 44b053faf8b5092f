/* The TensorRT plugins that stand for the head of a TensorFlow SSD. */
#include <math.h>
#include <string.h>

#include "base/limits.h"
#include "formats/uff/node.h"
#include "ops/movement.h"
#include "ops/ssd.h"

/* The result keeps four axes, as graphs go on to squeeze axis 2. */
static fv_value *import_flatten_concat(fv_uff_node *node)
{
    if (fv_uff_int(node, "axis", 1) != 1 || fv_uff_int(node, "ignoreBatch", 0))
        return fv_uff_refuse(node, "another axis than 1, or ignoreBatch");
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = fv_add_reshape(node->graph, node->inputs[i], FV_INTS(0, -1));
    const fv_node *concat = fv_graph_add_node(node->graph, &fv_op_concat, &(fv_axis_attrs){1},
                                              node->inputs, node->input_count, 1);
    return fv_add_reshape(node->graph, fv_node_result(concat), FV_INTS(0, -1, 1, 1));
}

typedef struct grids {
    int count;
    double least_scale, most_scale;
    const Uff__Reals *ratios;
    fv_value *variances;
} grids;

static double scale_of(const grids *all, int grid)
{
    if (grid == all->count)
        return 1;
    return all->least_scale +
           (grid ? (all->most_scale - all->least_scale) * grid / (all->count - 1) : 0);
}

/* The finest grid has three boxes a cell. Others have one for each ratio, and a larger square. */
static fv_value *box_sizes(fv_graph *graph, const grids *all, int grid)
{
    const size_t count = grid == 0 ? 3 : all->ratios->n_at + 1;
    fv_value *sizes = fv_graph_constant(graph, FV_F32, &FV_SHAPE((int64_t)count, 2), NULL);
    for (size_t i = 0; sizes && i < count; i++) {
        const bool is_square = i == all->ratios->n_at;
        const double ratio = is_square ? 1 : all->ratios->at[i];
        double scale = grid == 0 && i == 0 ? 0.1 : scale_of(all, grid);
        if (is_square)
            scale = sqrt(scale * scale_of(all, grid + 1));
        ((float *)sizes->data)[2 * i] = (float)(scale * sqrt(ratio));
        ((float *)sizes->data)[2 * i + 1] = (float)(scale / sqrt(ratio));
    }
    return sizes;
}

/* These are Caffe's priors for an image of side 1. An empty tensor carries the grid's size. */
static fv_value *anchors(fv_graph *graph, const grids *all, int grid, int64_t height, int64_t width)
{
    const fv_prior_box_attrs attrs = {.image_height = 1, .image_width = 1, .offset = 0.5F};
    fv_value *map = fv_graph_constant(graph, FV_F32, &FV_SHAPE(0, 1, height, width), NULL);
    return FV_EMIT(graph, &fv_op_prior_box, &attrs, map, map, box_sizes(graph, all, grid),
                   all->variances);
}

/* The plugin has an output for each grid, but graphs name it once and mean them all, joined. */
static fv_value *import_grid_anchor(fv_uff_node *node)
{
    fv_graph *graph = node->graph;
    const int per_grid = strstr(node->proto->operation, "Rect") ? 2 : 1;
    const fv_ints sides = fv_uff_ints(node, "featureMapShapes");
    const Uff__Reals *variances = fv_uff_reals(node, "variance");
    grids all = {
        .count = (int)fv_uff_int(node, "numLayers", 6),
        .least_scale = fv_uff_real(node, "minSize", 0.2F),
        .most_scale = fv_uff_real(node, "maxSize", 0.95F),
        .ratios = fv_uff_reals(node, "aspectRatios"),
    };
    if (all.count < 1 || sides.count != (int64_t)all.count * per_grid || variances->n_at != 4 ||
        all.ratios->n_at < 3 || all.ratios->n_at > FV_LIMIT_PRIOR_SIZES)
        return FV_UFF_FAIL(node,
                           "%d layers, %d featureMapShapes, %zu aspectRatios and %zu "
                           "variances do not fit together",
                           all.count, sides.count, all.ratios->n_at, variances->n_at);
    all.variances = fv_graph_constant(graph, FV_F64, &FV_SHAPE(4), variances->at);

    fv_value *parts[2 * FV_MAX_RANK];
    const int64_t *side = sides.at;
    for (int grid = 0; grid < all.count; grid++, side += per_grid)
        parts[grid] = anchors(graph, &all, grid, side[0], side[per_grid - 1]);
    return fv_node_result(
        fv_graph_add_node(graph, &fv_op_concat, &(fv_axis_attrs){2}, parts, all.count, 1));
}

static fv_value *import_nms(fv_uff_node *node)
{
    const int64_t code = fv_uff_int(node, "codeType", FV_BOX_TF_CENTER);
    const bool has_variances_applied = fv_uff_int(node, "varianceEncodedInTarget", 0);
    const fv_detection_output_attrs attrs = {
        .num_classes = fv_uff_int(node, "numClasses", 0),
        .background = fv_uff_int(node, "backgroundLabelId", 0),
        .top_k = fv_uff_int(node, "topK", 0),
        .keep_top_k = fv_uff_int(node, "keepTopK", 0),
        .score_threshold = fv_uff_real(node, "confidenceThreshold", 0),
        .iou_threshold = fv_uff_real(node, "nmsThreshold", 0),
        .code = (fv_box_code)code,
        .share_location = fv_uff_int(node, "shareLocation", 1),
        .ignore_variances = has_variances_applied && code != FV_BOX_TF_CENTER,
        .in_pixels = !fv_uff_int(node, "isNormalized", 1),
    };
    if (code < FV_BOX_CORNER || code > FV_BOX_TF_CENTER)
        return FV_UFF_FAIL(node, "codeType %d is unknown", (int)code);

    fv_ints order = fv_uff_ints(node, "inputOrder");
    if (order.count == 0)
        order = FV_INTS(0, 2, 1);
    fv_value *inputs[FV_SSD_PRIORS + 1];
    for (int i = 0; i <= FV_SSD_PRIORS; i++) {
        if (order.count != 3 || order.at[i] < 0 || order.at[i] > 2)
            return FV_UFF_FAIL(node, "%s must hold 0, 1 and 2", "inputOrder");
        inputs[i] = node->inputs[order.at[i]];
    }
    if (fv_uff_int(node, "confSigmoid", 0))
        inputs[FV_SSD_SCORES] =
            fv_add_unary(node->graph, (fv_unary){FV_SIGMOID}, inputs[FV_SSD_SCORES]);
    return fv_node_result(
        fv_graph_add_node(node->graph, &fv_op_padded_detection_output, &attrs, inputs, 3, 2));
}

const fv_uff_operation fv_uff_plugins[] = {
    {"_FlattenConcat_TRT", import_flatten_concat, 1, FV_ANY_COUNT},
    {"_GridAnchor_TRT", import_grid_anchor, 0, 0},
    {"_GridAnchorRect_TRT", import_grid_anchor, 0, 0},
    {"_NMS_TRT", import_nms, 3, 3},
    {0},
};
