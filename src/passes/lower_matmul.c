/* x W with constant W -> a 1x1 Conv whose pixels are the rows of x. */
#include "ops/conv.h"
#include "ops/matmul.h"
#include "passes/rule.h"

/* The transpose of a constant matrix, or NULL if `weights` is no such thing. */
static fv_value *filters_of(fv_graph *graph, fv_value *weights)
{
    const fv_shape *shape = &weights->shape;
    const fv_node *put_off = fv_made_by(weights, &fv_op_transpose);
    if (put_off && shape->rank == 2 && fv_value_is_constant(put_off->inputs[0]))
        return put_off->inputs[0];
    if (!fv_value_is_constant(weights) || shape->rank < 2 ||
        fv_shape_span(shape, 0, shape->rank - 2) != 1)
        return NULL;
    const fv_shape matrix = FV_SHAPE(shape->dims[shape->rank - 2], shape->dims[shape->rank - 1]);
    return fv_emit_transpose(graph, fv_emit_reshape(graph, weights, matrix), FV_INTS(1, 0));
}

/* [images, height, width, channels], keeping the axes of x so that neighbouring views cancel. */
static fv_shape as_pixels(const fv_shape *x)
{
    const int last = x->rank - 1;
    if (x->rank <= 2)
        return FV_SHAPE(fv_shape_span(x, 0, last), 1, 1, x->dims[last]);
    if (x->rank == 3)
        return FV_SHAPE(x->dims[0], 1, x->dims[1], x->dims[2]);
    return FV_SHAPE(fv_shape_span(x, 0, last - 2), x->dims[last - 2], x->dims[last - 1],
                    x->dims[last]);
}

static bool lower_matmul(fv_graph *graph, fv_node *matmul)
{
    fv_value *x = matmul->inputs[0];
    fv_value *filters = x->dtype == FV_F32 ? filters_of(graph, matmul->inputs[1]) : NULL;
    if (!filters)
        return false;

    const int64_t *dims = filters->shape.dims;
    filters = fv_emit_reshape(graph, filters, FV_SHAPE(dims[0], dims[1], 1, 1));
    x = fv_emit_move_axis(graph, fv_emit_reshape(graph, x, as_pixels(&x->shape)), 3, 1);
    fv_value *y = FV_MAKE(graph, &fv_op_conv, &(fv_conv_attrs){.group = 1}, x, filters);
    y = fv_emit_reshape(graph, fv_emit_move_axis(graph, y, 1, 3), matmul->outputs[0]->shape);
    return fv_replace(graph, matmul, y);
}

const fv_rule fv_rule_lower_matmul = {&fv_op_matmul, lower_matmul};
