#include "engine/int8/drift.h"

#include <string.h>

#include "base/arith.h"
#include "engine/plan/planner.h"

/* Of one head's results for one sample. */
enum {
    MOST_KEPT = 1 << 17
};

typedef struct reading {
    fv_gauge *gauge;
    int sample;
    bool is_reference;
    const bool *feeds;
} reading;

/*
 * Heads that share a name are told apart by their order. The reference adds one that is new. NULL
 * if there is none, or no memory.
 */
static fv_head *find_head(const reading *r, const char *layer)
{
    fv_head **slot = &r->gauge->heads;
    while (*slot && ((*slot)->is_met || strcmp((*slot)->layer, layer) != 0))
        slot = &(*slot)->next;
    if (!*slot && r->is_reference) {
        const char *copy = fv_arena_strdup(&r->gauge->memory, layer);
        if (copy && (*slot = FV_ARENA_NEW(&r->gauge->memory, fv_head, 1)))
            (*slot)->layer = copy;
    }
    return *slot;
}

/* Pick `i` of `count`, scattered so that no row or channel is favoured. */
static float pick(const fv_glimpse *seen, const fv_shape *shape, int64_t i, int64_t count)
{
    const int64_t all = fv_shape_count(shape), large_prime = 2654435761;
    int64_t rest = count == all ? i : i * large_prime % all, index[FV_MAX_RANK];
    for (int axis = shape->rank - 1; axis >= 0; rest /= shape->dims[axis--])
        index[axis] = rest % shape->dims[axis];
    return (float)fv_load_real(seen->data, seen->view.dtype,
                               fv_view_locate(&seen->view, shape->rank, index));
}

static fv_status keep(const reading *r, fv_head *head, const fv_glimpse *seen,
                      const fv_shape *shape, int64_t count, fv_error *err)
{
    float *kept = FV_ARENA_NEW(&r->gauge->memory, float, (size_t)count);
    if (!kept)
        return fv_out_of_memory(err);
    head->reference[r->sample] = kept;
    head->counts[r->sample] = count;
    for (int64_t i = 0; i < count; i++)
        kept[i] = pick(seen, shape, i, count);
    return FV_OK;
}

static void compare(fv_head *head, const float *kept, const fv_glimpse *seen, const fv_shape *shape,
                    int64_t count)
{
    double mean = 0;
    for (int64_t i = 0; i < count; i++)
        mean += kept[i] / (double)count;
    /* A single number has no spread but its size. */
    mean = count > 1 ? mean : 0;
    for (int64_t i = 0; i < count && isfinite(mean); i++) {
        const double error = (double)pick(seen, shape, i, count) - kept[i];
        head->error += error * error;
        head->spread += (kept[i] - mean) * (kept[i] - mean);
    }
}

static fv_status read_head(void *user, fv_runner *runner, const fv_node *node, const fv_step *step,
                           fv_error *err)
{
    const reading *r = user;
    const fv_value *result = node->outputs[0];
    if (!step || !fv_is_product(node) || r->feeds[result->id] || result->dtype != FV_F32)
        return FV_OK;
    fv_head *head = find_head(r, node->name);
    if (!head)
        return r->is_reference ? fv_out_of_memory(err) : FV_OK;
    head->is_met = true;
    fv_glimpse seen;
    FV_TRY(fv_runner_peek(runner, result, &seen, err));
    const int64_t count = fv_min(fv_shape_count(&result->shape), MOST_KEPT);
    if (r->is_reference)
        return keep(r, head, &seen, &result->shape, count, err);
    if (head->counts[r->sample] == count)
        compare(head, head->reference[r->sample], &seen, &result->shape, count);
    return FV_OK;
}

static fv_status read_heads(fv_gauge *gauge, int sample, bool is_reference, fv_error *err)
{
    fv_runner *runner = &gauge->context->runner;
    for (fv_head *head = gauge->heads; head; head = head->next)
        head->is_met = false;
    fv_arena arena = {0};
    reading r = {gauge, sample, is_reference, fv_find_feeders(runner->plan->graph, &arena)};
    const fv_status status =
        r.feeds ? fv_runner_walk(runner, read_head, &r, err) : fv_out_of_memory(err);
    fv_arena_free(&arena);
    return status;
}

fv_status fv_gauge_start(fv_gauge *gauge, const fv_samples *samples, fv_error *err)
{
    gauge->sample_count = (int)fv_min((int64_t)samples->count, FV_DRIFT_SAMPLES);
    for (int i = 0; i < gauge->sample_count; i++) {
        const size_t index = (size_t)i * samples->count / (size_t)gauge->sample_count;
        FV_TRY(samples->load(samples->user, index, gauge->context, err));
        FV_TRY(fv_context_fetch_inputs(gauge->context, &gauge->memory, &gauge->inputs[i], err));
        FV_TRY(read_heads(gauge, i, true, err));
    }
    return FV_OK;
}

double fv_head_drift(const fv_head *head)
{
    const double drift = head->spread > 0 ? sqrt(head->error / head->spread) : 0;
    return isnan(drift) ? INFINITY : drift;
}

fv_status fv_gauge_measure(fv_gauge *gauge, const fv_ranges *ranges,
                           const fv_layer_list *float_layers, int sample_count, double *drift,
                           fv_error *err)
{
    fv_context *context = gauge->context;
    fv_builder *builder = context->engine->builder;
    fv_runner_unbind(&context->runner);
    fv_builder_forget_plans(builder);
    builder->precision = FV_PRECISION_INT8;
    builder->ranges = *ranges;
    builder->float_layers = float_layers;

    for (fv_head *head = gauge->heads; head; head = head->next)
        head->error = head->spread = 0;
    for (int i = 0; i < fv_min(sample_count, gauge->sample_count); i++) {
        FV_TRY(fv_context_load(context, gauge->inputs[i], (size_t)context->input_count, err));
        FV_TRY(read_heads(gauge, i, false, err));
    }
    *drift = 0;
    for (const fv_head *head = gauge->heads; head; head = head->next)
        *drift = fmax(*drift, fv_head_drift(head));
    return FV_OK;
}
