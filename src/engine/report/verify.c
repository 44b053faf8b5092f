/*
 * The plan runs a step at a time, and each tensor that still bears a name of the model's is kept.
 * Then the references run the model as it was read, and meet those tensors by name.
 */
#include <float.h>
#include <stdlib.h>

#include "base/log.h"
#include "engine/report/report.h"
#include "fovea/report.h"
#include "graph/evaluate.h"
#include "graph/model.h"
#include "ops/pool.h"
#include "ops/quantise.h"
#include "ops/reduce.h"

#define FP32_TOLERANCE 1e-4
#define FP16_TOLERANCE 5e-3
#define INT8_TOLERANCE 0.25 /* for a calibrated network, which is compared with the float one */
/* A sum this small beside its terms is nothing but their rounding. */
#define CANCELLED_SHARE 1e-6

typedef struct kept_tensor {
    fv_value value;
    const fv_node *node;
    const fv_step *step; /* NULL for a view */
} kept_tensor;

typedef struct comparison {
    fv_context *context;
    double tolerance;
    bool follows_plan; /* the reference goes on from the plan's levels */
    int slack;         /* FP16 may tip any of those onto the next */
    kept_tensor *kept;
    int kept_count;
    json_t *by_name; /* indices of those */
    json_t *layers;
    const char *first_drift;
    json_int_t ties; /* that the reference broke as the plan did */
    int nodes_done;
    fv_value *inputs, *outputs; /* the reference's */
    double *term_sizes;         /* by value id, of a sum that has cancelled; else 0 */
    fv_arena memory;
} comparison;

static fv_status fetch(fv_runner *runner, const fv_value *value, fv_value *out, fv_error *err)
{
    *out = (fv_value){.name = value->name, .dtype = value->dtype, .shape = value->shape};
    FV_TRY(fv_value_allocate(out, err));
    return fv_runner_read(runner, value, out->data, err);
}

/* Turns levels into the numbers of the model's tensor that they stand for. */
static fv_status decode_levels(fv_value *value, fv_levels levels, fv_error *err)
{
    fv_value reals = {.name = value->name, .dtype = FV_F32, .shape = value->shape};
    FV_TRY(fv_value_allocate(&reals, err));
    for (int64_t i = 0, count = fv_shape_count(&value->shape); i < count; i++)
        ((float *)reals.data)[i] = (float)fv_real_of(levels, ((const uint8_t *)value->data)[i]);
    fv_blob_release(value->blob);
    *value = reals;
    return FV_OK;
}

static fv_status keep_outputs(void *user, fv_runner *runner, const fv_node *node,
                              const fv_step *step, fv_error *err)
{
    comparison *c = user;
    for (int i = 0; i < node->output_count; i++) {
        const fv_value *value = node->outputs[i];
        if (!value->name)
            continue;
        if (json_object_set_new_nocheck(c->by_name, value->name, json_integer(c->kept_count)))
            return fv_out_of_memory(err);
        kept_tensor *kept = &c->kept[c->kept_count++];
        *kept = (kept_tensor){.node = node, .step = step};
        FV_TRY(fetch(runner, value, &kept->value, err));
        if (value->levels.scale != 0)
            FV_TRY(decode_levels(&kept->value, value->levels, err));
    }
    return FV_OK;
}

/*
 * The difference's L2 norm over that of the reference, which is the model's `tensor`. For integers,
 * the share that are off by more than the slack.
 */
static double relative_error(const comparison *c, const fv_value *tensor, const fv_value *ours,
                             const fv_value *reference)
{
    const double term_size = c->term_sizes[tensor->id];
    if (!fv_shape_equal(&ours->shape, &reference->shape))
        return INFINITY;
    const bool is_real = fv_dtype_is_float(reference->dtype);
    double difference = 0, size = 0;
    for (int64_t i = 0; i < fv_shape_count(&ours->shape); i++) {
        const double got = fv_load_real(ours->data, ours->dtype, i);
        const double wanted = fv_load_real(reference->data, reference->dtype, i);
        if (got != wanted && !(isnan(got) && isnan(wanted)))
            difference +=
                is_real ? (got - wanted) * (got - wanted) : !(fabs(got - wanted) <= c->slack);
        if (isfinite(wanted))
            size += is_real ? wanted * wanted + term_size * term_size : 1;
    }
    const double ratio = size > 0 ? difference / size : difference;
    return is_real ? sqrt(ratio) : ratio;
}

/* Takes over `layers`. */
static void judge(comparison *c, const char *name, json_t *layers, const char *tactic, double error)
{
    const bool ok = error <= c->tolerance;
    if (!ok && !c->first_drift)
        c->first_drift = name;
    fv_json_append(&c->layers,
                   json_pack("{so so ss so sb}", "name", fv_json_text(name), "layers", layers,
                             "tactic", tactic, "error", fv_json_number(error), "ok", ok));
}

