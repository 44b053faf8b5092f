/* Describing models and plans. */
#include <math.h>
#include <stdio.h>

#include "engine/int8/integers.h"
#include "engine/plan/planner.h"
#include "engine/report/report.h"
#include "fovea/report.h"
#include "graph/model.h"
#include "ops/elementwise.h"
#include "ops/integer_conv.h"
#include "ops/pool.h"

static json_t *describe_tensor(const char *name, fv_dtype dtype, const fv_shape *shape)
{
    return json_pack("{so so so}", "name", fv_json_text(name), "dtype",
                     fv_json_text(dtype == FV_DTYPE_NONE ? NULL : fv_dtype_name(dtype)), "shape",
                     fv_json_shape(shape));
}

static json_t *describe_bindings(const fv_binding *bindings, int count, bool as_declared)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        const fv_port *port = &bindings[i].port;
        const fv_value *value = bindings[i].value;
        const bool use_port = as_declared || !fv_value_has_shape(value);
        fv_json_append(&list, describe_tensor(port->name, use_port ? port->dtype : value->dtype,
                                              use_port ? &port->shape : &value->shape));
    }
    return list;
}

typedef struct title {
    char text[64];
} title;

/* "hard_swish" becomes "HardSwish". */
static title camel_case(const char *first, const char *second)
{
    title words, joined = {""};
    snprintf(words.text, sizeof words.text, "_%s_%s", first, second);
    char *next = joined.text;
    for (const char *c = words.text + 1; *c; c++)
        if (*c != '_')
            *next++ = (char)(c[-1] == '_' && *c >= 'a' ? *c - 'a' + 'A' : *c);
    return joined;
}

/* An operator of several kinds goes by the kind, as it does in the user's model. */
static title title_of(const fv_node *node)
{
    const fv_op_def *op = node->op;
    const fv_attr_def *field = fv_op_field(op, "kind");
    if (!field) {
        title plain;
        snprintf(plain.text, sizeof plain.text, "%s", op->name);
        return plain;
    }
    const char *kind = field->choices[*(const int *)((const char *)node->attrs + field->offset)];
    if (op == &fv_op_unary) {
        const fv_unary *unary = node->attrs;
        const bool is_relu = unary->kind == FV_CLIP && unary->alpha == 0 && unary->beta == INFINITY;
        return camel_case(is_relu ? "relu" : kind, "");
    }
    if (op == &fv_op_pool)
        return camel_case(kind, op->name);
    return camel_case(op == &fv_op_binary ? "" : op->name, kind);
}

static json_t *count_operators(const fv_graph *graph)
{
    json_t *counts = json_object();
    FV_EACH_NODE(node, graph) {
        const title name = title_of(node);
        const json_int_t seen = json_integer_value(json_object_get(counts, name.text));
        fv_json_merge(&counts, json_pack("{sI}", name.text, seen + 1));
    }
    return counts;
}

/* Scalars and small integer tensors are settings of operators, and not learnt. */
static json_int_t count_parameters(const fv_graph *graph)
{
    json_int_t count = 0;
    for (const fv_value *value = graph->newest_value; value; value = value->older)
        if (fv_value_is_constant(value) && value->use_count > 0 && value->shape.rank > 0 &&
            value->dtype != FV_I64)
            count += fv_shape_count(&value->shape);
    return count;
}

static json_t *describe_metadata(const fv_model *model)
{
    json_t *entries = json_object();
    for (const fv_metadata *entry = model->metadata; entry; entry = entry->next) {
        json_t *key = fv_json_text(entry->key);
        fv_json_merge(&entries, json_pack("{so}", json_string_value(key),
                                          fv_json_text(fv_model_metadata(model, entry->key))));
        json_decref(key);
    }
    return entries;
}

/* Where INT8 would take its scales from; NULL if from nowhere. */
static const char *source_of_scales(const fv_model *model)
{
    return model->choices.ranges.count > 0 ? "calibration"
           : fv_is_quantised(model->graph) ? "model"
                                           : NULL;
}

fv_status fv_model_inspect(const fv_model *model, char **json, fv_error *err)
{
    const fv_graph *graph = model->graph;
    return fv_json_finish(
        json_pack("{so so so so sI so so}", "format", fv_json_text(model->format), "inputs",
                  describe_bindings(graph->inputs, graph->input_count, true), "outputs",
                  describe_bindings(graph->outputs, graph->output_count, true), "operators",
                  count_operators(graph), "parameters", count_parameters(graph), "metadata",
                  describe_metadata(model), "int8_scales", fv_json_text(source_of_scales(model))),
        json, err);
}

const char *fv_tactic_name(const fv_step *step)
{
    return step->tactic ? step->tactic->name : "reference";
}

static json_t *join_nodes(const fv_step *step, bool as_operators)
{
    fv_arena arena = {0};
    const char *text = "";
    for (int i = 0; text && i < step->node_count; i++)
        text = fv_arena_printf(&arena, "%s%s%s", text, i ? " + " : "",
                               as_operators ? step->nodes[i]->op->name : step->nodes[i]->name);
    json_t *joined = text ? fv_json_text(text) : NULL;
    fv_arena_free(&arena);
    return joined;
}

