/* ONNX's layers: convolution, pooling, normalisation and resampling. */
#include "formats/onnx/emit.h"
#include "ops/conv_transpose.h"
#include "ops/einsum.h"
#include "ops/matmul.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/resize.h"

static void lower_gemm(onnx_node *node)
{
    fv_value *a = node->in[0], *b = node->in[1], *c = node->in[2];
    /* From opset 29, A may have leading axes. */
    if (fv_onnx_int(node, "transA", 0))
        a = node->opset < 29
                ? TRANSPOSE(node, a, 1, 0)
                : FV_EMIT(node->graph, &fv_op_einsum, &(fv_einsum_attrs){"...km->...mk"}, a);
    b = fv_onnx_int(node, "transB", 0) ? TRANSPOSE(node, b, 1, 0) : b;
    fv_value *y = FV_EMIT(node->graph, &fv_op_matmul, NULL, a, b);
    y = affine(node, y, fv_onnx_float(node, "alpha", 1), 0);
    const float beta = fv_onnx_float(node, "beta", 1);
    node->out[0] = c && beta != 0 ? binary(node, FV_ADD, y, affine(node, c, beta, 0)) : y;
}

static void lower_max_pool(onnx_node *node)
{
    fv_pool_indices_attrs attrs = {.pool.kind = FV_POOL_MAX};
    fv_onnx_read_fields(node, &fv_op_pool_indices, &attrs);
    node->out[0] = FV_EMIT(node->graph, &fv_op_pool, &attrs.pool, node->in[0]);
    if (fv_onnx_wants(node, 1))
        node->out[1] = FV_EMIT(node->graph, &fv_op_pool_indices, &attrs, node->in[0]);
}

static void lower_average_pool(onnx_node *node)
{
    fv_pool_attrs attrs = {.kind = FV_POOL_AVERAGE};
    fv_onnx_lower_with(node, &fv_op_pool, &attrs);
    /* Where such a window overhangs, releases of ONNX's own tests divide it differently. */
    const fv_window_attrs *window = &attrs.window;
    for (int i = 0; attrs.ceil_mode && attrs.count_include_pad && i < window->dilations.count; i++)
        if (window->dilations.at[i] > 1 && window->strides.at[i] > 1)
            fv_onnx_refuse(node,
                           "with dilations, strides, ceil_mode and count_include_pad at once");
}

/* The p-norm, given the operator that sums. */
static void lower_norm_by(onnx_node *node, const fv_op_def *sum, const void *attrs)
{
    const float p = (float)fv_onnx_int(node, "p", 2);
    fv_value *powers = binary(node, FV_POW, unary(node, FV_ABS, node->in[0]), real(node, p));
    node->out[0] =
        binary(node, FV_POW, FV_EMIT(node->graph, sum, attrs, powers), real(node, 1 / p));
}

static void lower_lp_pool(onnx_node *node)
{
    fv_pool_attrs attrs = {0};
    fv_onnx_read_fields(node, &fv_op_sum_pool, &attrs);
    lower_norm_by(node, &fv_op_sum_pool, &attrs);
}

static void lower_global_lp_pool(onnx_node *node)
{
    lower_norm_by(node, &fv_op_reduce, &(fv_reduce_attrs){FV_REDUCE_SUM, true, FV_AXES_SPATIAL});
}

static void lower_batch_norm(onnx_node *node)
{
    if (fv_onnx_int(node, "training_mode", 0))
        fv_onnx_refuse(node, "in training mode");
    if (!fv_onnx_int(node, "spatial", 1))
        fv_onnx_refuse(node, "with spatial 0");
    fv_onnx_ignore(node, "momentum");
    fv_onnx_lower_directly(node);
}

/* Before opset 21 there is one scale and one bias for each group. */
static fv_value *per_channel(onnx_node *node, fv_value *per_group)
{
    fv_value *groups = size_of(node, per_group, 0);
    fv_value *each = binary(node, FV_DIV, size_of(node, node->in[0], 1), groups);
    fv_value *repeated = expand(node, unsqueeze(node, per_group, 1), JOIN(node, groups, each));
    return reshape(node, repeated, INTS(node, -1));
}

static void lower_group_norm(onnx_node *node)
{
    ONNX_REQUIRE(node, "num_groups");
    fv_onnx_ignore(node, "stash_type"); /* statistics are never narrower than float32 */
    for (int i = FV_NORM_SCALE; node->opset < 21 && i <= FV_NORM_BIAS; i++)
        node->in[i] = per_channel(node, node->in[i]);
    fv_onnx_lower_directly(node);
}

static fv_value *variance_about(onnx_node *node, fv_value *mean, fv_value *axes)
{
    fv_value *centred = binary(node, FV_SUB, node->in[0], mean);
    return reduce(node, FV_REDUCE_MEAN, binary(node, FV_MUL, centred, centred), axes);
}

