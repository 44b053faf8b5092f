#include "fuzz/small_network.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "graph/evaluate.h"
#include "graph/model.h"
#include "harness/random.h"
#include "ops/conv.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "passes/emit.h"

enum {
    CHANNELS = 8,
    SIDE = 4,
};

static fv_graph *graph;
static dice numbers;

static fv_value *noise(fv_shape shape, float bound)
{
    fv_value *value = fv_graph_constant(graph, FV_F32, &shape, NULL);
    for (int64_t i = 0; i < fv_shape_count(&shape); i++)
        ((float *)value->data)[i] = uniform(&numbers, -bound, bound);
    return value;
}

static fv_value *conv(fv_value *x, int in, int size, int groups)
{
    const fv_conv_attrs attrs = {.window.auto_pad = FV_PAD_SAME_UPPER, .group = groups};
    return FV_EMIT(graph, &fv_op_conv, &attrs, x,
                   noise(FV_SHAPE(CHANNELS, in / groups, size, size), 0.5f / (float)size),
                   noise(FV_SHAPE(CHANNELS), 0.1f));
}

/* Each way in which levels pass from one convolution to the next. */
static fv_value *add_layers(fv_value *x)
{
    const fv_unary relu = {FV_CLIP, 0, INFINITY};
    const fv_pool_attrs pool = {{FV_INTS(2, 2), .auto_pad = FV_PAD_SAME_UPPER}};
    fv_value *trunk = fv_emit_unary(graph, relu, conv(x, CHANNELS, 3, 1));
    fv_value *y = conv(conv(trunk, CHANNELS, 3, CHANNELS), CHANNELS, 1, 1);
    y = fv_emit_binary(graph, FV_ADD, y, trunk);
    fv_value *gate = fv_emit_unary(graph, (fv_unary){FV_SIGMOID}, conv(y, CHANNELS, 1, 1));
    fv_value *pooled = FV_EMIT(graph, &fv_op_pool, &pool, y);
    y = fv_emit_binary(graph, FV_MUL, gate, y);
    y = FV_EMIT(graph, &fv_op_concat, &(fv_axis_attrs){1}, pooled, y);
    y = conv(FV_EMIT(graph, &fv_op_transpose, &(fv_transpose_attrs){FV_INTS(0, 1, 3, 2)}, y),
             2 * CHANNELS, 1, 1);
    return FV_EMIT(graph, &fv_op_softmax, &(fv_softmax_attrs){1}, y);
}

static fv_model *model;
static fv_tensor input;
static fv_value expected;

const fv_model *fuzz_small_network(void)
{
    if (model)
        return model;
    model = fv_model_create();
    graph = model->graph;
    const fv_port port = {"x", FV_F32, FV_SHAPE(1, CHANNELS, SIDE, SIDE)};
    fv_graph_add_output(graph, &(fv_port){"m", FV_F32, port.shape},
                        add_layers(fv_graph_add_input(graph, &port)));
    FV_EACH_NODE(node, graph)
        node->name = node->outputs[0]->name = fv_arena_printf(&graph->arena, "%c", 'a' + node->id);

    const fv_value *x = noise(port.shape, 1);
    input = (fv_tensor){FV_F32, FV_MEMORY_HOST, x->shape, x->data};
    if (fv_graph_evaluate(graph, x, &expected, NULL, NULL) != FV_OK)
        abort();
    return model;
}

const fv_tensor *fuzz_small_input(void)
{
    fuzz_small_network();
    return &input;
}

fv_context *fuzz_run_small(fv_device *device, const fv_model *built, fv_engine_options options)
{
    fv_engine *engine;
    fv_context *context;
    fv_error err;
    options.size = sizeof options;
    if (fv_engine_create_on(device, built, &options, &engine, &err) != FV_OK ||
        fv_context_create(engine, &context, &err) != FV_OK ||
        fv_context_run(context, &input, 1, &err) != FV_OK) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
    fv_engine_destroy(engine);
    return context;
}

double fuzz_small_error(fv_context *context)
{
    fv_tensor output;
    if (fv_context_output(context, 0, FV_MEMORY_HOST, &output, NULL) != FV_OK)
        abort();
    assert(output.dtype == FV_F32 && fv_shape_equal(&output.shape, &expected.shape));
    const float *got = output.data, *wanted = expected.data;
    double worst = 0, largest = 0;
    for (int64_t i = 0; i < fv_shape_count(&output.shape); i++) {
        worst = isnan(got[i]) ? INFINITY : fmax(worst, fabsf(got[i] - wanted[i]));
        largest = fmax(largest, wanted[i]);
    }
    return worst / largest;
}
