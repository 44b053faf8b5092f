/* Constant folding. */
#include <stdlib.h>

#include "base/arith.h"
#include "graph/evaluate.h"
#include "graph/size.h"
#include "passes/rule.h"

bool fv_can_fold(const fv_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *input = node->inputs[i];
        if (input && !fv_value_is_constant(input) &&
            !(node->op->reads_only_shapes && fv_value_has_shape(input)))
            return false;
    }
    return true;
}

static bool transposes_matrix(const fv_node *node)
{
    return node->op == &fv_op_transpose && node->inputs[0]->dtype == FV_F32 &&
           node->inputs[0]->shape.rank == 2 && fv_transpose_perm(node).at[0] == 1;
}

/* A transformer's weights all pass through here, so it goes tile by tile to stay in the cache. */
static fv_value *transpose_matrix(fv_graph *graph, const fv_value *matrix)
{
    enum {
        TILE = 16
    };
    const int64_t rows = matrix->shape.dims[0];
    const int64_t columns = matrix->shape.dims[1];
    fv_value *result = fv_graph_constant(graph, FV_F32, &FV_SHAPE(columns, rows), NULL);
    if (!result)
        return NULL;

    const float *from = matrix->data;
    float *to = result->data;
    for (int64_t top = 0; top < rows; top += TILE) {
        const int64_t bottom = fv_min(top + TILE, rows);
        for (int64_t column = 0; column < columns; column++)
            for (int64_t row = top; row < bottom; row++)
                to[column * rows + row] = from[row * columns + column];
    }
    return result;
}

static void evaluate(fv_graph *graph, const fv_node *node, fv_value **constants)
{
    fv_value *results = calloc((size_t)node->output_count, sizeof *results);
    if (!results) {
        fv_graph_out_of_memory(graph);
    } else if (graph->error.status == FV_OK &&
               fv_node_evaluate(node, node->inputs, results, &graph->error) == FV_OK) {
        for (int i = 0; i < node->output_count; i++) {
            const fv_value *result = &results[i];
            constants[i] = fv_graph_shared_constant(graph, result->dtype, &result->shape,
                                                    result->blob, result->data);
            fv_graph_tally_computed(graph, &result->shape, result->dtype);
            fv_blob_release(result->blob);
        }
    }
    free(results);
}

void fv_fold(fv_graph *graph, const fv_node *node, fv_value **constants)
{
    const fv_value *x = fv_node_input(node, 0);
    if (fv_op_is_reshape(node->op))
        *constants =
            fv_graph_shared_constant(graph, x->dtype, &node->outputs[0]->shape, x->blob, x->data);
    else if (transposes_matrix(node))
        *constants = transpose_matrix(graph, x);
    else
        evaluate(graph, node, constants);
}

fv_value *fv_folded(fv_graph *graph, fv_value *value)
{
    if (!value || !fv_can_fold(value->producer))
        return value;
    fv_value *constant = NULL;
    fv_fold(graph, value->producer, &constant);
    fv_graph_remove_node(graph, value->producer);
    return constant;
}

/* Picks up what fv_specialise() put off, and what other rules have made constant. */
static bool fold_constants(fv_graph *graph, fv_node *node)
{
    if (node->output_count > 1 || !fv_can_fold(node))
        return false;
    fv_value *constant = NULL;
    fv_fold(graph, node, &constant);
    return fv_replace(graph, node, constant);
}

const fv_rule fv_rule_fold_constants = {NULL, fold_constants};
