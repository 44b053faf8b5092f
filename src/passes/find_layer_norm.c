/* Layer normalisation as it is exported before ONNX opset 17, or written by hand. */
#include "ops/normalise.h"
#include "ops/reduce.h"
#include "passes/rule.h"

static bool is_square_of(const fv_value *value, const fv_value *x)
{
    const fv_node *node = value->producer;
    double exponent = 0;
    if (fv_is_binary(node, FV_MUL))
        return node->inputs[0] == x && node->inputs[1] == x;
    return fv_is_binary(node, FV_POW) && node->inputs[0] == x &&
           fv_scalar_operand(node, 1, &exponent) && exponent == 2;
}

/* The x for which `centred` is x - mean(x) over these axes, or NULL. */
static fv_value *uncentred(const fv_value *centred, uint32_t axes)
{
    const fv_node *sub = centred->producer;
    const fv_node *mean =
        fv_is_binary(sub, FV_SUB) ? fv_reduce_behind(sub->inputs[1], FV_REDUCE_MEAN) : NULL;
    return mean && mean->inputs[0] == sub->inputs[0] && fv_reduce_axes(mean) == axes
               ? sub->inputs[0]
               : NULL;
}

/* d / sqrt(mean(d^2) + epsilon), where d = x - mean(x) -> layer_norm(x). */
static bool find_layer_norm(fv_graph *graph, fv_node *div)
{
    const fv_value *centred = div->inputs[0];
    const fv_node *root = div->inputs[1]->producer;
    if (!fv_is_binary(div, FV_DIV) || !fv_is_unary(root, FV_SQRT) || centred->dtype != FV_F32)
        return false;
    const fv_affine softened = fv_peel_affine(root->inputs[0]);
    const fv_node *variance = fv_reduce_behind(softened.x, FV_REDUCE_MEAN);
    if (!variance || softened.scale != 1 || !is_square_of(variance->inputs[0], centred))
        return false;
    const uint32_t axes = fv_reduce_axes(variance);
    fv_value *x = axes ? uncentred(centred, axes) : NULL;
    if (!x)
        return false;

    /* LayerNorm works on trailing axes. Any single axis, such as the channels, can be put there. */
    const int last = x->shape.rank - 1;
    const int first = __builtin_ctz(axes);
    const bool is_trailing = axes == (2U << last) - (1U << first);
    if (!is_trailing && axes != 1U << first)
        return false;

    const int place = is_trailing ? first : last;
    const fv_layer_norm_attrs attrs = {.axis = place, .epsilon = (float)softened.shift};
    graph->layer = fv_join_names(graph, variance->name, div->name);
    fv_value *rows = fv_emit_move_axis(graph, x, first, place);
    fv_value *y = FV_MAKE(graph, &fv_op_layer_norm, &attrs, rows);
    return fv_replace(graph, div, fv_emit_move_axis(graph, y, place, first));
}

const fv_rule fv_rule_find_layer_norm = {&fv_op_binary, find_layer_norm};

/* `operand` in the shape of the normalised axes, or NULL if it varies in any other way. */
static fv_value *as_parameter(fv_graph *graph, const fv_node *norm, fv_value *operand)
{
    const fv_shape *shape = &norm->outputs[0]->shape;
    const int axis = fv_axis(((const fv_layer_norm_attrs *)norm->attrs)->axis, shape->rank);
    fv_shape row = {shape->rank - axis};
    for (int i = 0; i < row.rank; i++)
        row.dims[i] = shape->dims[axis + i];

    const fv_shape *own = &operand->shape;
    const int leading = own->rank - row.rank;
    const bool fits = fv_value_is_constant(operand) && leading >= 0 && own->rank <= shape->rank &&
                      fv_shape_span(own, 0, leading) == 1 &&
                      fv_shape_count(own) == fv_shape_count(&row);
    return fits ? fv_emit_reshape(graph, operand, row) : NULL;
}

/* layer_norm(x) scale + bias -> layer_norm(x, scale, bias), one operand at a time. */
static bool fold_into_layer_norm(fv_graph *graph, fv_node *node)
{
    if (!fv_is_binary(node, FV_MUL) && !fv_is_binary(node, FV_ADD))
        return false;
    const int slot = fv_is_binary(node, FV_MUL) ? FV_NORM_SCALE : FV_NORM_BIAS;

    for (int side = 0; side < 2; side++) {
        fv_value *y = node->inputs[side];
        fv_node *norm = fv_made_only_for_reader(y, &fv_op_layer_norm);
        if (!norm || fv_node_input(norm, slot) || fv_node_input(norm, FV_NORM_BIAS) ||
            !fv_shape_equal(&y->shape, &node->outputs[0]->shape))
            continue;
        fv_value *parameter = as_parameter(graph, norm, node->inputs[1 - side]);
        if (parameter) {
            fv_node_set_input(graph, norm, slot, parameter);
            norm->name = fv_join_names(graph, norm->name, node->name);
            y->name = NULL;
            return fv_replace(graph, node, y);
        }
    }
    return false;
}

const fv_rule fv_rule_fold_into_layer_norm = {&fv_op_binary, fold_into_layer_norm};
