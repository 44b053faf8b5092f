/* Building a graph. Rewriting one is in edit.c. */
#include "graph/graph.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "graph/size.h"

fv_graph *fv_graph_create(void)
{
    fv_graph *graph = calloc(1, sizeof *graph);
    if (graph)
        graph->references = 1;
    return graph;
}

fv_graph *fv_graph_retain(fv_graph *graph)
{
    graph->references++;
    return graph;
}

void fv_graph_release(fv_graph *graph)
{
    if (!graph || --graph->references > 0)
        return;
    FV_EACH_NODE(node, graph)
        fv_graph_remove_node(graph, node);
    for (fv_value *value = graph->newest_value; value; value = value->older)
        fv_blob_release(value->blob);
    fv_arena_free(&graph->arena);
    free(graph);
}

fv_status fv_graph_status(const fv_graph *graph, fv_error *err)
{
    if (err && graph->error.status != FV_OK)
        *err = graph->error;
    return graph->error.status;
}

void *fv_graph_fail(fv_graph *graph, fv_status status, const char *format, ...)
{
    if (graph->error.status == FV_OK) {
        graph->error.status = status;
        va_list args;
        va_start(args, format);
        vsnprintf(graph->error.message, sizeof graph->error.message, format, args);
        va_end(args);
    }
    return NULL;
}

static bool has_failed(const fv_graph *graph)
{
    return graph->error.status != FV_OK;
}

void *fv_graph_allocate(fv_graph *graph, fv_arena *arena, size_t count, size_t size)
{
    void *memory = fv_arena_alloc(arena, count, size);
    return memory ? memory : fv_graph_out_of_memory(graph);
}

static void *allocate(fv_graph *graph, size_t count, size_t size)
{
    if (!fv_graph_tally(graph, 0, (int64_t)(count * size)))
        return NULL;
    return fv_graph_allocate(graph, &graph->arena, count, size);
}

