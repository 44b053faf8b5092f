/* einsum(a, b) -> transpose(matmul(transpose(a), transpose(b))). */
#include "ops/einsum.h"
#include "ops/matmul.h"
#include "passes/rule.h"

/* What a label is to the product, by the terms that have it. */
enum {
    IN_A = 1,
    IN_B = 2,
    IN_OUTPUT = 4,
    BATCH = IN_A | IN_B | IN_OUTPUT,
    ROWS = IN_A | IN_OUTPUT,
    COLUMNS = IN_B | IN_OUTPUT,
    DEPTH = IN_A | IN_B,
};

typedef struct product {
    fv_einsum_labels labels;
    fv_ints with_role[BATCH + 1];
} product;

static int position(const fv_ints *term, int64_t label)
{
    for (int axis = 0; axis < term->count; axis++)
        if (term->at[axis] == label)
            return axis;
    return -1;
}

/* A diagonal, or an axis that broadcasts, is more than a matrix product. */
static bool is_plain(const product *p, const fv_node *node, int operand)
{
    const fv_ints *term = &p->labels.inputs[operand];
    for (int axis = 0; axis < term->count; axis++)
        if (position(term, term->at[axis]) != axis ||
            node->inputs[operand]->shape.dims[axis] != p->labels.sizes[term->at[axis]])
            return false;
    return true;
}

static void assign_roles(product *p)
{
    for (int label = 0; label < FV_EINSUM_LABELS; label++) {
        const int role = (position(&p->labels.inputs[0], label) >= 0 ? IN_A : 0) |
                         (position(&p->labels.inputs[1], label) >= 0 ? IN_B : 0) |
                         (position(&p->labels.output, label) >= 0 ? IN_OUTPUT : 0);
        if (role)
            p->with_role[role].at[p->with_role[role].count++] = label;
    }
}

/* The batch's labels, then those of two more roles. `matrices` gets each of the two merged. */
static fv_ints arrange(const product *p, int outer, int inner, fv_shape *matrices)
{
    fv_ints order = p->with_role[BATCH];
    *matrices = (fv_shape){.rank = order.count};
    for (int axis = 0; axis < order.count; axis++)
        matrices->dims[axis] = p->labels.sizes[order.at[axis]];

    const fv_ints *groups[] = {&p->with_role[outer], &p->with_role[inner]};
    for (int side = 0; side < 2; side++) {
        int64_t size = 1;
        for (int i = 0; i < groups[side]->count; i++) {
            order.at[order.count++] = groups[side]->at[i];
            size *= p->labels.sizes[groups[side]->at[i]];
        }
        matrices->dims[matrices->rank++] = size;
    }
    return order;
}

static fv_value *reorder(fv_graph *graph, fv_value *x, const fv_ints *from, fv_ints to)
{
    for (int axis = 0; axis < to.count; axis++)
        to.at[axis] = position(from, to.at[axis]);
    return fv_emit_transpose(graph, x, to);
}

static fv_value *as_matrices(fv_graph *graph, const product *p, const fv_node *node, int operand)
{
    fv_shape matrices;
    const fv_ints order =
        operand == 0 ? arrange(p, ROWS, DEPTH, &matrices) : arrange(p, DEPTH, COLUMNS, &matrices);
    return fv_emit_reshape(
        graph, reorder(graph, node->inputs[operand], &p->labels.inputs[operand], order), matrices);
}

static bool lower_einsum(fv_graph *graph, fv_node *node)
{
    if (node->input_count != 2)
        return false;
    product p = {fv_einsum_labels_of(node)};
    assign_roles(&p);
    /* A label of one operand alone would have to be summed first. */
    if (!is_plain(&p, node, 0) || !is_plain(&p, node, 1) || p.with_role[IN_A].count ||
        p.with_role[IN_B].count || p.with_role[BATCH].count > FV_MAX_RANK - 2)
        return false;

    fv_value *a = as_matrices(graph, &p, node, 0), *b = as_matrices(graph, &p, node, 1);
    fv_shape shape;
    const fv_ints order = arrange(&p, ROWS, COLUMNS, &shape);
    for (shape.rank = 0; shape.rank < order.count; shape.rank++)
        shape.dims[shape.rank] = p.labels.sizes[order.at[shape.rank]];
    fv_value *y = fv_emit_reshape(graph, FV_MAKE(graph, &fv_op_matmul, NULL, a, b), shape);
    return fv_replace(graph, node, reorder(graph, y, &order, p.labels.output));
}

const fv_rule fv_rule_lower_einsum = {&fv_op_einsum, lower_einsum};
