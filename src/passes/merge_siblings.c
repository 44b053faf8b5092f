/*
 * Convs that differ only in their filters -> one Conv and a Slice for each. It reads the input
 * once, in one launch, with tiles that are better filled.
 */
#include <string.h>

#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "passes/rule.h"

enum {
    MOST_SIBLINGS = 16,
    /* Each part must start where the vector loads of its readers can. */
    CHANNEL_ALIGNMENT = 8,
};

/* Other readers, such as a Concat, would rather have the result written in place for them. */
static bool readers_take_slices(const fv_value *value)
{
    for (const fv_node *view = fv_value_sole_reader(value);
         view && (view->op == &fv_op_reshape || view->op == &fv_op_transpose);
         view = fv_value_sole_reader(value))
        value = view->outputs[0];
    FV_EACH_USE(use, value)
        if (use->node->op != &fv_op_attention &&
            (use->node->op != &fv_op_conv || use->input != FV_CONV_INPUT))
            return false;
    return !value->is_graph_output;
}

static bool can_merge(const fv_node *node)
{
    if (node->op != &fv_op_conv)
        return false;
    const fv_value *y = node->outputs[0];
    const fv_value *bias = fv_node_input(node, FV_CONV_BIAS);
    return y->dtype == FV_F32 && y->shape.rank == 4 && y->shape.dims[1] % CHANNEL_ALIGNMENT == 0 &&
           ((const fv_conv_attrs *)node->attrs)->group == 1 &&
           fv_value_is_constant(node->inputs[FV_CONV_WEIGHTS]) &&
           (!bias || fv_value_is_constant(bias)) && !fv_node_input(node, FV_CONV_RESIDUAL) &&
           readers_take_slices(y);
}

static bool are_alike(const fv_node *a, const fv_node *b)
{
    const fv_window windows[] = {fv_conv_window(a), fv_conv_window(b)};
    const fv_unary *f = &((const fv_conv_attrs *)a->attrs)->activation;
    const fv_unary *g = &((const fv_conv_attrs *)b->attrs)->activation;
    return memcmp(&windows[0].y, &windows[1].y, sizeof(fv_window_axis)) == 0 &&
           memcmp(&windows[0].x, &windows[1].x, sizeof(fv_window_axis)) == 0 &&
           f->kind == g->kind && f->alpha == g->alpha && f->beta == g->beta &&
           !fv_node_input(a, FV_CONV_SLOPES) == !fv_node_input(b, FV_CONV_SLOPES);
}

static int64_t channels_of(const fv_node *conv)
{
    return conv->outputs[0]->shape.dims[1];
}

/* One input of all the siblings, joined along the output channels. A missing bias is zeros. */
static fv_value *joined(fv_graph *graph, fv_node *const *siblings, int count, int input)
{
    fv_value *parts[MOST_SIBLINGS];
    for (int i = 0; i < count; i++) {
        parts[i] = fv_node_input(siblings[i], input);
        if (!parts[i])
            parts[i] = fv_graph_constant(graph, FV_F32, &FV_SHAPE(channels_of(siblings[i])), NULL);
    }
    const fv_node *concat =
        fv_graph_add_node(graph, &fv_op_concat, &(fv_axis_attrs){0}, parts, count, 1);
    return fv_folded(graph, fv_node_result(concat));
}

static bool merge_siblings(fv_graph *graph, fv_node *conv)
{
    fv_value *x = conv->inputs[FV_CONV_INPUT];
    if (x->use_count < 2 || x->use_count > MOST_SIBLINGS || !can_merge(conv))
        return false;
    fv_node *siblings[MOST_SIBLINGS] = {conv};
    int count = 1;
    FV_EACH_USE(use, x) {
        fv_node *other = use->node;
        if (other != conv && use->input == FV_CONV_INPUT && can_merge(other) &&
            are_alike(conv, other)) {
            siblings[count++] = other;
            graph->layer = fv_join_names(graph, graph->layer, other->name);
        }
    }
    if (count == 1)
        return false;

    /* Straight after the input is made, the new nodes precede the readers of every sibling. */
    graph->cursor = x->producer ? x->producer->next : graph->first;
    fv_value *weights = joined(graph, siblings, count, FV_CONV_WEIGHTS);
    fv_value *bias = joined(graph, siblings, count, FV_CONV_BIAS);
    fv_value *slopes =
        fv_node_input(conv, FV_CONV_SLOPES) ? joined(graph, siblings, count, FV_CONV_SLOPES) : NULL;
    fv_value *all = FV_MAKE(graph, &fv_op_conv, conv->attrs, x, weights, bias, NULL, slopes);

    fv_value *parts[MOST_SIBLINGS];
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        graph->layer = siblings[i]->name;
        parts[i] = fv_emit_range(graph, all, 1, start, channels_of(siblings[i]), 1);
        start += channels_of(siblings[i]);
    }
    graph->cursor = conv;
    for (int i = 0; i < count; i++)
        fv_replace(graph, siblings[i], parts[i]);
    return true;
}

const fv_rule fv_rule_merge_siblings = {&fv_op_conv, merge_siblings};
