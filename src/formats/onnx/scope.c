/* The names of tensors, and the order in which nodes are imported. */
#include <search.h>
#include <string.h>

#include "formats/onnx/importer.h"

/* A node that waits for those that it reads from. */
typedef struct task {
    const Onnx__Node *proto;
    size_t next_input;
    bool is_started;
    struct task *reader;
} task;

typedef struct symbol {
    const char *name;
    fv_value *value;
    task *producer; /* until `value` is defined */
} symbol;

void *fv_onnx_allocate(onnx_scope *scope, size_t count, size_t size)
{
    return fv_graph_allocate(scope->graph, &scope->importer->scratch, count, size);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const symbol *)a)->name, ((const symbol *)b)->name);
}

static symbol *look_up(const onnx_scope *scope, const char *name)
{
    symbol *const *found = tfind(&(symbol){name}, &scope->symbols, by_name);
    return found ? *found : NULL;
}

static symbol *declare(onnx_scope *scope, const char *name)
{
    /* The name is copied, as it may belong to a subgraph that is freed before this scope. */
    const size_t length = strlen(name);
    symbol *fresh = fv_onnx_allocate(scope, 1, sizeof *fresh + length + 1);
    if (!fresh)
        return NULL;
    fresh->name = memcpy(fresh + 1, name, length);
    symbol **found = tsearch(fresh, &scope->symbols, by_name);
    return found ? *found : fv_graph_out_of_memory(scope->graph);
}

bool fv_onnx_is_defined(const onnx_scope *scope, const char *name)
{
    const symbol *found = look_up(scope, name);
    return found && !found->producer;
}

void fv_onnx_define(onnx_scope *scope, const char *name, fv_value *value)
{
    symbol *entry = *name ? declare(scope, name) : NULL;
    if (!entry)
        return;
    *entry = (symbol){.name = entry->name, .value = value};
    /* A function's own names would repeat with every call. */
    if (value && !value->name && !scope->function)
        fv_graph_name_value(scope->graph, value, name);
}

static fv_value *capture(onnx_scope *scope, const char *name, fv_value *outside)
{
    if (fv_value_is_constant(outside))
        return fv_graph_shared_constant(scope->graph, outside->dtype, &outside->shape,
                                        outside->blob, outside->data);
    /* The list doubles whenever its length is a power of two. */
    const size_t count = (size_t)scope->captured_count;
    if ((count & (count - 1)) == 0) {
        fv_value **grown = fv_onnx_allocate(scope, 2 * count + 1, sizeof(fv_value *));
        if (!grown)
            return NULL;
        for (size_t i = 0; i < count; i++)
            grown[i] = scope->captured[i];
        scope->captured = grown;
    }
    scope->captured[scope->captured_count++] = outside;
    return fv_graph_add_input(scope->graph, &(fv_port){.name = name, .shape.rank = -1});
}

fv_value *fv_onnx_find(onnx_scope *scope, const char *name)
{
    /* After a failure names are missing, for which an outer graph must not take the blame. */
    if (!*name || scope->graph->error.status != FV_OK)
        return NULL;
    const symbol *found = look_up(scope, name);
    if (found && found->producer)
        return fv_graph_fail(scope->graph, FV_ERR_FORMAT,
                             "the tensor \"%s\" is read before it can be made", name);
    if (found)
        return found->value;
    if (!scope->outer)
        return fv_graph_fail(scope->graph, FV_ERR_FORMAT, "%s: nothing makes the tensor \"%s\"",
                             scope->graph->layer, name);

    fv_value *outside = fv_onnx_find(scope->outer, name);
    fv_value *inside = outside ? capture(scope, name, outside) : NULL;
    fv_onnx_define(scope, name, inside);
    return inside;
}

fv_value *fv_onnx_find_output(onnx_scope *scope, const char *name)
{
    fv_value *value = fv_onnx_find(scope, name);
    return value ? value
                 : fv_graph_fail(scope->graph, FV_ERR_FORMAT, "nothing makes the output \"%s\"",
                                 name);
}

/* Depth first, with the stack kept in the tasks, as a chain may be as long as the graph. */
static void run_task(onnx_scope *scope, task *current)
{
    current->is_started = true;
    while (current && scope->graph->error.status == FV_OK) {
        if (current->next_input == current->proto->n_inputs) {
            fv_onnx_import_node(scope, current->proto);
            current = current->reader;
            continue;
        }
        const symbol *input = look_up(scope, current->proto->inputs[current->next_input++]);
        if (input && input->producer && !input->producer->is_started) {
            input->producer->is_started = true;
            input->producer->reader = current;
            current = input->producer;
        }
    }
}

static void announce_outputs(onnx_scope *scope, task *producer)
{
    for (size_t i = 0; i < producer->proto->n_outputs; i++) {
        const char *name = producer->proto->outputs[i];
        symbol *entry = *name ? declare(scope, name) : NULL;
        if (entry && (entry->producer || entry->value))
            fv_graph_fail(scope->graph, FV_ERR_FORMAT, "the tensor \"%s\" is made twice", name);
        else if (entry)
            entry->producer = producer;
    }
}

void fv_onnx_import_nodes(onnx_scope *scope, Onnx__Node *const *nodes, size_t count)
{
    task *tasks = fv_onnx_allocate(scope, count, sizeof *tasks);
    if (scope->graph->error.status != FV_OK)
        return;
    for (size_t i = 0; i < count; i++) {
        tasks[i].proto = nodes[i];
        announce_outputs(scope, &tasks[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (!tasks[i].is_started)
            run_task(scope, &tasks[i]);
}

void fv_onnx_close(onnx_scope *scope)
{
    tdestroy(scope->symbols, fv_leave_to_arena);
    scope->symbols = NULL;
}
