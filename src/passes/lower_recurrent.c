/* Recurrent -> one matrix product for the inputs of all steps, and a Recurrence for the rest. */
#include "ops/matmul.h"
#include "ops/recurrent.h"
#include "passes/rule.h"

static bool lower_recurrent(fv_graph *graph, fv_node *node)
{
    fv_value *inputs[FV_RECURRENT_INPUTS];
    for (int i = 0; i < FV_RECURRENT_INPUTS; i++)
        inputs[i] = fv_node_input(node, i);
    const fv_recurrent_sizes size = fv_recurrent_sizes_of(node);
    const fv_shape rows = FV_SHAPE(size.directions * size.gates * size.hidden, size.features);
    fv_value *weights = fv_emit_reshape(graph, inputs[FV_RECURRENT_WEIGHTS], rows);
    inputs[FV_RECURRENT_INPUT] = FV_MAKE(graph, &fv_op_matmul, NULL, inputs[FV_RECURRENT_INPUT],
                                         fv_emit_transpose(graph, weights, FV_INTS(1, 0)));
    inputs[FV_RECURRENT_WEIGHTS] = NULL;

    const fv_node *made = fv_graph_add_node(graph, &fv_op_recurrence, node->attrs, inputs,
                                            FV_RECURRENT_INPUTS, FV_RECURRENT_OUTPUTS);
    return !made || fv_replace_all(graph, node, made->outputs);
}

const fv_rule fv_rule_lower_recurrent = {&fv_op_recurrent, lower_recurrent};
