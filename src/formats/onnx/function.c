/* A model's own functions, which are inlined at each call. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "formats/onnx/node.h"

struct onnx_function {
    const Onnx__Function *proto;
    bool is_measured;
    onnx_bulk bulk; /* of one call, with all that it calls */
};

static int by_name(const void *left, const void *right)
{
    const Onnx__Function *a = ((const onnx_function *)left)->proto;
    const Onnx__Function *b = ((const onnx_function *)right)->proto;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->domain, b->domain);
    return order ? order : strcmp(a->overload, b->overload);
}

static int by_attribute_name(const void *a, const void *b)
{
    return strcmp((*(Onnx__Attribute *const *)a)->name, (*(Onnx__Attribute *const *)b)->name);
}

void fv_onnx_list_functions(onnx_scope *scope)
{
    onnx_importer *importer = scope->importer;
    const Onnx__Model *model = importer->model;
    onnx_function *all = fv_onnx_allocate(scope, model->n_functions, sizeof *all);
    if (!all)
        return;
    for (size_t i = 0; i < model->n_functions; i++) {
        const Onnx__Function *proto = all[i].proto = model->functions[i];
        if (proto->n_defaults > 0)
            qsort(proto->defaults, proto->n_defaults, sizeof(Onnx__Attribute *), by_attribute_name);
    }
    qsort(all, model->n_functions, sizeof *all, by_name);
    for (size_t i = 1; i < model->n_functions; i++)
        if (by_name(&all[i - 1], &all[i]) == 0)
            fv_graph_fail(scope->graph, FV_ERR_FORMAT, "the function %s is defined twice",
                          all[i].proto->name);
    importer->functions = all;
}

onnx_function *fv_onnx_find_function(const onnx_importer *importer, const Onnx__Node *call)
{
    const Onnx__Function wanted = {
        .name = call->op, .domain = call->domain, .overload = call->overload};
    onnx_function *found = bsearch(&(onnx_function){&wanted}, importer->functions,
                                   importer->model->n_functions, sizeof *found, by_name);
    /* A standard operator means what the standard says. */
    return found && fv_onnx_is_standard(call->domain) && fv_onnx_rule_named(call->op) ? NULL
                                                                                      : found;
}

/* Calls that nest too deep count for nothing, as they are refused when they are reached. */
static onnx_bulk measure(const onnx_importer *importer, Onnx__Node *const *nodes, size_t count,
                         int depth)
{
    onnx_bulk total = {(double)count, 0};
    for (size_t i = 0; i < count && depth <= fv_limit_value(&fv_limit_nesting); i++) {
        onnx_function *function = fv_onnx_find_function(importer, nodes[i]);
        if (!function)
            continue;
        if (!function->is_measured) {
            const Onnx__Function *proto = function->proto;
            function->is_measured = true;
            function->bulk = measure(importer, proto->nodes, proto->n_nodes, depth + 1);
            function->bulk.bytes += (double)protobuf_c_message_get_packed_size(&proto->base);
        }
        total.nodes += function->bulk.nodes;
        total.bytes += function->bulk.bytes;
    }
    return total;
}

void fv_onnx_add_bulk(onnx_scope *scope, onnx_bulk more)
{
    onnx_bulk *total = &scope->importer->bulk;
    fv_error *err = &scope->graph->error;
    total->nodes = fmin(total->nodes + more.nodes, 0x1p62);
    total->bytes = fmin(total->bytes + more.bytes, 0x1p62);
    static const char subject[] = "the model, with each call of a function written out,";
    if (err->status == FV_OK &&
        fv_limit_check(&fv_limit_nodes, (int64_t)total->nodes, err, subject) == FV_OK)
        fv_limit_check(&fv_limit_model_bytes, (int64_t)total->bytes, err, subject);
}

void fv_onnx_weigh_graph(onnx_scope *scope, const Onnx__Graph *proto)
{
    if (scope->graph->error.status == FV_OK)
        fv_onnx_add_bulk(scope,
                         measure(scope->importer, proto->nodes, proto->n_nodes, scope->depth));
}

void fv_onnx_inline(onnx_node *node, const onnx_function *called)
{
    const Onnx__Function *function = called->proto;
    if ((size_t)node->input_count > function->n_inputs ||
        (size_t)node->output_count > function->n_outputs) {
        fv_onnx_reject(node, "it has more inputs or outputs than its function");
        return;
    }
    onnx_scope body = {
        .importer = node->scope->importer,
        .graph = node->graph,
        .opset = fv_onnx_opset(function->opsets, function->n_opsets, node->opset),
        .depth = node->scope->depth + 1,
        .caller = node,
        .function = function,
    };
    for (size_t i = 0; i < function->n_inputs; i++)
        fv_onnx_define(&body, function->inputs[i],
                       i < (size_t)node->input_count ? node->in[i] : NULL);
    fv_onnx_import_nodes(&body, function->nodes, function->n_nodes);
    node->graph->layer = node->name;
    node->graph->layer_type = node->proto->op;
    for (int i = 0; i < node->output_count; i++)
        node->out[i] = fv_onnx_find(&body, function->outputs[i]);
    fv_onnx_close(&body);
}

const Onnx__Attribute *fv_onnx_dereference(const onnx_scope *scope, const Onnx__Attribute *stated)
{
    const Onnx__Function *function = scope->function;
    if (!*stated->reference)
        return stated;
    if (!function)
        return fv_graph_fail(scope->graph, FV_ERR_FORMAT,
                             "%s: the attribute %s refers to a function's, outside any function",
                             scope->graph->layer, stated->name);
    for (size_t i = 0; i < scope->caller->attribute_count; i++)
        if (strcmp(scope->caller->attributes[i].name, stated->reference) == 0)
            return scope->caller->attributes[i].value;

    const Onnx__Attribute *wanted = &(Onnx__Attribute){.name = stated->reference};
    Onnx__Attribute *const *found = function->n_defaults
                                        ? bsearch(&wanted, function->defaults, function->n_defaults,
                                                  sizeof(Onnx__Attribute *), by_attribute_name)
                                        : NULL;
    return found ? *found : NULL;
}
