/*
 * What the passes of an INT8 plan share. A rounded tensor is first a ToLevels and a ToReals in a
 * float graph. Rules then move the two apart, until convolutions can take them in.
 */
#ifndef FV_PASSES_LEVELS_H
#define FV_PASSES_LEVELS_H

#include "ops/convert_levels.h"
#include "passes/passes.h"
#include "passes/rule.h"

static inline fv_levels fv_levels_of(const fv_node *conversion)
{
    return *(const fv_levels *)conversion->attrs;
}

static inline bool fv_same_levels(fv_levels a, fv_levels b)
{
    return a.scale == b.scale && a.zero == b.zero;
}

static inline fv_value *fv_emit_to_levels(fv_graph *graph, fv_value *x, fv_levels levels)
{
    return FV_MAKE(graph, &fv_op_to_levels, &levels, x);
}

static inline fv_value *fv_emit_to_reals(fv_graph *graph, fv_value *x, fv_levels levels)
{
    return FV_MAKE(graph, &fv_op_to_reals, &levels, x);
}

/* Whether the node only picks among the elements of input 0, and so works on levels as well. */
bool fv_passes_levels(const fv_node *node);

/* How many of its first inputs such a node, or a Concat, would take as levels; else 0. */
int fv_count_carried(const fv_node *node);

/* Such a node again, on `x`. */
fv_value *fv_emit_again(fv_graph *graph, const fv_node *node, fv_value *x);

/* Whether the node is a Conv that an IntegerConv could stand for, and `integers` lets it. */
bool fv_may_be_integer(const fv_node *node, const fv_integers *integers);

/*
 * Ranges go by name, and not every format names every tensor. Engine files hold these names, so
 * their form never changes.
 */
void fv_name_conv_operands(fv_graph *graph);

/* Rounds the tensors that such convolutions read, where `integers` has a range for them. */
void fv_place_levels(fv_graph *graph, const fv_integers *integers);

/* Makes an IntegerConv of each such convolution that reads levels. */
void fv_form_integer_convs(fv_graph *graph, const fv_integers *integers);

#endif
