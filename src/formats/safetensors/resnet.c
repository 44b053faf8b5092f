/* Widths and kernel sizes come from the weights, and the rest from the config. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "formats/safetensors/checkpoint.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/shorthand.h"

static bool is_set(const fv_checkpoint *self, const char *key)
{
    return json_is_true(json_object_get(self->config, key));
}

/* Whether the config's `key` is `text`, which is also its default. */
static bool is_default(const fv_checkpoint *self, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(self->config, key));
    return !value || strcmp(value, text) == 0;
}

static fv_value *relu(fv_graph *graph, fv_value *x)
{
    return fv_add_unary(graph, (fv_unary){FV_CLIP, 0, INFINITY}, x);
}

/* The convolution and batch norm called "BLOCK.PART", after which later nodes are named too. */
static fv_value *conv_norm(const fv_checkpoint *self, const char *block, const char *part,
                           fv_value *x, int stride)
{
    fv_graph *graph = self->graph;
    const char *layer = graph->layer = fv_arena_printf(&graph->arena, "%s.%s", block, part);
    if (!layer)
        return fv_graph_out_of_memory(graph);
    fv_value *weights = fv_checkpoint_tensor(self, layer, "convolution.weight");
    const int64_t pad = weights ? weights->shape.dims[2] / 2 : 0;
    const fv_conv_attrs conv = {
        .window = {.strides = FV_INTS(stride, stride), .pads = FV_INTS(pad, pad, pad, pad)},
        .group = 1,
    };
    fv_value *inputs[] = {FV_EMIT(graph, &fv_op_conv, &conv, x, weights), NULL, NULL, NULL, NULL};
    inputs[FV_NORM_SCALE] = fv_checkpoint_tensor(self, layer, "normalization.weight");
    inputs[FV_NORM_BIAS] = fv_checkpoint_tensor(self, layer, "normalization.bias");
    inputs[FV_NORM_MEAN] = fv_checkpoint_tensor(self, layer, "normalization.running_mean");
    inputs[FV_NORM_VARIANCE] = fv_checkpoint_tensor(self, layer, "normalization.running_var");
    const fv_batch_norm_attrs norm = {.epsilon = 1e-5f};
    return fv_node_result(fv_graph_add_node(graph, &fv_op_batch_norm, &norm, inputs, 5, 1));
}

static fv_value *residual_block(const fv_checkpoint *self, int stage, int index, fv_value *x)
{
    fv_graph *graph = self->graph;
    char block[64], shortcut[128];
    snprintf(block, sizeof block, "resnet.encoder.stages.%d.layers.%d", stage, index);
    snprintf(shortcut, sizeof shortcut, "%s.shortcut.convolution.weight", block);
    const int stride =
        index == 0 && (stage > 0 || is_set(self, "downsample_in_first_stage")) ? 2 : 1;
    const bool is_bottleneck = is_default(self, "layer_type", "bottleneck");
    const bool strides_late = is_bottleneck && !is_set(self, "downsample_in_bottleneck");

    fv_value *y = relu(graph, conv_norm(self, block, "layer.0", x, strides_late ? 1 : stride));
    y = conv_norm(self, block, "layer.1", y, strides_late ? stride : 1);
    if (is_bottleneck)
        y = conv_norm(self, block, "layer.2", relu(graph, y), 1);
    if (json_object_get(self->index, shortcut))
        x = conv_norm(self, block, "shortcut", x, stride);
    y = relu(graph, fv_add_binary(graph, FV_ADD, y, x));
    fv_graph_name_value(graph, y, block);
    return y;
}

static fv_value *stem(const fv_checkpoint *self, fv_value *x)
{
    const fv_pool_attrs pool = {
        .window = {.kernel_shape = FV_INTS(3, 3),
                   .strides = FV_INTS(2, 2),
                   .pads = FV_INTS(1, 1, 1, 1)},
        .kind = FV_POOL_MAX,
    };
    x = relu(self->graph, conv_norm(self, "resnet.embedder", "embedder", x, 2));
    return FV_EMIT(self->graph, &fv_op_pool, &pool, x);
}

static void classifier(const fv_checkpoint *self, fv_value *x)
{
    fv_graph *graph = self->graph;
    graph->layer = "classifier";
    fv_value *weights = fv_checkpoint_tensor(self, "classifier.1", "weight");
    fv_value *bias = fv_checkpoint_tensor(self, "classifier.1", "bias");
    if (!weights || !bias)
        return;
    const fv_port port = {"logits", FV_F32, FV_SHAPE(FV_FREE_DIM, weights->shape.dims[0])};
    const fv_reduce_attrs mean = {.kind = FV_REDUCE_MEAN, .default_axes = FV_AXES_SPATIAL};
    x = FV_EMIT(graph, &fv_op_reduce, &mean, x);
    weights = FV_EMIT(graph, &fv_op_transpose, NULL, weights);
    x = fv_add_binary(graph, FV_ADD, FV_EMIT(graph, &fv_op_matmul, NULL, x, weights), bias);
    fv_graph_name_value(graph, x, port.name);
    fv_graph_add_output(graph, &port, x);
}

void fv_build_resnet(const fv_checkpoint *self)
{
    fv_graph *graph = self->graph;
    if (!is_default(self, "hidden_act", "relu"))
        fv_graph_fail(graph, FV_ERR_UNSUPPORTED, "the config's hidden_act is not 'relu'");
    const json_t *depths = json_object_get(self->config, "depths");
    if (json_array_size(depths) == 0)
        fv_graph_fail(graph, FV_ERR_FORMAT, "the config lists no depths");

    const json_int_t channels = json_integer_value(json_object_get(self->config, "num_channels"));
    const fv_port port = {
        "pixel_values", FV_F32,
        FV_SHAPE(FV_FREE_DIM, channels > 0 ? channels : 3, FV_FREE_DIM, FV_FREE_DIM)};
    fv_value *x = stem(self, fv_graph_add_input(graph, &port));
    for (int stage = 0; (size_t)stage < json_array_size(depths); stage++)
        for (int i = 0; x && i < json_integer_value(json_array_get(depths, (size_t)stage)); i++)
            x = residual_block(self, stage, i, x);
    classifier(self, x);
    graph->layer = NULL;
}
