/*
 * Float16 that never overflows in silence. A run only looks at the few values that the plan
 * watches. If one is not finite, an audit runs step by step to see whether rounding is the cause,
 * and a survey of the same input in FP32 finds all the layers that need the range, so that one
 * new plan usually mends them all.
 */
#include "base/arith.h"
#include "base/half.h"
#include "base/log.h"
#include "engine/names.h"
#include "engine/run/state.h"

/* A layer that comes this near the limit on one input will pass it on another. */
#define SAFE_PEAK (FV_HALF_MAX / 4)

enum {
    /* An engine's first run is audited, and so is that of each plan that writes no more than this.
     */
    AUDIT_BYTES = 16 << 20,
    /* After so many new plans that still overflow, every layer goes to FP32. */
    MOST_REPAIRS = 3,
    BLOCK = 64,
};

/* Without their signs, floats order as integers do, with infinities and NaNs on top. */
static int32_t magnitude_at(const void *data, fv_dtype dtype, int64_t index)
{
    return dtype == FV_F16 ? ((const uint16_t *)data)[index] & 0x7fff
                           : ((const int32_t *)data)[index] & INT32_MAX;
}

static inline int32_t peak_of_row(const void *data, fv_dtype dtype, int64_t start, int64_t stride,
                                  int64_t count)
{
    int32_t peak = 0;
    int64_t i = 0;
    /* Blocks of a fixed length are what compilers vectorise unasked. */
    for (; stride == 1 && i + BLOCK <= count; i += BLOCK) {
        for (int lane = 0; lane < BLOCK; lane++) {
            const int32_t bits = magnitude_at(data, dtype, start + i + lane);
            peak = bits > peak ? bits : peak;
        }
    }
    for (; i < count; i++)
        peak = (int32_t)fv_max(peak, magnitude_at(data, dtype, start + i * stride));
    return peak;
}

/* The largest magnitude, which is not finite if any element is not. 0 for other types. */
static float peak_of(const fv_glimpse *seen, const fv_shape *shape)
{
    const fv_dtype dtype = seen->view.dtype;
    if ((dtype != FV_F16 && dtype != FV_F32) || fv_shape_count(shape) == 0)
        return 0;
    fv_shape rows = *shape;
    fv_view view = seen->view;
    fv_views_coalesce(&rows, &view, 1);
    const int64_t count = rows.dims[--rows.rank], stride = view.strides[rows.rank];

    int32_t peak = 0;
    int64_t index[FV_MAX_RANK] = {0};
    do {
        const int64_t start = fv_view_locate(&view, rows.rank, index);
        peak = (int32_t)fv_max(peak, dtype == FV_F16
                                         ? peak_of_row(seen->data, FV_F16, start, stride, count)
                                         : peak_of_row(seen->data, FV_F32, start, stride, count));
    } while (fv_shape_next(&rows, index));
    return dtype == FV_F16 ? fv_half_to_float((fv_half)peak)
                           : (fv_float_bits){.bits = (uint32_t)peak}.value;
}

/* Whether all that a step reads, or all that it writes, stays under `limit`. */
static fv_status stays_under(fv_runner *runner, const fv_step *step, bool written, float limit,
                             bool *out, fv_error *err)
{
    *out = true;
    FV_EACH_OPERAND(operand, step) {
        if (operand.is_written != written || !fv_dtype_is_float(operand.value->dtype))
            continue;
        fv_glimpse seen;
        FV_TRY(fv_runner_peek(runner, operand.value, &seen, err));
        *out &= peak_of(&seen, &operand.value->shape) < limit;
    }
    return FV_OK;
}

typedef struct findings {
    const fv_layer_list *layers;
    fv_names names;
    fv_arena memory;
} findings;

static fv_status note_layers(findings *found, const fv_step *step, fv_error *err)
{
    for (int i = 0; i < step->node_count; i++) {
        const char *name = step->nodes[i]->name;
        if (fv_layer_is_listed(found->layers, step->nodes[i]))
            continue;
        FV_TRY(fv_layer_list_add(&found->layers, name, &found->memory, err));
        fv_names_add(&found->names, name, NULL);
    }
    return FV_OK;
}

/* Notes a rounded step that makes infinities or NaNs out of finite inputs. */
static fv_status audit_step(void *user, fv_runner *runner, const fv_node *node, const fv_step *step,
                            fv_error *err)
{
    (void)node;
    if (!step || !fv_step_is_rounded(step))
        return FV_OK;
    bool is_finite;
    FV_TRY(stays_under(runner, step, true, INFINITY, &is_finite, err));
    if (is_finite)
        return FV_OK;
    FV_TRY(stays_under(runner, step, false, INFINITY, &is_finite, err));
    return is_finite ? note_layers(user, step, err) : FV_OK;
}

/* Notes a step of an FP32 plan with an operand that float16 could not safely hold. */
static fv_status survey_step(void *user, fv_runner *runner, const fv_node *node,
                             const fv_step *step, fv_error *err)
{
    (void)node;
    if (!step)
        return FV_OK;
    bool is_safe;
    FV_TRY(stays_under(runner, step, true, SAFE_PEAK, &is_safe, err));
    if (is_safe)
        FV_TRY(stays_under(runner, step, false, SAFE_PEAK, &is_safe, err));
    return is_safe ? FV_OK : note_layers(user, step, err);
}

static fv_status survey(fv_context *context, findings *found, fv_error *err)
{
    for (int i = 0; i < context->input_count; i++)
        context->shapes[i] = fv_context_input(context, (size_t)i).shape;
    fv_runner runner = {.stream = context->runner.stream};
    fv_plan *plan;
    FV_TRY(fv_engine_plan_in_fp32(context->engine, runner.stream, context->shapes, &plan, err));
    fv_status status = fv_runner_bind(&runner, plan, context->inputs, err);
    if (status == FV_OK)
        status = fv_runner_walk(&runner, survey_step, found, err);
    fv_runner_free(&runner);
    return status;
}

