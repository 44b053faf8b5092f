/* f(x) -> x, where f changes nothing. */
#include "ops/movement.h"
#include "ops/resize.h"
#include "passes/rule.h"

static bool leaves_axis_alone(const fv_node *node, int axis)
{
    if (node->op == &fv_op_slice)
        return fv_slice_geometry_of(node).start[axis] == 0;
    if (node->op == &fv_op_pad)
        return fv_pad_geometry_of(node).before[axis] == 0;
    return node->op == &fv_op_resize && fv_resize_axis_of(node, axis).is_identity;
}

/* For a node whose output has the shape and type of its input 0. */
static bool keeps_contents(const fv_node *node)
{
    const fv_op_def *op = node->op;
    if (fv_op_is_reshape(op) || op == &fv_op_cast || op == &fv_op_concat || op == &fv_op_expand ||
        op == &fv_op_tile || fv_is_unary(node, FV_IDENTITY))
        return true;

    const int rank = node->outputs[0]->shape.rank;
    bool keeps = rank > 0;
    for (int axis = 0; keeps && axis < rank; axis++)
        keeps = leaves_axis_alone(node, axis);
    return keeps;
}

static bool drop_identity(fv_graph *graph, fv_node *node)
{
    fv_affine affine;
    if (fv_node_as_affine(node, &affine))
        return affine.scale == 1 && affine.shift == 0 && fv_replace(graph, node, affine.x);

    fv_value *x = node->inputs[0];
    const fv_value *y = node->outputs[0];
    return x->dtype == y->dtype && fv_shape_equal(&x->shape, &y->shape) && keeps_contents(node) &&
           fv_replace(graph, node, x);
}

const fv_rule fv_rule_drop_identity = {NULL, drop_identity};
