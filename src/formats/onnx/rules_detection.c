/* ONNX's operators for picking and sampling, and TensorRT's NMS plugins. */
#include <string.h>

#include "formats/onnx/emit.h"
#include "ops/columns.h"
#include "ops/detect.h"
#include "ops/sample.h"
#include "ops/select.h"

static void lower_top_k(onnx_node *node)
{
    fv_onnx_ignore(node, "sorted"); /* any order will do then, so ours does */
    if (node->opset < 10) {
        ONNX_REQUIRE(node, "k");
        node->in[1] = integer(node, fv_onnx_int(node, "k", 0));
        node->input_count = 2;
    }
    fv_onnx_lower_directly(node);
}

/* Without an axis, Compress and Unique work on all elements as one list. */
static void flatten_without_axis(onnx_node *node)
{
    if (!fv_onnx_attribute(node, "axis", ONNX_INT))
        node->in[0] = reshape(node, node->in[0], INTS(node, -1));
}

static void lower_compress(onnx_node *node)
{
    flatten_without_axis(node);
    fv_value *places = FV_EMIT(node->graph, &fv_op_non_zero, NULL, node->in[1]);
    node->out[0] = gather(node, node->in[0], fv_onnx_int(node, "axis", 0),
                          gather(node, places, 0, integer(node, 0)));
}

static void lower_unique(onnx_node *node)
{
    flatten_without_axis(node);
    fv_unique_attrs attrs = {fv_onnx_int(node, "axis", 0), .sorted = true};
    fv_onnx_lower_with(node, &fv_op_unique, &attrs);
}

static void lower_grid_sample(onnx_node *node)
{
    /* The first three are in the order of fv_resize_mode, and so are their older names. */
    static const char *const modes[] = {"nearest",  "linear",  "cubic", "nearest",
                                        "bilinear", "bicubic", NULL};
    fv_grid_sample_attrs attrs = {fv_onnx_choice(node, "mode", modes, FV_RESIZE_LINEAR) % 3};
    fv_onnx_lower_with(node, &fv_op_grid_sample, &attrs);
}

static void lower_roi_align(onnx_node *node)
{
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const coordinates[] = {"output_half_pixel", "half_pixel", NULL};
    fv_roi_align_attrs attrs = *(const fv_roi_align_attrs *)fv_op_roi_align.defaults;
    attrs.take_max = fv_onnx_choice(node, "mode", modes, 0);
    attrs.half_pixel =
        fv_onnx_choice(node, "coordinate_transformation_mode", coordinates, node->opset >= 16);
    fv_onnx_lower_with(node, &fv_op_roi_align, &attrs);
}

static void lower_deform_conv(onnx_node *node)
{
    fv_value *x = node->in[0], *weights = node->in[1], *offsets = node->in[2];
    fv_value *bias = node->in[3], *mask = node->in[4];
    fv_deform_attrs attrs = {.conv.group = 1, .offset_group = 1};
    fv_onnx_read_fields(node, &fv_op_deform_columns, &attrs);
    fv_value *columns =
        FV_EMIT(node->graph, &fv_op_deform_columns, &attrs, x, weights, offsets, mask);
    node->out[0] = FV_EMIT(node->graph, &fv_op_conv, &(fv_conv_attrs){.group = attrs.conv.group},
                           columns, reshape(node, weights, INTS(node, 0, -1, 1, 1)), bias);
}

static void check_plugin_version(onnx_node *node)
{
    static const char *const versions[] = {"1", NULL};
    fv_onnx_choice(node, "plugin_version", versions, 0);
    fv_onnx_ignore(node, "plugin_namespace");
}

static void lower_batched_nms(onnx_node *node)
{
    ONNX_REQUIRE(node, "shareLocation", "numClasses", "backgroundLabelId", "topK", "keepTopK",
                 "scoreThreshold", "iouThreshold");
    check_plugin_version(node);
    fv_onnx_ignore(node, "scoreBits"); /* it only coarsens TensorRT's sort */
    fv_batched_nms_attrs attrs = *(const fv_batched_nms_attrs *)fv_op_batched_nms.defaults;
    attrs.column_of_counts = strcmp(node->rule->name, "BatchedNMSDynamic_TRT") == 0;
    fv_onnx_lower_with(node, &fv_op_batched_nms, &attrs);
}

static void lower_efficient_nms(onnx_node *node)
{
    check_plugin_version(node);
    fv_onnx_lower_directly(node);
}

const onnx_rule fv_onnx_detection_rules[] = {
    {"Compress", 2, lower_compress},
    {"NonZero", 1, fv_onnx_lower_directly, &fv_op_non_zero},
    {"TopK", 2, lower_top_k, &fv_op_top_k},
    {"Unique", 1, lower_unique},

    {"AffineGrid", 2, fv_onnx_lower_directly, &fv_op_affine_grid},
    {"Col2Im", 3, fv_onnx_lower_directly, &fv_op_col2im, .limits = "1 to 3 spatial axes"},
    {"DeformConv", 5, lower_deform_conv, .limits = "2 spatial axes"},
    {"GridSample", 2, lower_grid_sample, .in_any_domain = true},
    {"RoiAlign", 3, lower_roi_align},

    {"BatchedNMS_TRT", 2, lower_batched_nms, .in_any_domain = true},
    {"BatchedNMSDynamic_TRT", 2, lower_batched_nms, .in_any_domain = true},
    {"EfficientNMS_TRT", 3, lower_efficient_nms, &fv_op_efficient_nms, .in_any_domain = true},
    {"NonMaxSuppression", 5, fv_onnx_lower_directly, &fv_op_non_max_suppression},
    {0},
};