static kept_tensor *find_kept(const comparison *c, const char *name)
{
    const json_t *index = name ? json_object_get(c->by_name, name) : NULL;
    return index ? &c->kept[json_integer_value(index)] : NULL;
}

/* Scale or zero point, if the node has one constant for its whole tensor; else NaN. */
static double quantisation(const fv_node *node, int input)
{
    const fv_value *value = fv_node_input(node, input);
    if (!value)
        return 0;
    const bool is_one = fv_value_is_constant(value) && fv_shape_count(&value->shape) == 1;
    return is_one ? fv_load_real(value->data, value->dtype, 0) : NAN;
}

/* What the plan made of a Quantize: real = (element - zero) * scale. */
typedef struct rounded {
    const fv_value *value;
    double zero, scale;
} rounded;

static rounded find_rounded(const comparison *c, const fv_node *quantize)
{
    const double step = quantisation(quantize, FV_QUANT_SCALE);
    const double zero = quantisation(quantize, FV_QUANT_ZERO_POINT);
    const kept_tensor *kept = find_kept(c, quantize->outputs[0]->name);
    if (kept)
        return (rounded){&kept->value, zero, step};
    FV_EACH_USE(use, quantize->outputs[0]) {
        const fv_node *reader = use->node;
        if (reader->op == &fv_op_dequantize && (kept = find_kept(c, reader->outputs[0]->name)))
            return (rounded){&kept->value, 0, 1};
    }
    return (rounded){0};
}

static double root_mean_square(const fv_value *value)
{
    const int64_t count = fv_shape_count(&value->shape);
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += pow(fv_load_real(value->data, value->dtype, i), 2);
    return count > 0 ? sqrt(sum / (double)count) : 0;
}

/*
 * A value halfway between two levels may round either way, and each such step unsettles more in
 * the layers after it. So where the plan took the other level, and the reference's `real` is
 * within the tolerance of halfway, the reference takes that level too.
 */
static void break_ties_alike(comparison *c, const fv_node *quantize, const fv_value *real)
{
    const rounded ours = find_rounded(c, quantize);
    if (!ours.value || !fv_shape_equal(&ours.value->shape, &real->shape))
        return;
    const double step = quantisation(quantize, FV_QUANT_SCALE), typical = root_mean_square(real);
    for (int64_t i = 0; i < fv_shape_count(&real->shape); i++) {
        const double wanted = fv_load_real(real->data, real->dtype, i);
        const double element = fv_load_real(ours.value->data, ours.value->dtype, i);
        const double got = (element - ours.zero) * ours.scale;
        const double past_halfway = fabs(got - wanted) - step / 2;
        /* The reference divides in float32, so it may see a tie just short of halfway. */
        if (past_halfway > -FLT_EPSILON * fabs(wanted) &&
            past_halfway < fmin(c->tolerance * fmax(typical, fabs(wanted)), step / 2)) {
            fv_store_real(real->data, real->dtype, i, got);
            c->ties++;
        }
    }
}

/* An integer kernel may break a tie where no one sees it, as when it rounds before a sum. */
static void follow_plan(const fv_value *reference, const fv_value *ours)
{
    if ((reference->dtype != FV_U8 && reference->dtype != FV_I8) ||
        !fv_shape_equal(&ours->shape, &reference->shape))
        return;
    for (int64_t i = 0, count = fv_shape_count(&ours->shape); i < count; i++)
        fv_store_real(reference->data, reference->dtype, i,
                      fv_load_real(ours->data, ours->dtype, i));
}

static bool is_sum(const fv_node *node)
{
    if (node->op == &fv_op_pool)
        return ((const fv_pool_attrs *)node->attrs)->kind == FV_POOL_AVERAGE;
    const fv_reduce_attrs *reduce = node->op == &fv_op_reduce ? node->attrs : NULL;
    return reduce && (reduce->kind == FV_REDUCE_SUM || reduce->kind == FV_REDUCE_MEAN);
}

/* The mean of a normalised tensor is zero but for rounding, so its error is judged by its terms. */
static void watch_sums(comparison *c, const fv_value *in_graph, const fv_value *result)
{
    double *term_size = &c->term_sizes[in_graph->id];
    if (*term_size != 0 &&
        !(isfinite(*term_size) && root_mean_square(result) < CANCELLED_SHARE * *term_size))
        *term_size = 0;
    FV_EACH_USE(use, in_graph)
        if (use->input == 0 && is_sum(use->node))
            c->term_sizes[use->node->outputs[0]->id] = root_mean_square(result);
}