static void lower_layer_norm(onnx_node *node)
{
    fv_onnx_ignore(node, "stash_type");
    fv_layer_norm_attrs attrs = *(const fv_layer_norm_attrs *)node->rule->attrs;
    fv_onnx_lower_with(node, &fv_op_layer_norm, &attrs);
    if (attrs.rms || node->output_count == 1)
        return;

    fv_value *end = attrs.axis < 0 ? integer(node, 0) : shape_of(node, shape_of(node, node->in[0]));
    fv_value *axes = count_up(node, integer(node, attrs.axis), end);
    fv_value *mean = reduce(node, FV_REDUCE_MEAN, node->in[0], axes);
    fv_value *variance = affine(node, variance_about(node, mean, axes), 1, attrs.epsilon);
    node->out[1] = cast(node, mean, FV_F32);
    node->out[2] = cast(node, unary(node, FV_RECIPROCAL, unary(node, FV_SQRT, variance)), FV_F32);
}

static void lower_mean_variance_norm(onnx_node *node)
{
    fv_value *axes = fv_onnx_list(node, "axes", ONNX_INTS, INTS(node, 0, 2, 3));
    fv_value *mean = reduce(node, FV_REDUCE_MEAN, node->in[0], axes);
    fv_value *deviation = unary(node, FV_SQRT, variance_about(node, mean, axes));
    node->out[0] = binary(node, FV_DIV, binary(node, FV_SUB, node->in[0], mean),
                          affine(node, deviation, 1, fv_onnx_float(node, "epsilon", 1e-9f)));
}

static void lower_upsample(onnx_node *node)
{
    static const char *const modes[] = {"nearest", "linear", "bilinear", NULL};
    const fv_resize_attrs attrs = {
        .mode = fv_onnx_choice(node, "mode", modes, 0) ? FV_RESIZE_LINEAR : FV_RESIZE_NEAREST,
        .coordinate_transformation_mode = FV_ASYMMETRIC,
        .nearest_mode = FV_NEAREST_LEGACY,
    };
    node->out[0] = FV_EMIT(node->graph, &fv_op_resize, &attrs, node->in[0], NULL,
                           fv_onnx_list(node, "scales", ONNX_FLOATS, node->in[1]));
}

static void lower_resize(onnx_node *node)
{
    if (node->opset < 11)
        lower_upsample(node);
    else
        fv_onnx_lower_directly(node);
}

const onnx_rule fv_onnx_network_rules[] = {
    {"Conv", 3, fv_onnx_lower_directly, &fv_op_conv},
    {"ConvTranspose", 3, fv_onnx_lower_directly, &fv_op_conv_transpose},
    {"Einsum", FV_EINSUM_MAX_INPUTS, fv_onnx_lower_directly, &fv_op_einsum},
    {"Gemm", 3, lower_gemm},
    {"MatMul", 2, fv_onnx_lower_directly, &fv_op_matmul},

    {"AveragePool", 1, lower_average_pool,
     .limits = "not dilations, strides, ceil_mode and count_include_pad at once"},
    {"GlobalAveragePool", 1, fv_onnx_lower_directly, &fv_op_reduce,
     &(fv_reduce_attrs){FV_REDUCE_MEAN, true, FV_AXES_SPATIAL}},
    {"GlobalLpPool", 1, lower_global_lp_pool},
    {"GlobalMaxPool", 1, fv_onnx_lower_directly, &fv_op_reduce,
     &(fv_reduce_attrs){FV_REDUCE_MAX, true, FV_AXES_SPATIAL}},
    {"LpPool", 1, lower_lp_pool},
    {"MaxPool", 1, lower_max_pool},
    {"MaxRoiPool", 2, fv_onnx_lower_directly, &fv_op_roi_pool},
    {"MaxUnpool", 3, fv_onnx_lower_directly, &fv_op_unpool},

    {"BatchNormalization", 5, lower_batch_norm, &fv_op_batch_norm,
     .limits = "not in training mode; spatial must be 1"},
    {"GroupNormalization", 3, lower_group_norm, &fv_op_group_norm},
    {"InstanceNormalization", 3, fv_onnx_lower_directly, &fv_op_group_norm},
    {"LayerNormalization", 3, lower_layer_norm, &fv_op_layer_norm,
     &(fv_layer_norm_attrs){.axis = -1, .epsilon = 1e-5f}},
    {"LRN", 1, fv_onnx_lower_directly, &fv_op_lrn},
    {"MeanVarianceNormalization", 1, lower_mean_variance_norm},
    {"RMSNormalization", 2, lower_layer_norm, &fv_op_layer_norm,
     &(fv_layer_norm_attrs){.axis = -1, .epsilon = 1e-5f, .rms = true}},

    {"Resize", 4, lower_resize, &fv_op_resize},
    {"Upsample", 2, lower_upsample},
    {0},
};