json_t *fv_describe_layers(const fv_step *step)
{
    return join_nodes(step, false);
}

json_t *fv_describe_step(const fv_step *step)
{
    const fv_value *output = fv_step_last(step)->outputs[0];
    const fv_value *input = fv_node_input(step->nodes[0], 0);
    return json_pack("{so so ss si so so ss sf sf}", "layers", join_nodes(step, false), "op",
                     join_nodes(step, true), "tactic", fv_tactic_name(step), "variant",
                     step->variant, "input_shape",
                     input ? fv_json_shape(&input->shape) : json_null(), "shape",
                     fv_json_shape(&output->shape), "stored_as", fv_dtype_name(output->view.dtype),
                     "flops", fv_step_flops(step), "bytes", fv_step_bytes(step));
}

static json_t *list_host_layers(const fv_plan *plan)
{
    json_t *names = json_array();
    for (int i = 0; i < plan->step_count; i++)
        if (!plan->steps[i]->tactic)
            fv_json_append(&names, fv_describe_layers(plan->steps[i]));
    FV_EACH_NODE(node, plan->graph)
        if (fv_is_host_layer(node))
            fv_json_append(&names, fv_json_text(node->name));
    return names;
}

static json_t *list_fp32_layers(const fv_context *context)
{
    const fv_plan *plan = context->runner.plan;
    json_t *names = json_array();
    for (int i = 0; i < plan->step_count; i++)
        if (fv_context_may_overflow(context) && plan->steps[i]->arithmetic == FV_F32)
            fv_json_append(&names, fv_describe_layers(plan->steps[i]));
    return names;
}

/* The products of an INT8 plan that are not integer ones. */
static json_t *list_float_layers(const fv_plan *plan)
{
    json_t *names = json_array();
    FV_EACH_NODE(node, plan->graph)
        if (fv_is_product(node) && node->op != &fv_op_integer_conv)
            fv_json_append(&names, fv_json_text(node->name));
    return names;
}

json_t *fv_describe_plan(const fv_context *context)
{
    const fv_plan *plan = context->runner.plan;
    const fv_graph *graph = plan->graph;
    const fv_device *device = context->runner.stream->device;
    double flops = 0;
    for (int i = 0; i < plan->step_count; i++)
        flops += fv_step_flops(plan->steps[i]);
    static const char *const precisions[] = {"auto", "fp32", "fp16", "int8"};
    const fv_builder *builder = context->engine->builder;
    const fv_precision precision = plan->is_int8                   ? FV_PRECISION_INT8
                                   : builder->arithmetic == FV_F16 ? FV_PRECISION_FP16
                                                                   : FV_PRECISION_FP32;
    json_t *report =
        json_pack("{ss so ss so so sf si sI sI so so}", "device", device->id, "device_name",
                  fv_json_text(device->name), "precision", precisions[precision], "inputs",
                  describe_bindings(graph->inputs, graph->input_count, false), "outputs",
                  describe_bindings(graph->outputs, graph->output_count, false), "flops", flops,
                  "step_count", plan->step_count, "weight_bytes", (json_int_t)plan->weights.bytes,
                  "arena_bytes", (json_int_t)plan->arena_bytes, "host_layers",
                  list_host_layers(plan), "fp32_layers", list_fp32_layers(context));
    if (precision == FV_PRECISION_INT8)
        fv_json_merge(
            &report,
            json_pack("{ss so}", "int8_scales",
                      builder->is_uncalibrated ? "noise" : source_of_scales(builder->model),
                      "float_layers", list_float_layers(plan)));
    return report;
}

int fv_awaited_index(const fv_plan *plan, int step, int k)
{
    const fv_step *awaited = plan->steps[step]->after[k];
    while (plan->steps[--step] != awaited)
        continue;
    return step;
}

static json_t *describe_steps(const fv_plan *plan)
{
    json_t *steps = json_array();
    for (int i = 0; i < plan->step_count; i++) {
        const fv_step *step = plan->steps[i];
        json_t *entry = fv_describe_step(step), *after = json_array();
        for (int k = 0; k < step->after_count; k++)
            fv_json_append(&after, json_integer(fv_awaited_index(plan, i, k)));
        fv_json_merge(&entry, json_pack("{so}", "after", after));
        fv_json_append(&steps, entry);
    }
    return steps;
}

fv_status fv_context_inspect(fv_context *context, fv_report_format format, char **text,
                             fv_error *err)
{
    *text = NULL;
    if (format != FV_REPORT_JSON && format != FV_REPORT_GRAPHVIZ)
        return fv_fail(err, FV_ERR_ARGUMENT, "%d is no format of report", format);
    FV_TRY(fv_context_ensure_plan(context, err));
    if (format == FV_REPORT_GRAPHVIZ)
        return fv_draw_plan(context->runner.plan, text, err);
    json_t *report = fv_describe_plan(context);
    fv_json_merge(&report, json_pack("{so}", "steps", describe_steps(context->runner.plan)));
    return fv_json_finish(report, text, err);
}
