/* ONNX's If, Loop and Scan. */
#include <string.h>

#include "formats/onnx/emit.h"
#include "formats/protobuf.h"
#include "ops/control.h"

/* A subgraph while it is imported. It lives in the importer's arena. */
typedef struct subgraph {
    Onnx__Graph *proto;
    onnx_scope scope;
    onnx_node inside; /* the node that owns it, for emitting there */
} subgraph;

/* NULL on failure. Otherwise end with finish(). */
static subgraph *begin(onnx_node *node, const char *name)
{
    ONNX_REQUIRE(node, name);
    const Onnx__Attribute *attribute = fv_onnx_attribute(node, name, ONNX_GRAPH);
    subgraph *sub = fv_onnx_allocate(node->scope, 1, sizeof *sub);
    if (!attribute || !sub)
        return NULL;
    /* A function may use its caller's graph any number of times. */
    if (node->scope->function)
        fv_onnx_add_bulk(node->scope, (onnx_bulk){.bytes = (double)attribute->graph.len});
    if (node->graph->error.status != FV_OK)
        return NULL;
    ProtobufCMessage *message;
    if (fv_protobuf_unpack(&onnx__graph__descriptor, attribute->graph.data, attribute->graph.len,
                           &message, &node->graph->error) != FV_OK) {
        fv_error_prefix(&node->graph->error, "%s (%s): its %s", node->name, node->proto->op, name);
        return NULL;
    }
    fv_graph *graph = fv_graph_create();
    if (!graph) {
        protobuf_c_message_free_unpacked(message, NULL);
        return fv_graph_out_of_memory(node->graph);
    }

    onnx_scope *outer = node->scope;
    sub->proto = (Onnx__Graph *)message;
    sub->scope = (onnx_scope){outer->importer,
                              graph,
                              outer->opset,
                              outer->depth + 1,
                              .outer = outer,
                              .caller = outer->caller,
                              .function = outer->function};
    sub->inside = (onnx_node){.graph = graph};
    graph->tally = node->graph->tally;
    fv_onnx_weigh_graph(&sub->scope, sub->proto);
    fv_onnx_import_initializers(&sub->scope, sub->proto);
    graph->layer = node->name;
    graph->layer_type = node->proto->op;
    return sub;
}

static fv_value *add_input(subgraph *sub, const char *name)
{
    return fv_graph_add_input(sub->scope.graph, &(fv_port){.name = name, .shape.rank = -1});
}

/* Before IR version 4, a subgraph lists its initializers too, after its true inputs. */
static size_t count_inputs(const subgraph *sub)
{
    size_t count = sub->proto->n_inputs;
    while (count > 0 && fv_onnx_is_defined(&sub->scope, sub->proto->inputs[count - 1]->name))
        count--;
    return count;
}

static void import_inputs(subgraph *sub, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = sub->proto->inputs[i]->name;
        fv_onnx_define(&sub->scope, name, add_input(sub, name));
    }
}

/* Imports the nodes and outputs. The caller releases the graph, even if that failed. */
static fv_graph *finish(onnx_node *node, subgraph *sub)
{
    fv_graph *graph = sub->scope.graph;
    fv_onnx_import_nodes(&sub->scope, sub->proto->nodes, sub->proto->n_nodes);
    for (size_t i = 0; i < sub->proto->n_outputs; i++) {
        const fv_port port = fv_onnx_port(sub->proto->outputs[i]);
        fv_graph_add_output(graph, &port, fv_onnx_find_output(&sub->scope, port.name));
    }
    fv_onnx_close(&sub->scope);
    protobuf_c_message_free_unpacked(&sub->proto->base, NULL);
    graph->layer = graph->layer_type = NULL;
    graph->tally = NULL;
    if (graph->error.status == FV_OK)
        fv_graph_prune(graph);
    else
        fv_graph_fail(node->graph, graph->error.status, "%s", graph->error.message);
    return graph;
}

/* Appends to the node's inputs. */
static void pass_in(onnx_node *node, fv_value *const *values, int count)
{
    const size_t old = (size_t)node->input_count;
    fv_value **all = fv_onnx_allocate(node->scope, old + (size_t)count, sizeof(fv_value *));
    if (!all)
        return;
    memcpy(all, node->in, old * sizeof(fv_value *));
    for (int i = 0; i < count; i++)
        all[node->input_count++] = values[i];
    node->in = all;
}