static void meet(void *user, const fv_value *in_graph, const fv_value *result)
{
    comparison *c = user;
    fv_log(FV_LOG_PROGRESS, "running the reference: tensor %d", ++c->nodes_done);
    /* From here on the model itself rounds to float16, and a last bit may fall either way. */
    if (result->dtype == FV_F16)
        c->tolerance = fmax(c->tolerance, FP16_TOLERANCE);
    watch_sums(c, in_graph, result);
    const kept_tensor *kept = find_kept(c, in_graph->name);
    if (kept)
        judge(c, in_graph->name,
              kept->step ? fv_describe_layers(kept->step) : fv_json_text(kept->node->name),
              kept->step ? fv_tactic_name(kept->step) : "view",
              relative_error(c, in_graph, &kept->value, result));
    if (kept && c->follows_plan)
        follow_plan(result, &kept->value);
    const fv_node *reader = fv_value_sole_reader(in_graph);
    if (reader && reader->op == &fv_op_quantize && reader->inputs[FV_QUANT_INPUT] == in_graph)
        break_ties_alike(c, reader, result);
}

/* These come from an ordinary run, so that a fault in the order of steps shows too. */
static fv_status judge_outputs(comparison *c, fv_error *err)
{
    const fv_graph *graph = c->context->runner.plan->graph;
    const fv_graph *read = fv_engine_model(c->context->engine)->graph;
    FV_TRY(fv_context_launch(c->context, err));
    for (int i = 0; i < graph->output_count; i++) {
        fv_tensor output;
        FV_TRY(fv_context_output(c->context, (size_t)i, FV_MEMORY_HOST, &output, err));
        const fv_value ours = {.dtype = output.dtype, .shape = output.shape, .data = output.data};
        /* A task may stop short of an output, or take it further, and it is then another tensor. */
        if (c->context->engine->rewrite && (ours.dtype != c->outputs[i].dtype ||
                                            !fv_shape_equal(&ours.shape, &c->outputs[i].shape)))
            continue;
        const fv_binding *binding = &graph->outputs[i];
        judge(c, binding->port.name, fv_json_text(binding->value->producer->name), "output",
              relative_error(c, read->outputs[i].value, &ours, &c->outputs[i]));
    }
    return FV_OK;
}

static fv_status compare(comparison *c, fv_error *err)
{
    fv_runner *runner = &c->context->runner;
    const fv_graph *planned = runner->plan->graph;
    const fv_graph *read = fv_engine_model(c->context->engine)->graph;
    c->kept = FV_ARENA_NEW(&c->memory, kept_tensor, (size_t)planned->value_count);
    c->inputs = FV_ARENA_NEW(&c->memory, fv_value, (size_t)read->input_count);
    c->outputs = FV_ARENA_NEW(&c->memory, fv_value, (size_t)read->output_count);
    c->term_sizes = FV_ARENA_NEW(&c->memory, double, (size_t)read->value_count);
    if (!c->kept || !c->inputs || !c->outputs || !c->term_sizes)
        return fv_out_of_memory(err);

    for (int i = 0; i < read->input_count; i++)
        FV_TRY(fetch(runner, planned->inputs[i].value, &c->inputs[i], err));
    FV_TRY(fv_runner_walk(runner, keep_outputs, c, err));
    FV_TRY(fv_graph_evaluate(read, c->inputs, c->outputs, &(fv_observer){meet, c}, err));
    return judge_outputs(c, err);
}

static void release(comparison *c)
{
    for (int i = 0; i < c->kept_count; i++)
        fv_blob_release(c->kept[i].value.blob);
    for (int i = 0; c->inputs && i < c->context->input_count; i++)
        fv_blob_release(c->inputs[i].blob);
    for (int i = 0; c->outputs && i < c->context->output_count; i++)
        fv_blob_release(c->outputs[i].blob);
    json_decref(c->by_name);
    json_decref(c->layers);
    fv_arena_free(&c->memory);
}

fv_status fv_context_verify(fv_context *context, const fv_tensor *inputs, size_t count, char **json,
                            fv_error *err)
{
    *json = NULL;
    FV_TRY(inputs ? fv_context_load(context, inputs, count, err)
                  : fv_context_load_noise(context, err));
    bool ran_again;
    FV_TRY(fv_context_recover(context, &ran_again, err));

    const fv_builder *builder = context->engine->builder;
    const bool is_int8 = context->runner.plan->is_int8;
    const bool is_calibrated = is_int8 && (builder->ranges.count > 0 || builder->is_uncalibrated);
    comparison c = {.context = context,
                    .tolerance = is_calibrated                      ? INT8_TOLERANCE
                                 : fv_context_may_overflow(context) ? FP16_TOLERANCE
                                                                    : FP32_TOLERANCE,
                    .follows_plan = is_int8 && !is_calibrated,
                    .by_name = json_object(),
                    .layers = json_array()};
    c.slack = c.follows_plan && fv_context_may_overflow(context);
    fv_status status = compare(&c, err);
    if (status == FV_OK) {
        json_t *report = fv_describe_plan(context);
        fv_json_merge(&report, json_pack("{sb sf so sI sO}", "ok", !c.first_drift, "tolerance",
                                         c.tolerance, "first_drift", fv_json_text(c.first_drift),
                                         "ties", c.ties, "layers", c.layers));
        status = fv_json_finish(report, json, err);
    }
    release(&c);
    return status;
}
