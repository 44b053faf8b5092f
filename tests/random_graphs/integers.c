#include "random_graphs/integers.h"

#include <jansson.h>

#include "engine/state.h"
#include "fovea/fovea.h"
#include "ops/conv_transpose.h"
#include "ops/integer_conv.h"
#include "ops/matmul.h"
#include "ops/quantise.h"
#include "ops/support.h"
#include "random_graphs/compare.h"

static fv_tensor noise_for(const fv_graph *graph)
{
    const fv_shape shape = graph->inputs[0].port.shape;
    float *data = calloc((size_t)fv_shape_count(&shape), sizeof *data);
    dice d = {1};
    for (int64_t i = 0; data && i < fv_shape_count(&shape); i++)
        data[i] = roll_real(&d, -2, 2);
    return (fv_tensor){FV_F32, FV_MEMORY_HOST, shape, data};
}

/* Means of levels fall on ties, and `verify` cannot follow one that is broken inside a Map. */
#define HIDDEN_TIES 0.02

static fv_status judge(const char *text, fv_error *err)
{
    json_t *report = json_loads(text, 0, NULL), *layer;
    fv_status status = FV_OK;
    size_t i;
    json_array_foreach(json_object_get(report, "layers"), i, layer) {
        const json_t *error = json_object_get(layer, "error");
        const bool is_near = json_is_number(error) && json_number_value(error) <= HIDDEN_TIES;
        if (status == FV_OK && !is_near && !json_is_true(json_object_get(layer, "ok")))
            status = fv_fail(err, FV_ERR_FORMAT, "%s drifts by %g",
                             json_string_value(json_object_get(layer, "name")),
                             json_number_value(error));
    }
    json_decref(report);
    return status;
}

static fv_status verify(const fv_model *model, const fv_engine_options *options,
                        const fv_tensor *input, int *formed, fv_error *err)
{
    fv_engine *engine;
    FV_TRY(fv_engine_create(model, options, &engine, err));
    fv_context *context = NULL;
    char *report = NULL;
    fv_status status = fv_context_create(engine, &context, err);
    if (status == FV_OK)
        status = fv_context_verify(context, input, 1, &report, err);
    if (status == FV_OK) {
        FV_EACH_NODE(node, context->runner.plan->graph)
            *formed += node->op == &fv_op_integer_conv;
        status = judge(report, err);
    }
    fv_free(report);
    fv_context_destroy(context);
    fv_engine_destroy(engine);
    return status;
}

fv_status compare_calibrated(const fv_model *model, const fv_engine_options *options, int *formed,
                             fv_error *err)
{
    const fv_tensor input = noise_for(model->graph);
    const fv_calibration calibration = {sizeof calibration, .samples = &input, .sample_count = 1,
                                        .method = FV_CALIBRATE_MIN_MAX};
    fv_model *calibrated;
    fv_status status =
        fv_model_calibrate(model, &(fv_task_options){sizeof(fv_task_options), .engine = options},
                           &calibration, &calibrated, NULL, err);
    if (status == FV_OK)
        status = verify(calibrated, options, &input, formed, err);
    else if (strstr(err->message, "no layer of this model"))
        status = FV_OK;
    fv_model_destroy(calibrated);
    free(input.data);
    return status;
}

static void snap_weights(const fv_node *node)
{
    const fv_value *weights = fv_node_input(node, 1);
    if ((node->op != &fv_op_conv && node->op != &fv_op_conv_transpose &&
         node->op != &fv_op_matmul) ||
        !fv_value_is_constant(weights))
        return;
    double peak = 0;
    for (int64_t i = 0; i < fv_count(weights); i++)
        peak = fmax(peak, fabs(fv_get(weights, i)));
    for (int64_t i = 0; i < fv_count(weights); i++)
        fv_set(weights, i, round(fv_get(weights, i) / peak * 127) * peak / 127);
}

/* There are few kinds of levels, so that neighbours often share one. */
static void round_value(fv_graph *graph, dice *d, fv_value *x)
{
    const int kind = roll(d, 0, 2);
    const bool is_signed = roll(d, 0, 1);
    const uint8_t level = (uint8_t)((int[]){128, 0, 101}[kind] - (is_signed ? 128 : 0));
    fv_value *zero = fv_graph_constant(graph, is_signed ? FV_I8 : FV_U8, &(fv_shape){0}, &level);
    fv_value *scale = fv_graph_scalar(graph, (float[]){0.0317F, 0.0131F, 0.0243F}[kind]);

    graph->cursor = x->producer ? x->producer->next : graph->first;
    graph->layer = fv_arena_printf(&graph->arena, "q%d", x->id);
    fv_value *levels = FV_EMIT(graph, &fv_op_quantize, NULL, x, scale, zero);
    fv_value *rounded = FV_EMIT(graph, &fv_op_dequantize, NULL, levels, scale, zero);
    levels->name = graph->layer;
    rounded->name = fv_arena_printf(&graph->arena, "d%d", x->id);
    fv_graph_replace_uses(graph, x, rounded);
    fv_node_set_input(graph, levels->producer, FV_QUANT_INPUT, x);
}

fv_status compare_quantised(fv_model *model, uint64_t seed, const fv_engine_options *options,
                            int *formed, fv_error *err)
{
    fv_graph *graph = model->graph;
    dice d = {seed};
    const int rarity = roll(&d, 1, 3);
    FV_EACH_NODE(node, graph) {
        snap_weights(node);
        if (node->outputs[0]->dtype == FV_F32 && roll(&d, 1, rarity) == 1)
            round_value(graph, &d, node->outputs[0]);
    }
    round_value(graph, &d, graph->inputs[0].value);
    FV_TRY(fv_graph_verify(graph, err));

    const fv_tensor input = noise_for(graph);
    fv_engine_options faithful = *options;
    faithful.precision = FV_PRECISION_AUTO;
    const fv_status status = verify(model, &faithful, &input, formed, err);
    free(input.data);
    return status;
}