static const char *copy_text(fv_graph *graph, const char *text)
{
    char *copy = text ? allocate(graph, strlen(text) + 1, 1) : NULL;
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static fv_value *new_value(fv_graph *graph)
{
    fv_value *value = allocate(graph, 1, sizeof *value);
    if (value) {
        *value = (fv_value){
            .id = graph->value_count++, .shape = {.rank = -1}, .older = graph->newest_value};
        graph->newest_value = value;
    }
    return value;
}

void fv_graph_name_value(fv_graph *graph, fv_value *value, const char *name)
{
    if (value)
        value->name = copy_text(graph, name);
}

static void bind(fv_graph *graph, fv_binding **list, int *count, const fv_port *port,
                 fv_value *value)
{
    /* The list doubles whenever its length is a power of two. */
    if ((*count & (*count - 1)) == 0) {
        fv_binding *grown = allocate(graph, 2 * (size_t)*count + 1, sizeof *grown);
        if (!grown)
            return;
        if (*count)
            memcpy(grown, *list, (size_t)*count * sizeof *grown);
        *list = grown;
    }
    fv_binding binding = {*port, value};
    binding.port.name = copy_text(graph, port->name);
    (*list)[(*count)++] = binding;
}

fv_value *fv_graph_add_input(fv_graph *graph, const fv_port *port)
{
    fv_value *value = new_value(graph);
    if (!value)
        return NULL;
    if (graph->is_specialised) {
        value->shape = port->shape;
        if (fv_value_has_shape(value) &&
            fv_tensor_size_check(&port->shape, port->dtype, &graph->error) != FV_OK)
            fv_error_prefix(&graph->error, "the input %s", port->name);
    }
    fv_graph_name_value(graph, value, port->name);
    value->dtype = port->dtype;
    bind(graph, &graph->inputs, &graph->input_count, port, value);
    return has_failed(graph) ? NULL : value;
}

void fv_graph_add_output(fv_graph *graph, const fv_port *port, fv_value *value)
{
    if (has_failed(graph))
        return;
    value->is_graph_output = true;
    bind(graph, &graph->outputs, &graph->output_count, port, value);
}

fv_status fv_value_allocate(fv_value *value, fv_error *err)
{
    FV_TRY(fv_tensor_size_check(&value->shape, value->dtype, err));
    const size_t size = fv_shape_bytes(&value->shape, value->dtype);
    fv_blob *blob = fv_blob_create(size);
    if (!blob)
        return fv_fail(err, FV_ERR_MEMORY, "out of memory for a tensor of %zu bytes", size);
    fv_blob_release(value->blob);
    value->blob = blob;
    value->data = fv_blob_data(blob);
    return FV_OK;
}

static fv_value *new_constant(fv_graph *graph, fv_dtype dtype, const fv_shape *shape)
{
    fv_value *value = new_value(graph);
    if (!value)
        return NULL;
    if (fv_tensor_size_check(shape, dtype, &graph->error) != FV_OK) {
        if (graph->layer)
            fv_error_prefix(&graph->error, "%s", graph->layer);
        return NULL;
    }
    value->dtype = dtype;
    value->shape = *shape;
    value->view = fv_view_dense(shape, dtype);
    return value;
}

fv_value *fv_graph_constant(fv_graph *graph, fv_dtype dtype, const fv_shape *shape,
                            const void *data)
{
    fv_value *value = new_constant(graph, dtype, shape);
    if (!value || !fv_graph_tally(graph, 0, (int64_t)fv_shape_bytes(shape, dtype)) ||
        (graph->is_specialised && !fv_graph_tally_computed(graph, shape, dtype)) ||
        fv_value_allocate(value, &graph->error) != FV_OK)
        return NULL;
    if (data)
        memcpy(value->data, data, fv_shape_bytes(shape, dtype));
    else
        memset(value->data, 0, fv_shape_bytes(shape, dtype));
    return value;
}

fv_value *fv_graph_shared_constant(fv_graph *graph, fv_dtype dtype, const fv_shape *shape,
                                   fv_blob *blob, void *data)
{
    fv_value *value = new_constant(graph, dtype, shape);
    if (value) {
        value->blob = fv_blob_retain(blob);
        value->data = data;
    }
    return value;
}

fv_value *fv_graph_scalar(fv_graph *graph, float value)
{
    return fv_graph_constant(graph, FV_F32, &(fv_shape){0}, &value);
}

fv_value *fv_graph_ints(fv_graph *graph, const int64_t *values, int count)
{
    return fv_graph_constant(graph, FV_I64, &FV_SHAPE(count), values);
}

static void copy_attrs(fv_graph *graph, fv_node *node, const void *attrs)
{
    if (!attrs)
        return;
    memcpy(node->attrs, attrs, node->op->attrs_size);
    FV_EACH_ATTR(field, node->op) {
        void *at = (char *)node->attrs + field->offset;
        if (field->kind == FV_ATTR_STRING)
            *(const char **)at = copy_text(graph, *(const char **)at);
        else if (field->kind == FV_ATTR_GRAPH && *(fv_graph **)at)
            fv_graph_retain(*(fv_graph **)at);
    }
}

static bool check_arity(fv_graph *graph, const fv_op_def *op, const char *name,
                        fv_value *const *inputs, int input_count, int output_count)
{
    const char *type = graph->layer_type ? graph->layer_type : op->name;
    for (int i = 0; i < op->min_inputs; i++)
        if (i >= input_count || !inputs[i])
            return fv_graph_fail(graph, FV_ERR_FORMAT, "%s (%s): it lacks input %d", name, type, i);
    if (input_count > op->max_inputs)
        return fv_graph_fail(graph, FV_ERR_FORMAT, "%s (%s): it takes at most %d inputs, not %d",
                             name, type, op->max_inputs, input_count);
    if (output_count < 1 || output_count > fv_max(op->max_outputs, 1))
        return fv_graph_fail(graph, FV_ERR_FORMAT, "%s (%s): it cannot have %d outputs", name, type,
                             output_count);
    return true;
}

fv_node *fv_graph_add_node(fv_graph *graph, const fv_op_def *op, const void *attrs,
                           fv_value *const *inputs, int input_count, int output_count)
{
    const char *name = graph->layer ? graph->layer : op->name;
    if (!fv_graph_tally(graph, 1, 0) ||
        !check_arity(graph, op, name, inputs, input_count, output_count))
        return NULL;

    const fv_node made = {
        .op = op,
        .name = copy_text(graph, name),
        .type = graph->layer_type ? copy_text(graph, graph->layer_type) : op->name,
        .id = graph->node_count++,
        .attrs = allocate(graph, 1, op->attrs_size),
        .input_count = input_count,
        .output_count = output_count,
        .inputs = allocate(graph, (size_t)input_count, sizeof(fv_value *)),
        .outputs = allocate(graph, (size_t)output_count, sizeof(fv_value *)),
        .uses = allocate(graph, (size_t)input_count, sizeof(fv_use)),
    };
    fv_node *node = allocate(graph, 1, sizeof *node);
    if (!node)
        return NULL;
    *node = made;
    for (int i = 0; i < output_count; i++) {
        if (!(node->outputs[i] = new_value(graph)))
            return NULL;
        node->outputs[i]->producer = node;
    }
    for (int i = 0; i < input_count; i++)
        fv_node_set_input(graph, node, i, inputs[i]);
    fv_graph_move_node(graph, node, graph->cursor);
    copy_attrs(graph, node, attrs ? attrs : op->defaults);

    if (!has_failed(graph) && graph->is_specialised && fv_node_is_static(node))
        fv_node_infer(node, &graph->error);
    return has_failed(graph) ? NULL : node;
}
