/* Importing one node: by a rule, by inlining a function, or as a refusal. */
#include "formats/onnx/node.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/limits.h"

/* They are looked up one by one. */
enum {
    MOST_ATTRIBUTES = 256
};

const onnx_rule *const fv_onnx_rules[] = {
    fv_onnx_network_rules,   fv_onnx_math_rules,
    fv_onnx_tensor_rules,    fv_onnx_quantised_rules,
    fv_onnx_detection_rules, fv_onnx_sequence_rules,
    fv_onnx_control_rules,   fv_onnx_recurrent_rules,
    fv_onnx_attention_rules, NULL,
};

void fv_onnx_refuse(onnx_node *node, const char *format, ...)
{
    char detail[256];
    va_list args;
    va_start(args, format);
    vsnprintf(detail, sizeof detail, format, args);
    va_end(args);
    if (!node->refusal)
        node->refusal =
            fv_arena_printf(&node->scope->importer->scratch, "%s %s", node->proto->op, detail);
    if (!node->refusal)
        fv_graph_out_of_memory(node->graph);
}

void fv_onnx_reject(onnx_node *node, const char *format, ...)
{
    char detail[512];
    va_list args;
    va_start(args, format);
    vsnprintf(detail, sizeof detail, format, args);
    va_end(args);
    fv_graph_fail(node->graph, FV_ERR_FORMAT, "%s (%s): %s", node->name, node->proto->op, detail);
}

bool fv_onnx_wants(const onnx_node *node, int index)
{
    return index < node->output_count && *node->proto->outputs[index];
}

void fv_onnx_add_node(onnx_node *node, const fv_op_def *op, const void *attrs, int output_count)
{
    const fv_node *made =
        fv_graph_add_node(node->graph, op, attrs, node->in, node->input_count, output_count);
    for (int i = 0; made && i < output_count; i++)
        node->out[i] = made->outputs[i];
}

void fv_onnx_lower_with(onnx_node *node, const fv_op_def *op, void *attrs)
{
    fv_onnx_read_fields(node, op, attrs);
    fv_onnx_add_node(node, op, attrs, (int)fv_max(op->max_outputs, 1));
}

void fv_onnx_lower_directly(onnx_node *node)
{
    const fv_op_def *op = node->rule->op;
    const void *preset = node->rule->attrs ? node->rule->attrs : op->defaults;
    void *attrs = fv_onnx_allocate(node->scope, 1, op->attrs_size);
    if (attrs)
        fv_onnx_lower_with(node, op, preset ? memcpy(attrs, preset, op->attrs_size) : attrs);
}

const onnx_rule *fv_onnx_rule_named(const char *name)
{
    for (const onnx_rule *const *table = fv_onnx_rules; *table; table++)
        for (const onnx_rule *rule = *table; rule->name; rule++)
            if (strcmp(rule->name, name) == 0)
                return rule;
    return NULL;
}

static const onnx_rule *find_rule(const Onnx__Node *proto)
{
    const onnx_rule *rule = fv_onnx_rule_named(proto->op);
    return rule && (rule->in_any_domain || fv_onnx_is_standard(proto->domain)) ? rule : NULL;
}

static void apply_rule(onnx_node *node)
{
    if (node->input_count > node->rule->max_inputs) {
        fv_onnx_refuse(node, "with %d inputs", node->input_count);
        return;
    }
    node->rule->lower(node);
    /* ONNX leaves the names that start with two underscores to tools, for their own notes. */
    for (size_t i = 0; i < node->attribute_count; i++)
        if (!node->attributes[i].is_read && strncmp(node->attributes[i].name, "__", 2) != 0)
            fv_onnx_refuse(node, "with the attribute %s", node->attributes[i].name);
}

static void lower(onnx_node *node)
{
    const Onnx__Node *proto = node->proto;
    const onnx_function *function = fv_onnx_find_function(node->scope->importer, proto);
    node->rule = find_rule(proto);
    if (fv_onnx_lower_to_user(node))
        return;
    if (function)
        fv_onnx_inline(node, function);
    else if (node->rule)
        apply_rule(node);
    else if (fv_onnx_is_standard(proto->domain))
        node->refusal = proto->op;
    else
        fv_onnx_refuse(node, "of the domain %s", proto->domain);

    for (int i = 0; i < node->output_count; i++)
        if (fv_onnx_wants(node, i) && !node->out[i])
            fv_onnx_refuse(node, "with output %d", i);
}

static const char *name_of(onnx_scope *scope, const Onnx__Node *proto)
{
    const char *own = *proto->name ? proto->name : proto->n_outputs ? proto->outputs[0] : "";
    own = *own ? own : proto->op;
    if (!scope->function)
        return own;
    const char *full =
        fv_arena_printf(&scope->importer->scratch, "%.200s/%s", scope->caller->name, own);
    return full ? full : fv_graph_out_of_memory(scope->graph);
}

static bool gather_operands(onnx_node *node)
{
    const Onnx__Node *proto = node->proto;
    onnx_scope *scope = node->scope;
    if (proto->n_attributes > MOST_ATTRIBUTES)
        return fv_graph_fail(node->graph, FV_ERR_LIMIT,
                             "%s has %zu attributes, past the limit of %d, which cannot be raised",
                             node->name, proto->n_attributes, MOST_ATTRIBUTES);
    node->in = fv_onnx_allocate(scope, proto->n_inputs + ONNX_SLOTS, sizeof(fv_value *));
    node->out = fv_onnx_allocate(scope, proto->n_outputs + ONNX_SLOTS, sizeof(fv_value *));
    node->attributes = fv_onnx_allocate(scope, proto->n_attributes, sizeof *node->attributes);
    if (!node->in || !node->out || !node->attributes)
        return false;

    /* Absent inputs at the end do not count. */
    for (int i = 0; i < (int)proto->n_inputs; i++)
        if ((node->in[i] = fv_onnx_find(scope, proto->inputs[i])))
            node->input_count = i + 1;
    node->output_count = (int)proto->n_outputs;
    for (size_t i = 0; i < proto->n_attributes; i++) {
        const Onnx__Attribute *value = fv_onnx_dereference(scope, proto->attributes[i]);
        if (value)
            node->attributes[node->attribute_count++] =
                (onnx_attribute){proto->attributes[i]->name, value};
    }
    return node->graph->error.status == FV_OK;
}

void fv_onnx_import_node(onnx_scope *scope, const Onnx__Node *proto)
{
    fv_graph *graph = scope->graph;
    onnx_node node = {.proto = proto, .scope = scope, .graph = graph, .opset = scope->opset};
    graph->layer = node.name = name_of(scope, proto);
    graph->layer_type = proto->op;
    if (graph->error.status == FV_OK)
        fv_limit_check(&fv_limit_nesting, scope->depth, &graph->error,
                       "%s: the nesting of functions or subgraphs", node.name);
    if (graph->error.status != FV_OK || !gather_operands(&node))
        return;

    lower(&node);
    const fv_node *stand_in =
        node.refusal ? fv_refuse(graph, node.refusal, node.in, node.input_count, node.output_count)
                     : NULL;
    for (int i = 0; i < node.output_count; i++)
        fv_onnx_define(scope, proto->outputs[i], stand_in ? stand_in->outputs[i] : node.out[i]);
}
