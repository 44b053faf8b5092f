/* Activations and arithmetic. */
#include <math.h>

#include "formats/caffe/layer.h"

static fv_value *apply(const fv_caffe_layer *layer, fv_unary function)
{
    return fv_add_unary(layer->graph, function, layer->x);
}

static fv_value *import_relu(fv_caffe_layer *layer)
{
    const float slope = fv_block_real(layer->params, "negative_slope", 0);
    return apply(layer,
                 slope != 0 ? (fv_unary){FV_LEAKY_RELU, slope} : (fv_unary){FV_CLIP, 0, INFINITY});
}

static fv_value *import_relu6(fv_caffe_layer *layer)
{
    return apply(layer, (fv_unary){FV_CLIP, 0, 6});
}

static fv_value *import_clip(fv_caffe_layer *layer)
{
    return apply(layer, (fv_unary){FV_CLIP, fv_block_real(layer->params, "min", -INFINITY),
                                   fv_block_real(layer->params, "max", INFINITY)});
}

static fv_value *import_prelu(fv_caffe_layer *layer)
{
    const int axis = fv_caffe_axis(layer, 1);
    const bool is_shared = fv_block_bool(layer->params, "channel_shared", false);
    fv_value *slopes =
        fv_caffe_next_blob(layer, FV_SHAPE(is_shared ? 1 : layer->x->shape.dims[axis]));
    return fv_add_binary(layer->graph, FV_PRELU, layer->x, fv_caffe_line_up(layer, slopes, axis));
}

static fv_value *import_elu(fv_caffe_layer *layer)
{
    return apply(layer, (fv_unary){FV_ELU, fv_block_real(layer->params, "alpha", 1),
                                   fv_block_real(layer->params, "lambda", 1)});
}

static fv_value *import_sigmoid(fv_caffe_layer *layer)
{
    return apply(layer, (fv_unary){FV_SIGMOID});
}

static fv_value *import_tanh(fv_caffe_layer *layer)
{
    return apply(layer, (fv_unary){FV_TANH});
}

static fv_value *import_abs(fv_caffe_layer *layer)
{
    return apply(layer, (fv_unary){FV_ABS});
}

static fv_value *import_bnll(fv_caffe_layer *layer)
{
    return apply(layer, (fv_unary){FV_SOFTPLUS});
}

static fv_value *import_swish(fv_caffe_layer *layer)
{
    fv_value *z = apply(layer, (fv_unary){FV_AFFINE, fv_block_real(layer->params, "beta", 1)});
    fv_value *gate = fv_add_unary(layer->graph, (fv_unary){FV_SIGMOID}, z);
    return fv_add_binary(layer->graph, FV_MUL, layer->x, gate);
}

static fv_value *import_threshold(fv_caffe_layer *layer)
{
    fv_graph *graph = layer->graph;
    fv_value *threshold = fv_graph_scalar(graph, fv_block_real(layer->params, "threshold", 0));
    fv_value *is_above = fv_add_binary(graph, FV_GREATER, layer->x, threshold);
    return fv_add_cast(graph, is_above, FV_F32);
}

/* `factor` (shift + scale x), with which Power, Exp and Log all begin. */
static fv_value *scaled_and_shifted(const fv_caffe_layer *layer, float factor)
{
    return apply(layer, (fv_unary){FV_AFFINE, factor * fv_block_real(layer->params, "scale", 1),
                                   factor * fv_block_real(layer->params, "shift", 0)});
}

static fv_value *import_power(fv_caffe_layer *layer)
{
    const float power = fv_block_real(layer->params, "power", 1);
    fv_value *y = scaled_and_shifted(layer, 1);
    return power == 1
               ? y
               : fv_add_binary(layer->graph, FV_POW, y, fv_graph_scalar(layer->graph, power));
}

static float log_of_base(const fv_caffe_layer *layer)
{
    const float base = fv_block_real(layer->params, "base", -1);
    if (base != -1 && base <= 0)
        FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "its base must be positive, not %g", base);
    return base == -1 ? 1 : logf(base);
}

static fv_value *import_exp(fv_caffe_layer *layer)
{
    return fv_add_unary(layer->graph, (fv_unary){FV_EXP},
                        scaled_and_shifted(layer, log_of_base(layer)));
}

static fv_value *import_log(fv_caffe_layer *layer)
{
    fv_value *y = fv_add_unary(layer->graph, (fv_unary){FV_LOG}, scaled_and_shifted(layer, 1));
    return fv_add_unary(layer->graph, (fv_unary){FV_AFFINE, 1 / log_of_base(layer)}, y);
}

