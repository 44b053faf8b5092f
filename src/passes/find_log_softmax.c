/*
 * x - log(sum(exp(x))) -> log_softmax(x). Spelt out it takes up to five passes, and rounds the
 * logarithm of a probability near 1 to zero.
 */
#include "ops/reduce.h"
#include "passes/rule.h"

/* Looks through the subtraction of the maximum, which changes nothing. */
static fv_value *unshifted(fv_value *x, uint32_t axes)
{
    const fv_node *sub = x->producer;
    const fv_node *max =
        fv_is_binary(sub, FV_SUB) ? fv_reduce_behind(sub->inputs[1], FV_REDUCE_MAX) : NULL;
    return max && max->inputs[0] == sub->inputs[0] && fv_reduce_axes(max) == axes ? sub->inputs[0]
                                                                                  : x;
}

static bool find_log_softmax(fv_graph *graph, fv_node *sub)
{
    fv_value *x = sub->inputs[0];
    const fv_node *log = sub->inputs[1]->producer;
    if (!fv_is_binary(sub, FV_SUB) || !fv_is_unary(log, FV_LOG) || !fv_dtype_is_float(x->dtype))
        return false;
    const fv_node *sum = fv_reduce_behind(log->inputs[0], FV_REDUCE_SUM);
    const fv_node *exp = sum ? sum->inputs[0]->producer : NULL;
    if (!fv_is_unary(exp, FV_EXP) || exp->inputs[0] != x ||
        __builtin_popcount(fv_reduce_axes(sum)) != 1)
        return false;

    const uint32_t axes = fv_reduce_axes(sum);
    const fv_softmax_attrs attrs = {__builtin_ctz(axes), .log = true};
    graph->layer = fv_join_names(graph, sum->name, sub->name);
    return fv_replace(graph, sub, FV_MAKE(graph, &fv_op_softmax, &attrs, unshifted(x, axes)));
}

const fv_rule fv_rule_find_log_softmax = {&fv_op_binary, find_log_softmax};
