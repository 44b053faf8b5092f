#include "random_graphs/integers.h"

#include <jansson.h>

#include "engine/run/state.h"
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

typedef struct trial {
    fv_context *context; /* holds the outputs */
    int integer_convs;
    bool drifts;
} trial;

static fv_status judge(const char *text, trial *t, fv_error *err)
{
    json_t *report = json_loads(text, 0, NULL), *layer;
    fv_status status = FV_OK;
    size_t i;
    json_array_foreach(json_object_get(report, "layers"), i, layer) {
        if (status == FV_OK && !json_is_true(json_object_get(layer, "ok")))
            status = fv_fail(err, FV_ERR_FORMAT, "%s drifts by %g",
                             json_string_value(json_object_get(layer, "name")),
                             json_number_value(json_object_get(layer, "error")));
    }
    json_decref(report);
    t->drifts = status != FV_OK;
    return status;
}

/* The caller destroys the trial's context. */
static fv_status verify(const fv_model *model, const fv_engine_options *options,
                        const fv_tensor *input, trial *t, fv_error *err)
{
    fv_engine *engine;
    FV_TRY(fv_engine_create(model, options, &engine, err));
    char *report = NULL;
    fv_status status = fv_context_create(engine, &t->context, err);
    if (status == FV_OK)
        status = fv_context_verify(t->context, input, 1, &report, err);
    if (status == FV_OK) {
        FV_EACH_NODE(node, t->context->runner.plan->graph)
            t->integer_convs += node->op == &fv_op_integer_conv;
        status = judge(report, t, err);
    }
    fv_free(report);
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
    trial t = {0};
    fv_status status =
        fv_model_calibrate(model, &(fv_task_options){sizeof(fv_task_options), .engine = options},
                           &calibration, &calibrated, NULL, err);
    if (status == FV_OK)
        status = verify(calibrated, options, &input, &t, err);
    else if (strstr(err->message, "no layer of this model"))
        status = FV_OK;
    *formed += t.integer_convs;
    fv_context_destroy(t.context);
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

static fv_status compare_output(fv_context *fused, fv_context *exposed, size_t index, fv_error *err)
{
    fv_tensor got, wanted;
    FV_TRY(fv_context_output(fused, index, FV_MEMORY_HOST, &got, err));
    FV_TRY(fv_context_output(exposed, index, FV_MEMORY_HOST, &wanted, err));
    for (int64_t i = 0; i < fv_shape_count(&wanted.shape); i++) {
        const double a = fv_load_real(got.data, got.dtype, i);
        const double b = fv_load_real(wanted.data, wanted.dtype, i);
        /* Under a hundredth of the finest level. */
        if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= 1e-4 * fmax(1, fabs(b))))
            return fv_fail(err, FV_ERR_FORMAT, "output %zu has %g, but %g with no rounding fused",
                           index, a, b);
    }
    return FV_OK;
}

/*
 * `verify` cannot follow a tie that is broken inside a fused step. So drift is put down to ties
 * only if it goes once every rounded tensor is an output, and the first outputs stay as they were.
 */
static fv_status blame_hidden_ties(fv_model *model, const fv_engine_options *options,
                                   const fv_tensor *input, fv_context *fused, fv_error *err)
{
    fv_graph *graph = model->graph;
    const size_t output_count = (size_t)graph->output_count;
    FV_EACH_NODE(node, graph) {
        fv_value *rounded = node->outputs[0];
        if (node->op == &fv_op_dequantize && !rounded->is_graph_output)
            fv_graph_add_output(graph, &(fv_port){rounded->name, FV_F32, rounded->shape}, rounded);
    }
    trial exposed = {0};
    fv_status status = verify(model, options, input, &exposed, err);
    for (size_t i = 0; status == FV_OK && i < output_count; i++)
        status = compare_output(fused, exposed.context, i, err);
    fv_context_destroy(exposed.context);
    return status;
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
    trial t = {0};
    fv_status status = verify(model, &faithful, &input, &t, err);
    if (t.drifts)
        status = blame_hidden_ties(model, &faithful, &input, t.context, err);
    *formed += t.integer_convs;
    fv_context_destroy(t.context);
    free(input.data);
    return status;
}
