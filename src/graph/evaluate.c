#include "graph/evaluate.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"

static void release_all(fv_value *values, int count)
{
    for (int i = 0; i < count; i++) {
        fv_blob_release(values[i].blob);
        values[i].blob = NULL;
    }
}

static fv_status call_reference(const fv_node *call, fv_error *err)
{
    if (!call->op->data_dependent) {
        FV_TRY(fv_node_infer(call, err));
        bool all_empty = true;
        for (int i = 0; i < call->output_count; i++) {
            FV_TRY(fv_value_allocate(call->outputs[i], err));
            all_empty &= fv_shape_count(&call->outputs[i]->shape) == 0;
        }
        /* So that references need not guard their loops against empty results. */
        if (all_empty)
            return FV_OK;
    }
    const fv_status status = call->op->reference(call, err);
    /* A Section only borrows its first layer's name, and its body has named the one that failed. */
    if (status != FV_OK && strcmp(call->op->name, "Section") != 0)
        fv_error_prefix(err, "%s (%s)", call->name, call->type);
    return status;
}

fv_status fv_node_evaluate(const fv_node *node, fv_value **inputs, fv_value *outputs, fv_error *err)
{
    fv_node call = *node;
    call.inputs = inputs;
    call.outputs = calloc((size_t)node->output_count, sizeof(fv_value *));
    if (!call.outputs)
        return fv_out_of_memory(err);
    for (int i = 0; i < node->output_count; i++) {
        outputs[i] = (fv_value){.name = node->outputs[i]->name};
        call.outputs[i] = &outputs[i];
    }
    const fv_status status = call_reference(&call, err);
    free(call.outputs);
    if (status != FV_OK)
        release_all(outputs, node->output_count);
    return status;
}

/* `slots` holds a stand-in for each value, whose use count falls as its readers run. */
typedef struct evaluation {
    fv_value *slots;
    const fv_observer *observer;
    int64_t held_bytes;
    fv_arena arena;
} evaluation;

static fv_value *stand_in(const evaluation *run, fv_value *value)
{
    return !value || fv_value_is_constant(value) ? value : &run->slots[value->id];
}

static int64_t bytes_of(const fv_value *value)
{
    return (int64_t)fv_shape_bytes(&value->shape, value->dtype);
}

static fv_status run_node(evaluation *run, const fv_node *node, fv_error *err)
{
    fv_value **inputs = FV_ARENA_NEW(&run->arena, fv_value *, (size_t)node->input_count);
    fv_value *results = FV_ARENA_NEW(&run->arena, fv_value, (size_t)node->output_count);
    if (!inputs || !results)
        return fv_out_of_memory(err);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = stand_in(run, node->inputs[i]);
    FV_TRY(fv_node_evaluate(node, inputs, results, err));

    for (int i = 0; i < node->output_count; i++) {
        const fv_value *output = node->outputs[i];
        results[i].use_count = output->use_count + output->is_graph_output;
        run->slots[output->id] = results[i];
        run->held_bytes += bytes_of(&results[i]);
        if (run->observer)
            run->observer->see(run->observer->user, output, &results[i]);
    }
    for (int i = 0; i < node->input_count; i++) {
        if (inputs[i] && node->inputs[i]->producer && --inputs[i]->use_count == 0) {
            run->held_bytes -= bytes_of(inputs[i]);
            release_all(inputs[i], 1);
        }
    }
    return fv_limit_check(&fv_limit_arena_bytes, run->held_bytes, err,
                          "the memory of the tensors at %s", node->name);
}

static fv_status hand_over(const fv_value *value, fv_value *out, fv_error *err)
{
    *out = (fv_value){.name = value->name, .dtype = value->dtype, .shape = value->shape};
    if (value->blob) {
        out->blob = fv_blob_retain(value->blob);
        out->data = value->data;
        return FV_OK;
    }
    /* The caller's own input, passed straight through. */
    FV_TRY(fv_value_allocate(out, err));
    if (fv_shape_count(&out->shape) > 0)
        memcpy(out->data, value->data, fv_shape_bytes(&out->shape, out->dtype));
    return FV_OK;
}

static fv_status run_graph(evaluation *run, const fv_graph *graph, const fv_value *inputs,
                           fv_value *outputs, fv_error *err)
{
    for (int i = 0; i < graph->input_count; i++) {
        run->slots[graph->inputs[i].value->id] = inputs[i];
        if (inputs[i].blob)
            fv_blob_retain(inputs[i].blob);
    }
    FV_EACH_NODE(node, graph)
        FV_TRY(run_node(run, node, err));
    for (int i = 0; i < graph->output_count; i++) {
        const fv_status status =
            hand_over(stand_in(run, graph->outputs[i].value), &outputs[i], err);
        if (status != FV_OK) {
            release_all(outputs, i);
            return status;
        }
    }
    return FV_OK;
}

fv_status fv_graph_evaluate(const fv_graph *graph, const fv_value *inputs, fv_value *outputs,
                            const fv_observer *observer, fv_error *err)
{
    evaluation run = {.observer = observer};
    run.slots = FV_ARENA_NEW(&run.arena, fv_value, (size_t)graph->value_count);
    if (!run.slots)
        return fv_out_of_memory(err);
    const fv_status status = run_graph(&run, graph, inputs, outputs, err);
    release_all(run.slots, graph->value_count);
    fv_arena_free(&run.arena);
    return status;
}