static fv_status repair(fv_context *context, findings *found, int attempt, fv_error *err)
{
    static const fv_layer_list everything = {"*", NULL};
    const bool gives_up = attempt == MOST_REPAIRS;
    if (attempt == 0)
        FV_TRY(survey(context, found, err));
    fv_log(FV_LOG_WARNING, "values pass the range of FP16, so %s in FP32: %s",
           gives_up ? "the whole network now runs" : "these layers now run",
           fv_names_text(&found->names));
    FV_TRY(fv_engine_keep_in_fp32(context->engine, gives_up ? &everything : found->layers, err));
    return fv_context_replan(context, err);
}

/* The audit is itself a run, so when it finds nothing, the results are in place. */
static fv_status audit_and_repair(fv_context *context, int attempt, bool *is_sound, fv_error *err)
{
    findings found = {0};
    context->has_results = false;
    fv_status status = fv_runner_walk(&context->runner, audit_step, &found, err);
    *is_sound = !found.layers || attempt > MOST_REPAIRS;
    if (status == FV_OK && *is_sound) {
        context->runner.plan->has_been_audited = true;
        context->engine->builder->has_been_audited = true;
        fv_context_note_run(context);
    } else if (status == FV_OK && (status = repair(context, &found, attempt, err)) != FV_OK) {
        fv_error_prefix(err, "FP16 overflows in %s, and FP32 failed too", found.layers->pattern);
    }
    fv_arena_free(&found.memory);
    return status;
}

bool fv_context_may_overflow(const fv_context *context)
{
    return context->engine->builder->arithmetic == FV_F16;
}

fv_status fv_context_recover(fv_context *context, bool *ran_again, fv_error *err)
{
    *ran_again = false;
    bool is_sound = !fv_context_may_overflow(context);
    for (int attempt = 0; !is_sound; attempt++) {
        FV_TRY(audit_and_repair(context, attempt, &is_sound, err));
        *ran_again |= !is_sound;
    }
    return FV_OK;
}

static fv_status glimpse(fv_context *context, const fv_value *value, fv_glimpse *out, fv_error *err)
{
    /* An output is fetched to where the caller will find it, and so only once. */
    for (int i = 0; i < context->output_count; i++) {
        if (context->runner.plan->graph->outputs[i].value == value) {
            fv_tensor output;
            FV_TRY(fv_context_output(context, (size_t)i, FV_MEMORY_HOST, &output, err));
            *out = (fv_glimpse){output.data, fv_view_dense(&value->shape, value->dtype)};
            return FV_OK;
        }
    }
    return fv_runner_peek(&context->runner, value, out, err);
}

static fv_status watch_on_host(fv_context *context, bool *is_finite, fv_error *err)
{
    const fv_plan *plan = context->runner.plan;
    *is_finite = true;
    for (int i = 0; i < plan->watched_count && *is_finite; i++) {
        fv_glimpse seen;
        FV_TRY(glimpse(context, plan->watched[i], &seen, err));
        *is_finite = isfinite(peak_of(&seen, &plan->watched[i]->shape));
    }
    return FV_OK;
}

fv_status fv_context_watch(fv_context *context, fv_error *err)
{
    if (!fv_context_may_overflow(context) || context->is_watched)
        return FV_OK;
    const fv_runner *runner = &context->runner;
    fv_stream *stream = runner->stream;
    FV_TRY(fv_buffer_reserve(&context->overflow_flag, stream->device, sizeof(int), err));
    int *flag = context->overflow_flag.data;
    *flag = 0;
    for (int i = 0; i < runner->plan->watched_count; i++) {
        const fv_value *value = runner->plan->watched[i];
        if (fv_shape_count(&value->shape) > 0)
            FV_TRY(stream->ops->flag_non_finite(stream, value, fv_runner_address(runner, value),
                                                flag, err));
    }
    context->is_watched = true;
    return FV_OK;
}

static fv_status watch_on_device(fv_context *context, bool *is_finite, fv_error *err)
{
    fv_stream *stream = context->runner.stream;
    FV_TRY(fv_context_watch(context, err));
    FV_TRY(stream->ops->wait(stream, err));
    *is_finite = !*(const int *)context->overflow_flag.data;
    return FV_OK;
}

static size_t bytes_of(const fv_value *value)
{
    return fv_shape_bytes(&value->shape, value->view.dtype);
}

static bool is_cheap_to_audit(const fv_plan *plan)
{
    size_t bytes = 0;
    for (int i = 0; i < plan->step_count; i++)
        bytes += bytes_of(fv_step_last(plan->steps[i])->outputs[0]);
    return bytes <= AUDIT_BYTES;
}

fv_status fv_context_check(fv_context *context, bool is_for_host, bool *ran_again, fv_error *err)
{
    *ran_again = false;
    const fv_plan *plan = context->runner.plan;
    if (!fv_context_may_overflow(context))
        return FV_OK;
    /* A clamp or a sigmoid can swallow an infinity on its way to a watched value. */
    if (!plan->has_been_audited &&
        (!context->engine->builder->has_been_audited || is_cheap_to_audit(plan)))
        return fv_context_recover(context, ran_again, err);

    bool is_finite;
    FV_TRY((is_for_host ? watch_on_host : watch_on_device)(context, &is_finite, err));
    return is_finite ? FV_OK : fv_context_recover(context, ran_again, err);
}