static fv_value *import_eltwise(fv_caffe_layer *layer)
{
    static const char *const names[] = {"PROD", "SUM", "MAX", NULL};
    static const fv_binary_kind kinds[] = {FV_MUL, FV_ADD, FV_MAX};
    fv_graph *graph = layer->graph;
    const fv_binary_kind kind = kinds[fv_block_enum(layer->params, "operation", names, 1)];
    const int coefficients = fv_field_count(layer->params.field, "coeff");
    if (coefficients && (coefficients != layer->bottom_count || kind != FV_ADD))
        return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT,
                             "it has %d coeff values; a SUM takes one for each of its %d bottoms",
                             coefficients, layer->bottom_count);

    fv_value **term = layer->bottoms;
    for (int i = 1; i < layer->bottom_count; i++)
        if (!fv_shape_equal(&term[i]->shape, &layer->x->shape))
            return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "its bottoms are %s and %s",
                                 fv_shape_text(&layer->x->shape), fv_shape_text(&term[i]->shape));
    FV_EACH_FIELD(coeff, layer->params.field, "coeff") {
        *term =
            fv_add_unary(graph, (fv_unary){FV_AFFINE, (float)fv_field_real(graph, coeff)}, *term);
        term++;
    }
    fv_value *y = layer->bottoms[0];
    for (int i = 1; i < layer->bottom_count; i++)
        y = fv_add_binary(graph, kind, y, layer->bottoms[i]);
    return y;
}

/* The second operand of Scale or Bias, which is a bottom or else the next blob. */
static fv_value *read_operand(fv_caffe_layer *layer, int axis)
{
    const fv_shape *shape = &layer->x->shape;
    const int64_t count = fv_block_int(layer->params, "num_axes", 1);
    if (layer->bottom_count > 1)
        return layer->bottoms[1];
    if (count < -1 || axis + count > shape->rank)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "its input %s has no %d axes from axis %d on",
                             fv_shape_text(shape), (int)count, axis);
    fv_shape own = {count < 0 ? shape->rank - axis : (int)count};
    for (int i = 0; i < own.rank; i++)
        own.dims[i] = shape->dims[axis + i];
    return fv_caffe_next_blob(layer, own);
}

static fv_value *import_bias(fv_caffe_layer *layer)
{
    const int axis = fv_caffe_axis_param(layer, 1);
    fv_value *bias = fv_caffe_line_up(layer, read_operand(layer, axis), axis);
    return fv_add_binary(layer->graph, FV_ADD, layer->x, bias);
}

static fv_value *import_scale(fv_caffe_layer *layer)
{
    fv_graph *graph = layer->graph;
    const int axis = fv_caffe_axis_param(layer, 1);
    fv_value *scale = read_operand(layer, axis);
    fv_value *y = fv_add_binary(graph, FV_MUL, layer->x, fv_caffe_line_up(layer, scale, axis));
    if (!y || !fv_block_bool(layer->params, "bias_term", false))
        return y;
    fv_value *bias = fv_caffe_next_blob(layer, scale->shape);
    return fv_add_binary(graph, FV_ADD, y, fv_caffe_line_up(layer, bias, axis));
}

/* A squeeze-and-excitation block's a x + y, with an `a` for each image and channel. */
static fv_value *import_axpy(fv_caffe_layer *layer)
{
    fv_value *const *in = layer->bottoms;
    layer->x = in[1];
    fv_value *ax = fv_add_binary(layer->graph, FV_MUL, in[1], fv_caffe_line_up(layer, in[0], 0));
    return fv_add_binary(layer->graph, FV_ADD, ax, in[2]);
}

const fv_caffe_type fv_caffe_elementwise_types[] = {
    {"AbsVal", NULL, import_abs, 1, 1, 1},
    {"Axpy", NULL, import_axpy, 3, 3, 1},
    {"Bias", "bias_param", import_bias, 1, 2, 1},
    {"BNLL", NULL, import_bnll, 1, 1, 1},
    {"Clip", "clip_param", import_clip, 1, 1, 1},
    {"Eltwise", "eltwise_param", import_eltwise, 2, FV_CAFFE_ANY, 1},
    {"ELU", "elu_param", import_elu, 1, 1, 1},
    {"Exp", "exp_param", import_exp, 1, 1, 1},
    {"Log", "log_param", import_log, 1, 1, 1},
    {"Power", "power_param", import_power, 1, 1, 1},
    {"PReLU", "prelu_param", import_prelu, 1, 1, 1},
    {"ReLU", "relu_param", import_relu, 1, 1, 1},
    {"ReLU6", "relu6_param", import_relu6, 1, 1, 1},
    {"Scale", "scale_param", import_scale, 1, 2, 1},
    {"Sigmoid", "sigmoid_param", import_sigmoid, 1, 1, 1},
    {"Swish", "swish_param", import_swish, 1, 1, 1},
    {"TanH", "tanh_param", import_tanh, 1, 1, 1},
    {"Threshold", "threshold_param", import_threshold, 1, 1, 1},
    {0},
};
