/* Layers that take statistics along axes. */
#include <math.h>

#include "base/log.h"
#include "formats/caffe/layer.h"
#include "ops/normalise.h"
#include "ops/pool.h"

enum {
    NVCAFFE_BLOBS = 5,
    UNUSED = FV_NORM_INPUT
};

/* Which BatchNorm input each of five blobs is, by the NVCaffe that wrote them. */
static const int order_0_14[] = {FV_NORM_SCALE, FV_NORM_BIAS, UNUSED, FV_NORM_MEAN,
                                 FV_NORM_VARIANCE};
static const int order_0_15[] = {FV_NORM_SCALE, FV_NORM_BIAS, FV_NORM_MEAN, FV_NORM_VARIANCE,
                                 UNUSED};
static const int order_0_16[] = {FV_NORM_MEAN, FV_NORM_VARIANCE, UNUSED, FV_NORM_SCALE,
                                 FV_NORM_BIAS};

/* The unused blob holds one number, and that tells the order. NULL if it does not stand out. */
static const int *order_of(const fv_caffe_blobs *blobs)
{
    if (blobs->count != NVCAFFE_BLOBS)
        return NULL;
    const fv_shape third = fv_caffe_blob_shape(blobs->at[2]);
    const fv_shape fifth = fv_caffe_blob_shape(blobs->at[4]);
    if (third.rank < 0 || fifth.rank < 0 || fv_shape_count(&third) == fv_shape_count(&fifth))
        return NULL;
    if (fv_shape_count(&fifth) == 1)
        return order_0_15;
    return fifth.rank == 1 ? order_0_16 : order_0_14;
}

/* A layer with one channel does not show its order, but one program wrote the whole file. */
static const int *find_order(const fv_caffe_layer *layer)
{
    const int *order = order_of(layer->blobs);
    for (size_t i = 0; !order && i < layer->weights->layer_count; i++)
        order = order_of(&layer->weights->layers[i]);
    if (!order)
        FV_CAFFE_FAIL(layer, FV_ERR_UNSUPPORTED, "%s",
                      "NVCaffe's releases order a BatchNorm's five blobs differently, and no layer "
                      "of this file shows which wrote it");
    return order;
}

static void read_five_blobs(fv_caffe_layer *layer, const fv_shape *channels, fv_value **inputs,
                            fv_batch_norm_attrs *attrs)
{
    const int *order = find_order(layer);
    for (int i = 0; order && i < NVCAFFE_BLOBS; i++) {
        if (order[i] == UNUSED)
            layer->blobs_read++;
        else
            inputs[order[i]] = fv_caffe_next_blob(layer, *channels);
    }
    if (order == order_0_16)
        attrs->epsilon = fmaxf(attrs->epsilon, 1e-5F);
}

/* Sums for the mean and the variance, and their total weight. A Scale layer does the rest. */
static void read_three_blobs(fv_caffe_layer *layer, const fv_shape *channels, fv_value **inputs)
{
    fv_value *mean = inputs[FV_NORM_MEAN] = fv_caffe_next_blob(layer, *channels);
    fv_value *variance = inputs[FV_NORM_VARIANCE] = fv_caffe_next_blob(layer, *channels);
    const fv_value *total = fv_caffe_next_blob(layer, FV_SHAPE(1));
    fv_value *scale = inputs[FV_NORM_SCALE] =
        fv_graph_constant(layer->graph, FV_F32, channels, NULL);
    inputs[FV_NORM_BIAS] = fv_graph_constant(layer->graph, FV_F32, channels, NULL);
    if (layer->graph->error.status != FV_OK)
        return;

    const float weight = *(const float *)total->data;
    const float share = weight != 0 ? 1 / weight : 0;
    for (int64_t c = 0; c < channels->dims[0]; c++) {
        ((float *)mean->data)[c] *= share;
        ((float *)variance->data)[c] *= share;
        ((float *)scale->data)[c] = 1;
    }
}

static fv_value *normalise_by_batch(const fv_caffe_layer *layer, float epsilon)
{
    fv_graph *graph = layer->graph;
    fv_log(FV_LOG_WARNING,
           "%s: use_global_stats is false, so as in Caffe each result depends on its whole batch",
           layer->name);
    fv_ints others = {1, {0}};
    for (int axis = 2; axis < layer->x->shape.rank; axis++)
        others.at[others.count++] = axis;
    const fv_reduce_attrs mean = {FV_REDUCE_MEAN, true};
    fv_value *axes = fv_add_list(graph, others);
    fv_value *y = fv_add_binary(graph, FV_SUB, layer->x,
                                FV_EMIT(graph, &fv_op_reduce, &mean, layer->x, axes));
    fv_value *variance =
        FV_EMIT(graph, &fv_op_reduce, &mean, fv_add_binary(graph, FV_MUL, y, y), axes);
    variance = fv_add_unary(graph, (fv_unary){FV_AFFINE, 1, epsilon}, variance);
    return fv_add_binary(graph, FV_DIV, y, fv_add_unary(graph, (fv_unary){FV_SQRT}, variance));
}

static fv_value *import_batch_norm(fv_caffe_layer *layer)
{
    const bool uses_stored = fv_block_bool(layer->params, "use_global_stats", true);
    fv_batch_norm_attrs attrs = {fv_block_real(layer->params, "eps", 1e-5F)};
    const fv_shape channels = FV_SHAPE(layer->x->shape.dims[fv_caffe_axis(layer, 1)]);
    fv_value *inputs[FV_NORM_VARIANCE + 1] = {layer->x};
    if (layer->blobs && layer->blobs->count == NVCAFFE_BLOBS) {
        /* NVCaffe uses the stored statistics whenever it is not training. */
        read_five_blobs(layer, &channels, inputs, &attrs);
    } else {
        read_three_blobs(layer, &channels, inputs);
        if (!uses_stored)
            return normalise_by_batch(layer, attrs.epsilon);
    }
    return fv_node_result(fv_graph_add_node(layer->graph, &fv_op_batch_norm, &attrs, inputs,
                                            FV_NORM_VARIANCE + 1, 1));
}

