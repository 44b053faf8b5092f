/*
 * ToLevels moves up and ToReals moves down, past whatever works on levels as it does on reals.
 * Rounding keeps the order of numbers, so no result changes.
 */
#include "ops/conv.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "passes/levels.h"

bool fv_passes_levels(const fv_node *node)
{
    if (!fv_value_has_shape(node->outputs[0]))
        return false;
    if (node->op == &fv_op_pool)
        return ((const fv_pool_attrs *)node->attrs)->kind == FV_POOL_MAX &&
               node->outputs[0]->shape.rank == 4;
    return node->op == &fv_op_reshape || node->op == &fv_op_transpose || node->op == &fv_op_slice;
}

/* A list of the node's inputs, for the caller to change. */
static fv_value **copy_inputs(fv_graph *graph, const fv_node *node)
{
    fv_value **inputs =
        fv_graph_allocate(graph, &graph->arena, (size_t)node->input_count, sizeof(fv_value *));
    for (int i = 0; inputs && i < node->input_count; i++)
        inputs[i] = node->inputs[i];
    return inputs;
}

static fv_value *emit_with(fv_graph *graph, const fv_node *node, fv_value *const *inputs)
{
    const char *layer = graph->layer;
    graph->layer = node->name;
    const fv_node *made =
        fv_graph_add_node(graph, node->op, node->attrs, inputs, node->input_count, 1);
    graph->layer = layer;
    return fv_folded(graph, fv_node_result(made));
}

fv_value *fv_emit_again(fv_graph *graph, const fv_node *node, fv_value *x)
{
    fv_value **inputs = copy_inputs(graph, node);
    if (!inputs)
        return NULL;
    inputs[0] = x;
    return emit_with(graph, node, inputs);
}

int fv_count_carried(const fv_node *node)
{
    return node->op == &fv_op_concat ? node->input_count : fv_passes_levels(node);
}

/* A float Conv cannot round, but it can pool, which leaves less to round. */
static bool is_better_pooled_first(const fv_node *reader, const fv_value *reals)
{
    return reader->op == &fv_op_pool && fv_made_only_for_reader(reals, &fv_op_conv);
}

/* pool(levels(conv(x))) -> levels(pool(conv(x))). */
static bool pool_before_rounding(fv_graph *graph, fv_node *pool)
{
    const fv_node *rounding = fv_made_only_for_reader(pool->inputs[0], &fv_op_to_levels);
    if (!rounding || !fv_passes_levels(pool) || !is_better_pooled_first(pool, rounding->inputs[0]))
        return false;
    fv_value *pooled = fv_emit_again(graph, pool, rounding->inputs[0]);
    return fv_replace(graph, pool, fv_emit_again(graph, rounding, pooled));
}

const fv_rule fv_rule_pool_before_rounding = {&fv_op_pool, pool_before_rounding};

/* levels(f(x)) -> f(levels(x)). If x has other readers, it stays real, and f(x) is no larger. */
static bool raise_to_levels(fv_graph *graph, fv_node *rounding)
{
    const fv_node *node = rounding->inputs[0]->producer;
    if (!node || !fv_value_sole_reader(rounding->inputs[0]) || fv_count_carried(node) == 0 ||
        (node->op != &fv_op_concat && !fv_value_sole_reader(node->inputs[0])) ||
        is_better_pooled_first(node, node->inputs[0]))
        return false;
    fv_value **inputs = copy_inputs(graph, node);
    for (int i = 0; inputs && i < fv_count_carried(node); i++)
        inputs[i] = inputs[i] ? fv_emit_to_levels(graph, inputs[i], fv_levels_of(rounding)) : NULL;
    return fv_replace(graph, rounding, inputs ? emit_with(graph, node, inputs) : NULL);
}

const fv_rule fv_rule_raise_to_levels = {&fv_op_to_levels, raise_to_levels};

/* f(reals(x)) -> reals(f(x)). */
static bool sink_to_reals(fv_graph *graph, fv_node *node)
{
    const fv_node *first = fv_made_by(node->inputs[0], &fv_op_to_reals);
    const int count = first ? fv_count_carried(node) : 0;
    for (int i = 1; i < count; i++) {
        const fv_node *other = fv_made_by(node->inputs[i], &fv_op_to_reals);
        if (!other || !fv_same_levels(fv_levels_of(other), fv_levels_of(first)))
            return false;
    }
    if (count == 0)
        return false;
    fv_value **inputs = copy_inputs(graph, node);
    for (int i = 0; inputs && i < count; i++)
        inputs[i] = inputs[i]->producer->inputs[0];
    fv_value *y = inputs ? emit_with(graph, node, inputs) : NULL;
    graph->layer = first->name;
    return fv_replace(graph, node, fv_emit_to_reals(graph, y, fv_levels_of(first)));
}

const fv_rule fv_rule_sink_to_reals = {NULL, sink_to_reals};

/* The ToReals that makes `value` from levels like those of `rounding`, or NULL. */
static fv_node *made_from_same(const fv_value *value, const fv_node *rounding)
{
    fv_node *reals = fv_made_by(value, &fv_op_to_reals);
    return reals && fv_same_levels(fv_levels_of(reals), fv_levels_of(rounding)) ? reals : NULL;
}

/* levels(reals(x)) -> x. */
static bool cancel_levels(fv_graph *graph, fv_node *rounding)
{
    const fv_node *reals = made_from_same(rounding->inputs[0], rounding);
    return reals && fv_replace(graph, rounding, reals->inputs[0]);
}

const fv_rule fv_rule_cancel_levels = {&fv_op_to_levels, cancel_levels};

/* levels(clip(reals(levels(x)))) -> levels(clip(x)), so that the Clip can join what makes x. */
static bool round_clip_once(fv_graph *graph, fv_node *rounding)
{
    const fv_node *clip = fv_made_only_for_reader(rounding->inputs[0], &fv_op_unary);
    if (!fv_is_unary(clip, FV_CLIP) || !fv_value_sole_reader(clip->inputs[0]))
        return false;
    const fv_node *reals = made_from_same(clip->inputs[0], rounding);
    const fv_node *first =
        reals ? fv_made_only_for_reader(reals->inputs[0], &fv_op_to_levels) : NULL;
    if (!first || !fv_same_levels(fv_levels_of(first), fv_levels_of(rounding)))
        return false;
    fv_value *clipped = fv_emit_again(graph, clip, first->inputs[0]);
    return fv_replace(graph, rounding, fv_emit_to_levels(graph, clipped, fv_levels_of(rounding)));
}

const fv_rule fv_rule_round_clip_once = {&fv_op_to_levels, round_clip_once};

/* Each elementwise reader gets a ToReals of its own, to fuse with. */
static bool spread_to_reals(fv_graph *graph, fv_node *reals)
{
    const fv_value *shared = reals->outputs[0];
    FV_EACH_USE(use, shared) {
        fv_node *reader = use->node;
        const fv_op_def *op = reader->op;
        if (!fv_value_sole_reader(shared) &&
            (op == &fv_op_unary || op == &fv_op_binary || op == &fv_op_to_levels)) {
            fv_node_set_input(graph, reader, use->input,
                              fv_emit_again(graph, reals, reals->inputs[0]));
            return true;
        }
    }
    return false;
}

const fv_rule fv_rule_spread_to_reals = {&fv_op_to_reals, spread_to_reals};