static fv_graph *import_branch(onnx_node *node, const char *name)
{
    subgraph *sub = begin(node, name);
    if (!sub)
        return NULL;
    fv_graph *graph = finish(node, sub);
    pass_in(node, sub->scope.captured, sub->scope.captured_count);
    return graph;
}

static void lower_if(onnx_node *node)
{
    fv_if_attrs attrs;
    node->input_count = 1;
    attrs.then_branch = import_branch(node, "then_branch");
    attrs.else_branch = import_branch(node, "else_branch");
    fv_onnx_add_node(node, &fv_op_if, &attrs, node->output_count);
    fv_graph_release(attrs.then_branch);
    fv_graph_release(attrs.else_branch);
}

static void lower_loop(onnx_node *node)
{
    subgraph *sub = begin(node, "body");
    if (!sub)
        return;
    node->input_count = node->input_count < 2 ? 2 : node->input_count;
    import_inputs(sub, count_inputs(sub));
    const fv_loop_attrs attrs = {finish(node, sub), node->input_count - 2};
    pass_in(node, sub->scope.captured, sub->scope.captured_count);
    fv_onnx_add_node(node, &fv_op_loop, &attrs, node->output_count);
    fv_graph_release(attrs.body);
}

/* Makes the body of a Scan that of a Loop, which gathers its own slices. Gives the turn count. */
static fv_value *slice_in_body(onnx_node *node, subgraph *sub, int carried)
{
    const fv_ints axes = fv_onnx_ints(node, "scan_input_axes");
    const fv_ints reversed = fv_onnx_ints(node, "scan_input_directions");
    fv_value *turn = add_input(sub, "turn"), *condition = add_input(sub, "condition");
    fv_graph_add_output(sub->scope.graph, &(fv_port){"condition", .shape.rank = -1}, condition);
    import_inputs(sub, (size_t)carried);

    for (int i = 0; i < node->input_count - carried; i++) {
        const char *name = sub->proto->inputs[carried + i]->name;
        fv_value *whole = add_input(sub, name);
        fv_value *index =
            i < reversed.count && reversed.at[i] ? affine(&sub->inside, turn, -1, -1) : turn;
        fv_onnx_define(&sub->scope, name,
                       gather(&sub->inside, whole, i < axes.count ? axes.at[i] : 0, index));
    }
    return size_of(node, node->in[carried], axes.at[0]);
}

static void lower_scan(onnx_node *node)
{
    if (node->opset < 9) {
        fv_onnx_refuse(node, "before opset 9");
        return;
    }
    subgraph *sub = begin(node, "body");
    if (!sub)
        return;
    const int64_t scanned = fv_onnx_int(node, "num_scan_inputs", 0);
    const int given_count = node->input_count;
    fv_value **given = node->in, *turns = NULL;
    fv_loop_attrs attrs = {.stack_axes = fv_onnx_ints(node, "scan_output_axes"),
                           .stack_reversed = fv_onnx_ints(node, "scan_output_directions")};
    if (scanned < 1 || scanned > given_count || count_inputs(sub) != (size_t)given_count) {
        fv_onnx_reject(node, "num_scan_inputs, its inputs and its body's do not fit together");
    } else {
        attrs.carried = given_count - scanned;
        turns = slice_in_body(node, sub, (int)attrs.carried);
    }
    attrs.body = finish(node, sub);

    node->input_count = 0;
    pass_in(node, (fv_value *[]){turns, NULL}, 2);
    pass_in(node, given, given_count);
    pass_in(node, sub->scope.captured, sub->scope.captured_count);
    fv_onnx_add_node(node, &fv_op_loop, &attrs, node->output_count);
    fv_graph_release(attrs.body);
}

const onnx_rule fv_onnx_control_rules[] = {
    {"If", 1, lower_if},
    {"Loop", FV_ANY_COUNT, lower_loop},
    {"Scan", FV_ANY_COUNT, lower_scan, .limits = "from opset 9"},
    {0},
};
