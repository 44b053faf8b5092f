/* A 1-D Conv or Pool -> a 2-D one over a single row. It runs before Convs gain a residual. */
#include "ops/conv.h"
#include "ops/pool.h"
#include "passes/rule.h"
#include "passes/window.h"

static fv_value *as_row(fv_graph *graph, fv_value *x)
{
    const int64_t *dims = x->shape.dims;
    return fv_emit_reshape(graph, x, FV_SHAPE(dims[0], dims[1], 1, dims[2]));
}

static bool lower_conv_1d(fv_graph *graph, fv_node *conv)
{
    const fv_shape *shape = &conv->outputs[0]->shape;
    if (shape->rank != 3)
        return false;
    fv_conv_attrs attrs = *(const fv_conv_attrs *)conv->attrs;
    attrs.window = fv_window_to_attrs(fv_conv_window(conv), 2);
    fv_value *x = as_row(graph, conv->inputs[FV_CONV_INPUT]);
    fv_value *weights = as_row(graph, conv->inputs[FV_CONV_WEIGHTS]);
    fv_value *y =
        FV_MAKE(graph, &fv_op_conv, &attrs, x, weights, fv_node_input(conv, FV_CONV_BIAS));
    return fv_replace(graph, conv, fv_emit_reshape(graph, y, *shape));
}

const fv_rule fv_rule_lower_conv_1d = {&fv_op_conv, lower_conv_1d};

static bool lower_pool_1d(fv_graph *graph, fv_node *pool)
{
    const fv_shape *shape = &pool->outputs[0]->shape;
    if (shape->rank != 3)
        return false;
    fv_pool_attrs attrs = *(const fv_pool_attrs *)pool->attrs;
    attrs.window = fv_window_to_attrs(fv_pool_window(pool), 2);
    fv_value *y = FV_MAKE(graph, &fv_op_pool, &attrs, as_row(graph, pool->inputs[0]));
    return fv_replace(graph, pool, fv_emit_reshape(graph, y, *shape));
}

const fv_rule fv_rule_lower_pool_1d = {&fv_op_pool, lower_pool_1d};
