#include "passes/copy.h"

static fv_value **new_list(fv_copier *copier, int count)
{
    return fv_graph_allocate(copier->to, &copier->scratch, (size_t)count, sizeof(fv_value *));
}

bool fv_copier_begin(fv_copier *copier, const fv_graph *from, fv_graph *to)
{
    *copier = (fv_copier){.from = from, .to = to};
    copier->copies = new_list(copier, from->value_count);
    return copier->copies != NULL;
}

void fv_copy_inputs(fv_copier *copier, const fv_shape *shapes)
{
    for (int i = 0; i < copier->from->input_count; i++) {
        const fv_binding *input = &copier->from->inputs[i];
        fv_port port = input->port;
        port.shape = shapes[i];
        copier->copies[input->value->id] = fv_graph_add_input(copier->to, &port);
    }
}

void fv_copy_outputs(fv_copier *copier)
{
    for (int i = 0; i < copier->from->output_count; i++) {
        const fv_binding *output = &copier->from->outputs[i];
        fv_graph_add_output(copier->to, &output->port, fv_copy_of(copier, output->value));
    }
}

fv_value *fv_copy_of(fv_copier *copier, const fv_value *value)
{
    if (!value)
        return NULL;
    if (!copier->copies[value->id] && fv_value_is_constant(value))
        fv_set_copy(copier, value,
                    fv_graph_shared_constant(copier->to, value->dtype, &value->shape, value->blob,
                                             value->data));
    return copier->copies[value->id];
}

void fv_set_copy(fv_copier *copier, const fv_value *value, fv_value *copy)
{
    copier->copies[value->id] = copy;
    if (copy && !copy->name)
        fv_graph_name_value(copier->to, copy, value->name);
}

fv_value **fv_copy_operands(fv_copier *copier, const fv_node *node)
{
    fv_value **inputs = new_list(copier, node->input_count);
    for (int i = 0; inputs && i < node->input_count; i++)
        inputs[i] = fv_copy_of(copier, node->inputs[i]);
    return copier->to->error.status == FV_OK ? inputs : NULL;
}

fv_node *fv_copy_node(fv_copier *copier, const fv_node *node, fv_value *const *inputs)
{
    return fv_graph_add_node(copier->to, node->op, node->attrs, inputs, node->input_count,
                             node->output_count);
}
