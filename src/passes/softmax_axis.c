/* A Softmax that spans all axes from one on -> a Softmax along one axis. */
#include "ops/reduce.h"
#include "passes/rule.h"

static bool softmax_on_one_axis(fv_graph *graph, fv_node *softmax)
{
    fv_softmax_attrs attrs = *(const fv_softmax_attrs *)softmax->attrs;
    if (!attrs.flatten)
        return false;

    fv_value *x = softmax->inputs[0];
    const int axis = fv_axis(attrs.axis, x->shape.rank);
    fv_shape rows = x->shape;
    rows.rank = axis + 1;
    rows.dims[axis] = fv_shape_span(&x->shape, axis, x->shape.rank);
    attrs.axis = axis;
    attrs.flatten = false;
    fv_value *y = FV_MAKE(graph, &fv_op_softmax, &attrs, fv_emit_reshape(graph, x, rows));
    return fv_replace(graph, softmax, fv_emit_reshape(graph, y, x->shape));
}

const fv_rule fv_rule_softmax_on_one_axis = {&fv_op_softmax, softmax_on_one_axis};
