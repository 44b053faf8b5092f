/* Convolution, pooling and InnerProduct. */
#include <stdio.h>

#include "formats/caffe/layer.h"
#include "ops/conv_transpose.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reduce.h"

/* A value for each spatial axis: from `stem`_h and `stem`_w, or from `key`, once or for each. */
static fv_ints per_axis(const fv_caffe_layer *layer, const char *key, const char *stem,
                        int64_t otherwise)
{
    const int count = layer->x->shape.rank - 2;
    const fv_ints given = fv_block_ints(layer->params, key);
    if (given.count > 1 && given.count != count)
        FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "%s has %d values, but its input is %s", key,
                      given.count, fv_shape_text(&layer->x->shape));
    fv_ints list = {count};
    for (int i = 0; i < count; i++) {
        list.at[i] = given.count ? given.at[i % given.count] : otherwise;
        if (stem && count == 2) {
            char own_key[16];
            snprintf(own_key, sizeof own_key, "%s_%c", stem, "hw"[i]);
            list.at[i] = fv_block_int(layer->params, own_key, list.at[i]);
        }
    }
    return list;
}

static bool read_window(const fv_caffe_layer *layer, fv_window_attrs *window)
{
    const int count = layer->x->shape.rank - 2;
    if (count < 1 || count > FV_MAX_SPATIAL)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "its input must have 3 to 5 axes, but is %s",
                             fv_shape_text(&layer->x->shape));
    window->kernel_shape = per_axis(layer, "kernel_size", "kernel", 0);
    window->strides = per_axis(layer, "stride", "stride", 1);
    window->pads = per_axis(layer, "pad", "pad", 0);
    for (int i = 0; i < count; i++) {
        window->pads.at[window->pads.count++] = window->pads.at[i];
        if (window->kernel_shape.at[i] < 1)
            return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "%s", "it needs a kernel_size of 1 or more");
    }
    return true;
}

/* 0 after recording an error. */
static int64_t read_num_output(const fv_caffe_layer *layer)
{
    const int64_t count = fv_block_int(layer->params, "num_output", 0);
    if (count < 1)
        FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "%s", "it needs a num_output of 1 or more");
    return count < 1 ? 0 : count;
}

static fv_value *read_bias(fv_caffe_layer *layer, int64_t outputs)
{
    return fv_block_bool(layer->params, "bias_term", true)
               ? fv_caffe_next_blob(layer, FV_SHAPE(outputs))
               : NULL;
}

static fv_value *convolve(fv_caffe_layer *layer, bool transposed, int64_t default_groups)
{
    fv_window_attrs window = {0};
    if (!read_window(layer, &window))
        return NULL;
    window.dilations = per_axis(layer, "dilation", NULL, 1);
    const int64_t in = layer->x->shape.dims[1];
    const int64_t out = read_num_output(layer);
    const int64_t groups = fv_block_int(layer->params, "group", default_groups);
    if (groups < 1 || in % groups || out % groups)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE,
                             "%d groups do not divide %d inputs and %d outputs", (int)groups,
                             (int)in, (int)out);
    if (fv_caffe_axis_param(layer, 1) != 1)
        return FV_CAFFE_FAIL(layer, FV_ERR_UNSUPPORTED, "%s", "only axis 1 is supported");

    fv_shape shape = transposed ? FV_SHAPE(in, out / groups) : FV_SHAPE(out, in / groups);
    for (int i = 0; i < window.kernel_shape.count; i++)
        shape.dims[shape.rank++] = window.kernel_shape.at[i];
    fv_value *weights = fv_caffe_next_blob(layer, shape);
    fv_value *bias = read_bias(layer, out);

    const fv_conv_attrs forwards = {window, groups};
    const fv_conv_transpose_attrs backwards = {window, groups};
    return transposed
               ? FV_EMIT(layer->graph, &fv_op_conv_transpose, &backwards, layer->x, weights, bias)
               : FV_EMIT(layer->graph, &fv_op_conv, &forwards, layer->x, weights, bias);
}

static fv_value *import_convolution(fv_caffe_layer *layer)
{
    return convolve(layer, false, 1);
}

/* The forks that first ran MobileNet gave this a type of its own. */
static fv_value *import_depthwise(fv_caffe_layer *layer)
{
    return convolve(layer, false, layer->x->shape.dims[1]);
}

static fv_value *import_deconvolution(fv_caffe_layer *layer)
{
    return convolve(layer, true, 1);
}

/* Caffe rounds sizes up. Three forks each have their own way to turn that off. */
static bool rounds_up(fv_block params)
{
    const int mode =
        fv_block_enum(params, "round_mode", (const char *[]){"CEIL", "FLOOR", NULL}, 0);
    const bool ceil_mode = fv_block_bool(params, "ceil_mode", true);
    return !fv_block_bool(params, "torch_pooling", false) && ceil_mode && mode == 0;
}

static fv_value *import_pooling(fv_caffe_layer *layer)
{
    static const char *const methods[] = {[FV_POOL_MAX] = "MAX", [FV_POOL_AVERAGE] = "AVE", NULL};
    fv_pool_attrs attrs = {.count_include_pad = true, .ceil_mode = rounds_up(layer->params)};
    attrs.kind = fv_block_enum(layer->params, "pool", methods, FV_POOL_MAX);
    if (!fv_block_bool(layer->params, "global_pooling", false))
        return read_window(layer, &attrs.window)
                   ? FV_EMIT(layer->graph, &fv_op_pool, &attrs, layer->x)
                   : NULL;

    if (fv_block_int(layer->params, "stride", 1) != 1 || fv_block_int(layer->params, "pad", 0) != 0)
        return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "%s", "global pooling takes no stride or pad");
    const fv_reduce_attrs whole = {attrs.kind == FV_POOL_MAX ? FV_REDUCE_MAX : FV_REDUCE_MEAN, true,
                                   FV_AXES_SPATIAL};
    return FV_EMIT(layer->graph, &fv_op_reduce, &whole, layer->x);
}

static fv_value *import_inner_product(fv_caffe_layer *layer)
{
    fv_graph *graph = layer->graph;
    const int axis = fv_caffe_axis_param(layer, 1);
    const int64_t in = fv_shape_span(&layer->x->shape, axis, layer->x->shape.rank);
    const int64_t out = read_num_output(layer);
    fv_value *weights =
        fv_block_bool(layer->params, "transpose", false)
            ? fv_caffe_next_blob(layer, FV_SHAPE(in, out))
            : FV_EMIT(graph, &fv_op_transpose, NULL, fv_caffe_next_blob(layer, FV_SHAPE(out, in)));
    fv_value *bias = read_bias(layer, out);

    fv_ints rows = {axis + 1};
    rows.at[axis] = -1;
    fv_value *y =
        FV_EMIT(graph, &fv_op_matmul, NULL, fv_add_reshape(graph, layer->x, rows), weights);
    return bias ? fv_add_binary(graph, FV_ADD, y, bias) : y;
}

const fv_caffe_type fv_caffe_window_types[] = {
    {"Convolution", "convolution_param", import_convolution, 1, 1, 1},
    {"ConvolutionDepthwise", "convolution_param", import_depthwise, 1, 1, 1},
    {"DepthwiseConvolution", "convolution_param", import_depthwise, 1, 1, 1},
    {"Deconvolution", "convolution_param", import_deconvolution, 1, 1, 1},
    {"InnerProduct", "inner_product_param", import_inner_product, 1, 1, 1},
    {"Pooling", "pooling_param", import_pooling, 1, 1, 1},
    {0},
};
