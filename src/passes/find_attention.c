/* softmax(scale Q K^T + bias) V -> Attention, which never stores the scores. */
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "passes/rule.h"

enum {
    /* The kernels keep a head's vectors on chip. Longer ones are better served by MatMul. */
    LARGEST_DEPTH = 128,
    /* Between the first product and the Softmax; a windowed transformer has five. */
    MOST_STEPS = 8,
};

static bool same_matrices(const fv_shape *a, const fv_shape *b)
{
    return a->rank >= 2 && b->rank >= 2 && a->dims[a->rank - 1] == b->dims[b->rank - 1] &&
           a->dims[a->rank - 2] == b->dims[b->rank - 2];
}

static const fv_node *first_product(const fv_value *scores, int steps_left);

/* Which input of `node` carries the scores, or -1 if it is no scaling, bias or regrouping. */
static int scores_input(const fv_node *node, int steps_left)
{
    const fv_shape *shape = &node->outputs[0]->shape;
    fv_affine affine;
    if (fv_node_as_affine(node, &affine))
        return affine.shift == 0 ? affine.x != node->inputs[0] : -1;
    if (node->op == &fv_op_reshape)
        return same_matrices(&node->inputs[0]->shape, shape) ? 0 : -1;
    if (!fv_is_binary(node, FV_ADD))
        return -1;
    const int side = first_product(node->inputs[0], steps_left) ? 0 : 1;
    return fv_shape_equal(&node->inputs[side]->shape, shape) ? side : -1;
}

/* The MatMul that `scores` come from by such steps, none of which another node reads; or NULL. */
static const fv_node *first_product(const fv_value *scores, int steps_left)
{
    const fv_node *node = scores->producer;
    if (!node || !fv_value_sole_reader(scores) || steps_left < 0)
        return NULL;
    if (node->op == &fv_op_matmul)
        return node;
    const int input = scores_input(node, steps_left - 1);
    return input < 0 ? NULL : first_product(node->inputs[input], steps_left - 1);
}

/* Repeats those steps on a `scale` and a bias, and returns the bias: NULL if there is none. */
static fv_value *collect_bias(fv_graph *graph, const fv_value *scores, double *scale)
{
    const fv_node *node = scores->producer;
    if (node->op == &fv_op_matmul)
        return NULL;
    const int input = scores_input(node, MOST_STEPS);
    fv_value *bias = collect_bias(graph, node->inputs[input], scale);

    fv_affine affine;
    if (fv_node_as_affine(node, &affine)) {
        *scale *= affine.scale;
        return bias ? fv_emit_unary(graph, (fv_unary){FV_AFFINE, (float)affine.scale}, bias) : NULL;
    }
    if (node->op == &fv_op_reshape)
        return fv_emit_reshape(graph, fv_emit_expand(graph, bias, node->inputs[0]->shape),
                               scores->shape);
    fv_value *term = node->inputs[1 - input];
    return bias ? fv_emit_binary(graph, FV_ADD, bias, term) : term;
}

static fv_value *unscaled(fv_value *value, double *scale)
{
    const fv_affine affine = fv_peel_affine(value);
    if (affine.shift != 0)
        return value;
    *scale *= affine.scale;
    return affine.x;
}

/*
 * PyTorch's dynamo exporter merges the batch and the heads to transpose the keys, and splits them
 * again. Strides cannot follow that, so go back to the keys as they were.
 */
static fv_value *untransposed(fv_graph *graph, fv_value *keys)
{
    const int last = keys->shape.rank - 1;
    const fv_node *split = fv_made_by(keys, &fv_op_reshape);
    const fv_node *swap = split ? fv_made_by(split->inputs[0], &fv_op_transpose) : NULL;
    if (!swap || !same_matrices(&swap->outputs[0]->shape, &keys->shape))
        return fv_emit_move_axis(graph, keys, last, last - 1);

    fv_value *merged = swap->outputs[0];
    fv_shape shape = keys->shape;
    shape.dims[last] = keys->shape.dims[last - 1];
    shape.dims[last - 1] = keys->shape.dims[last];
    const int rank = merged->shape.rank;
    return fv_emit_reshape(graph, fv_emit_move_axis(graph, merged, rank - 1, rank - 2), shape);
}

/* Looks through where(isnan(p), 0, p), which gives masked rows the zeros that Attention does. */
static const fv_node *softmax_behind(const fv_value *weights)
{
    const fv_node *where = fv_made_only_for_reader(weights, &fv_op_where);
    if (!where)
        return fv_made_only_for_reader(weights, &fv_op_softmax);

    const fv_node *test = where->inputs[0]->producer;
    const fv_value *fill = where->inputs[1];
    const fv_value *p = where->inputs[2];
    const bool is_guard = fv_is_unary(test, FV_IS_NAN) && test->inputs[0] == p &&
                          p->use_count == 2 && fv_value_is_constant(fill) &&
                          fv_shape_count(&fill->shape) == 1 && fill->shape.rank <= p->shape.rank &&
                          fv_load_real(fill->data, fill->dtype, 0) == 0;
    return is_guard ? fv_made_by(p, &fv_op_softmax) : NULL;
}

static bool is_computed_matrix(const fv_value *value)
{
    return value->dtype == FV_F32 && value->shape.rank >= 2 && !fv_value_is_constant(value);
}

static bool suits_kernels(const fv_node *matmul)
{
    return is_computed_matrix(matmul->inputs[0]) && is_computed_matrix(matmul->inputs[1]);
}

static bool find_attention(fv_graph *graph, fv_node *second)
{
    const fv_node *softmax = softmax_behind(second->inputs[0]);
    if (!softmax || !suits_kernels(second) || ((const fv_softmax_attrs *)softmax->attrs)->log)
        return false;
    const fv_value *scores = softmax->inputs[0];
    const fv_node *first = first_product(scores, MOST_STEPS);
    if (!first || !suits_kernels(first) ||
        fv_softmax_axes(softmax) != 1U << (scores->shape.rank - 1) ||
        !fv_shape_equal(&first->outputs[0]->shape, &scores->shape) ||
        fv_matmul_geometry_of(first).k > LARGEST_DEPTH ||
        fv_matmul_geometry_of(second).n > LARGEST_DEPTH)
        return false;

    graph->layer =
        fv_join_names(graph, fv_join_names(graph, first->name, softmax->name), second->name);
    double scale = 1;
    fv_value *bias = collect_bias(graph, scores, &scale);
    fv_value *queries = unscaled(first->inputs[0], &scale);
    fv_value *keys = untransposed(graph, unscaled(first->inputs[1], &scale));
    const fv_attention_attrs attrs = {(float)scale};
    return fv_replace(
        graph, second,
        FV_MAKE(graph, &fv_op_attention, &attrs, queries, keys, second->inputs[1], bias));
}

const fv_rule fv_rule_find_attention = {&fv_op_matmul, find_attention};
