/* Fixing a graph's input shapes, and working out all that follows from them. */
#include <stdlib.h>

#include "ops/control.h"
#include "ops/matmul.h"
#include "passes/copy.h"
#include "passes/emit.h"
#include "passes/passes.h"

/*
 * Gemm's weights come through a Transpose that lowering to a Conv undoes. Left unfolded, they go
 * from the model to the kernels' packing without a copy. A small matrix might decide a shape.
 */
static bool is_worth_putting_off(const fv_node *node, const fv_node *copy)
{
    const fv_node *reader = fv_value_sole_reader(node->outputs[0]);
    return node->op == &fv_op_transpose && reader && reader->op == &fv_op_matmul &&
           fv_shape_count(&copy->outputs[0]->shape) >= 4096;
}

static void specialise_node(fv_copier *copier, const fv_node *node);

/* Exporters branch on shapes. With the branch put in its place, what follows has shapes too. */
static void inline_branch(fv_copier *copier, const fv_node *node, fv_value *const *inputs)
{
    const fv_graph *branch;
    int first;
    if (fv_if_branch(node, inputs[0], &branch, &first, &copier->to->error) != FV_OK) {
        fv_error_prefix(&copier->to->error, "%s (%s)", node->name, node->type);
        return;
    }
    fv_copier inner;
    if (fv_copier_begin(&inner, branch, copier->to)) {
        for (int i = 0; i < branch->input_count; i++)
            inner.copies[branch->inputs[i].value->id] = inputs[first + i];
        FV_EACH_NODE(step, branch)
            specialise_node(&inner, step);
        for (int i = 0; i < node->output_count; i++)
            fv_set_copy(copier, node->outputs[i], fv_copy_of(&inner, branch->outputs[i].value));
    }
    fv_arena_free(&inner.scratch);
}

static void specialise_node(fv_copier *copier, const fv_node *node)
{
    fv_graph *graph = copier->to;
    graph->layer = node->name;
    graph->layer_type = node->type;
    fv_value **inputs = fv_copy_operands(copier, node);
    if (inputs && node->op == &fv_op_if && fv_value_is_constant(inputs[0])) {
        inline_branch(copier, node, inputs);
        return;
    }
    fv_node *copy = inputs ? fv_copy_node(copier, node, inputs) : NULL;
    if (!copy)
        return;

    fv_value **results = copy->outputs;
    if (fv_can_fold(copy) && !is_worth_putting_off(node, copy)) {
        /* The node goes, so its list of outputs is free to hold the constants. */
        fv_fold(graph, copy, results);
        fv_graph_remove_node(graph, copy);
    }
    for (int i = 0; i < node->output_count; i++)
        fv_set_copy(copier, node->outputs[i], results[i]);
}

static void copy_specialised(fv_copier *copier, const fv_shape *shapes)
{
    fv_copy_inputs(copier, shapes);
    FV_EACH_NODE(node, copier->from)
        specialise_node(copier, node);
    fv_copy_outputs(copier);
}

/* With a `batch` above 1, `from` is itself specialised, for one row. */
static fv_status copy_graph(const fv_graph *from, const fv_shape *shapes, int64_t batch,
                            fv_graph **out, fv_error *err)
{
    fv_graph *graph = fv_graph_create();
    if (!graph)
        return fv_out_of_memory(err);
    graph->is_specialised = true;

    fv_copier copier;
    if (fv_copier_begin(&copier, from, graph)) {
        if (batch > 1)
            fv_copy_for_batch(&copier, shapes, batch);
        else
            copy_specialised(&copier, shapes);
    }
    fv_arena_free(&copier.scratch);
    graph->layer = graph->layer_type = NULL;

    const fv_status status = fv_graph_status(graph, err);
    if (status != FV_OK) {
        fv_graph_release(graph);
        return status;
    }
    fv_graph_prune(graph);
    *out = graph;
    return FV_OK;
}

static bool widens_batch(const fv_binding *input, const fv_shape *shape)
{
    const fv_shape *declared = &input->port.shape;
    return !input->is_resizable && declared->rank > 0 && declared->dims[0] == 1 &&
           shape->dims[0] > 1;
}

static fv_status check_input(const fv_binding *input, const fv_shape *shape, fv_error *err)
{
    const fv_shape *declared = &input->port.shape;
    FV_TRY(fv_shape_check(shape, err));
    bool fits = declared->rank < 0 || declared->rank == shape->rank;
    for (int axis = widens_batch(input, shape); fits && axis < declared->rank; axis++)
        fits = input->is_resizable || declared->dims[axis] == FV_FREE_DIM ||
               declared->dims[axis] == shape->dims[axis];
    if (!fits)
        return fv_fail(err, FV_ERR_SHAPE, "the model's input %s takes %s, not %s", input->port.name,
                       fv_shape_text(declared), fv_shape_text(shape));
    return FV_OK;
}

/* A model exported at batch 1 has that 1 baked into its constants: specialise it so, then widen. */
static fv_status specialise_batch(const fv_graph *graph, const fv_shape *shapes, int64_t batch,
                                  fv_graph **out, fv_error *err)
{
    fv_shape *row_shapes = calloc((size_t)graph->input_count, sizeof *row_shapes);
    if (!row_shapes)
        return fv_out_of_memory(err);
    for (int i = 0; i < graph->input_count; i++) {
        const fv_shape *declared = &graph->inputs[i].port.shape;
        row_shapes[i] = shapes[i];
        if (declared->rank > 0 && declared->dims[0] <= 1 && shapes[i].dims[0] == batch)
            row_shapes[i].dims[0] = 1;
    }

    fv_graph *row = NULL;
    fv_status status = copy_graph(graph, row_shapes, 1, &row, err);
    if (status == FV_OK)
        status = copy_graph(row, shapes, batch, out, err);
    fv_graph_release(row);
    free(row_shapes);
    return status;
}

fv_status fv_specialise(const fv_graph *graph, const fv_shape *input_shapes, fv_graph **out,
                        fv_error *err)
{
    *out = NULL;
    int64_t batch = 1;
    for (int i = 0; i < graph->input_count; i++) {
        const fv_binding *input = &graph->inputs[i];
        const fv_shape *shape = &input_shapes[i];
        FV_TRY(check_input(input, shape, err));
        if (!widens_batch(input, shape))
            continue;
        if (batch > 1 && shape->dims[0] != batch)
            return fv_fail(err, FV_ERR_SHAPE, "input %s has a batch of %lld, but another has %lld",
                           input->port.name, (long long)shape->dims[0], (long long)batch);
        batch = shape->dims[0];
    }
    return batch > 1 ? specialise_batch(graph, input_shapes, batch, out, err)
                     : copy_graph(graph, input_shapes, 1, out, err);
}
