/* Operators that run subgraphs. All that a subgraph reads from outside is an input of its own. */
#ifndef FV_OPS_CONTROL_H
#define FV_OPS_CONTROL_H

#include "graph/graph.h"

typedef struct fv_if_attrs {
    fv_graph *then_branch, *else_branch;
} fv_if_attrs;

/* Inputs: the condition, the inputs of the first branch, and those of the second. */
extern const fv_op_def fv_op_if;

/* The branch that `condition` picks, and the index of the first of the node's inputs for it. */
fv_status fv_if_branch(const fv_node *node, const fv_value *condition, const fv_graph **branch,
                       int *first_input, fv_error *err);

typedef struct fv_loop_attrs {
    fv_graph *body;
    int64_t carried;
    /* For each stacked output: the new axis, and whether the last turn comes first. Empty for 0. */
    fv_ints stack_axes, stack_reversed;
} fv_loop_attrs;

/*
 * Inputs: the most turns and a condition, both optional; the carried values; then any others.
 * The body takes the same, but with the turn's number first. It gives the next condition, the
 * carried values and any others. Outputs: the last carried values, and each other one stacked.
 */
extern const fv_op_def fv_op_loop;

typedef struct fv_section_attrs {
    fv_graph *body;
} fv_section_attrs;

/* Its body, with the same inputs and outputs. Only passes/sections.c makes it. */
extern const fv_op_def fv_op_section;

#endif
