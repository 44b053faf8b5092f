/* What makes a graph valid. */
#include "graph/graph.h"
#include "graph/size.h"

bool fv_node_is_static(const fv_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *input = node->inputs[i];
        const bool needs_contents = i < 32 && (node->op->shape_inputs >> i & 1);
        if (input && (!fv_value_has_shape(input) || (needs_contents && !input->data)))
            return false;
    }
    return !node->op->data_dependent;
}

fv_status fv_node_infer(const fv_node *node, fv_error *err)
{
    fv_status status = node->op->shape(node, err);
    for (int i = 0; status == FV_OK && i < node->output_count; i++)
        status = fv_tensor_size_check(&node->outputs[i]->shape, node->outputs[i]->dtype, err);
    if (status != FV_OK)
        fv_error_prefix(err, "%s (%s)", node->name, node->type);
    return status;
}

static bool is_ready(const fv_value *value, const bool *made)
{
    return made[value->id] || fv_value_is_constant(value);
}

static fv_status verify_uses(const fv_node *node, const fv_value *value, fv_error *err)
{
    int count = 0;
    bool sound = value->producer == node;
    FV_EACH_USE(use, value) {
        sound &= use->node->inputs[use->input] == value;
        count++;
    }
    if (!sound || count != value->use_count)
        return fv_fail(err, FV_ERR_FORMAT, "%s: an output's use list is broken", node->name);
    return FV_OK;
}

/* Infers again on a copy of the node, as a rewrite may have changed its inputs or attributes. */
static fv_status verify_shapes(const fv_node *node, fv_arena *scratch, fv_error *err)
{
    fv_node copy = *node;
    fv_value *values = FV_ARENA_NEW(scratch, fv_value, (size_t)node->output_count);
    copy.outputs = FV_ARENA_NEW(scratch, fv_value *, (size_t)node->output_count);
    if (!values || !copy.outputs)
        return fv_out_of_memory(err);
    for (int i = 0; i < node->output_count; i++)
        copy.outputs[i] = &values[i];
    FV_TRY(fv_node_infer(&copy, err));

    for (int i = 0; i < node->output_count; i++) {
        const fv_value *held = node->outputs[i];
        if (held->dtype != values[i].dtype || !fv_shape_equal(&held->shape, &values[i].shape))
            return fv_fail(err, FV_ERR_SHAPE, "%s: output %d is marked %s %s but comes out %s %s",
                           node->name, i, fv_dtype_name(held->dtype), fv_shape_text(&held->shape),
                           fv_dtype_name(values[i].dtype), fv_shape_text(&values[i].shape));
    }
    return FV_OK;
}

static fv_status verify(const fv_graph *graph, fv_arena *scratch, fv_error *err)
{
    bool *made = FV_ARENA_NEW(scratch, bool, (size_t)graph->value_count);
    if (!made)
        return fv_out_of_memory(err);
    for (int i = 0; i < graph->input_count; i++)
        made[graph->inputs[i].value->id] = true;

    FV_EACH_NODE(node, graph) {
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] ? !is_ready(node->inputs[i], made) : i < node->op->min_inputs)
                return fv_fail(err, FV_ERR_FORMAT, "%s: input %d is not made before it is read",
                               node->name, i);
        for (int i = 0; i < node->output_count; i++) {
            FV_TRY(verify_uses(node, node->outputs[i], err));
            made[node->outputs[i]->id] = true;
        }
        if (graph->is_specialised && fv_node_is_static(node))
            FV_TRY(verify_shapes(node, scratch, err));
    }
    for (int i = 0; i < graph->output_count; i++)
        if (!is_ready(graph->outputs[i].value, made))
            return fv_fail(err, FV_ERR_FORMAT, "nothing makes the output %s",
                           graph->outputs[i].port.name);
    return FV_OK;
}

fv_status fv_graph_verify(const fv_graph *graph, fv_error *err)
{
    FV_TRY(fv_graph_status(graph, err));
    fv_arena scratch = {0};
    const fv_status status = verify(graph, &scratch, err);
    fv_arena_free(&scratch);
    return status;
}