static fv_value *import_lrn(fv_caffe_layer *layer)
{
    static const char *const regions[] = {"ACROSS_CHANNELS", "WITHIN_CHANNEL", NULL};
    fv_graph *graph = layer->graph;
    const fv_lrn_attrs attrs = {
        .size = fv_block_int(layer->params, "local_size", 5),
        .alpha = fv_block_real(layer->params, "alpha", 1),
        .beta = fv_block_real(layer->params, "beta", 0.75F),
        .bias = fv_block_real(layer->params, "k", 1),
    };
    if (attrs.size % 2 != 1)
        return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "local_size must be odd, not %d",
                             (int)attrs.size);
    if (fv_block_enum(layer->params, "norm_region", regions, 0) == 0)
        return FV_EMIT(graph, &fv_op_lrn, &attrs, layer->x);

    const fv_pool_attrs around = {
        .window = {FV_INTS(attrs.size, attrs.size), .auto_pad = FV_PAD_SAME_UPPER},
        .kind = FV_POOL_AVERAGE,
        .count_include_pad = true,
    };
    fv_value *y = fv_add_binary(graph, FV_MUL, layer->x, layer->x);
    y = fv_add_unary(graph, (fv_unary){FV_AFFINE, attrs.alpha, 1},
                     FV_EMIT(graph, &fv_op_pool, &around, y));
    y = fv_add_binary(graph, FV_POW, y, fv_graph_scalar(graph, -attrs.beta));
    return fv_add_binary(graph, FV_MUL, layer->x, y);
}

static fv_value *import_softmax(fv_caffe_layer *layer)
{
    const fv_softmax_attrs attrs = {.axis = fv_caffe_axis_param(layer, 1)};
    return FV_EMIT(layer->graph, &fv_op_softmax, &attrs, layer->x);
}

static fv_value *import_reduction(fv_caffe_layer *layer)
{
    static const char *const names[] = {"", "SUM", "ASUM", "SUMSQ", "MEAN", NULL};
    static const fv_reduce_kind kinds[] = {0, FV_REDUCE_SUM, FV_REDUCE_L1, FV_REDUCE_SUM_SQUARE,
                                           FV_REDUCE_MEAN};
    const fv_reduce_attrs attrs = {kinds[fv_block_enum(layer->params, "operation", names, 1)]};
    fv_value *y = fv_caffe_reduce_from(layer, attrs, layer->x, fv_caffe_axis_param(layer, 0));
    return fv_add_unary(layer->graph,
                        (fv_unary){FV_AFFINE, fv_block_real(layer->params, "coeff", 1)}, y);
}

/* Unlike other normalisations, it adds epsilon after taking the root. */
static fv_value *import_mvn(fv_caffe_layer *layer)
{
    fv_graph *graph = layer->graph;
    const fv_reduce_attrs mean = {FV_REDUCE_MEAN, true};
    const int axis =
        fv_caffe_axis(layer, fv_block_bool(layer->params, "across_channels", false) ? 1 : 2);
    const fv_unary soften = {FV_AFFINE, 1, fv_block_real(layer->params, "eps", 1e-9F)};
    fv_value *y =
        fv_add_binary(graph, FV_SUB, layer->x, fv_caffe_reduce_from(layer, mean, layer->x, axis));
    if (!fv_block_bool(layer->params, "normalize_variance", true))
        return y;
    fv_value *variance =
        fv_caffe_reduce_from(layer, mean, fv_add_binary(graph, FV_MUL, y, y), axis);
    fv_value *deviation = fv_add_unary(graph, (fv_unary){FV_SQRT}, variance);
    return fv_add_binary(graph, FV_DIV, y, fv_add_unary(graph, soften, deviation));
}

static fv_value *import_arg_max(fv_caffe_layer *layer)
{
    fv_graph *graph = layer->graph;
    if (fv_block_int(layer->params, "top_k", 1) != 1 ||
        fv_block_bool(layer->params, "out_max_val", false))
        return FV_CAFFE_FAIL(layer, FV_ERR_UNSUPPORTED, "%s",
                             "ArgMax is supported only with top_k 1 and without out_max_val");

    fv_arg_max_attrs attrs = {.keepdims = true, .select_last_index = true};
    fv_value *x = layer->x;
    if (fv_block_has(layer->params, "axis")) {
        attrs.axis = fv_caffe_axis_param(layer, 1);
    } else {
        /* Each image is then one row, and the top keeps at least three axes. */
        fv_ints rows = {x->shape.rank > 3 ? x->shape.rank : 3, {0, -1}};
        for (int axis = 2; axis < rows.count; axis++)
            rows.at[axis] = 1;
        x = fv_add_reshape(graph, x, rows);
        attrs.axis = 1;
    }
    return fv_add_cast(graph, FV_EMIT(graph, &fv_op_arg_max, &attrs, x), FV_F32);
}

const fv_caffe_type fv_caffe_normalising_types[] = {
    {"ArgMax", "argmax_param", import_arg_max, 1, 1, 1},
    {"BatchNorm", "batch_norm_param", import_batch_norm, 1, 1, 1},
    {"LRN", "lrn_param", import_lrn, 1, 1, 1},
    {"MVN", "mvn_param", import_mvn, 1, 1, 1},
    {"Reduction", "reduction_param", import_reduction, 1, 1, 1},
    {"Softmax", "softmax_param", import_softmax, 1, 1, 1},
    {0},
};
