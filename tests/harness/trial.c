#include "harness/trial.h"

#include <stdio.h>
#include <string.h>

#include "base/half.h"

/* One unit in float16's last place, and what a few such roundings of operands add up to. */
#define HALF_STORAGE_TOLERANCE 0x1p-10
#define HALF_ARITHMETIC_TOLERANCE 3e-3

static void make_buffers(trial *t)
{
    const placement *where = t->placement;
    for (int i = 0; i < where->count; i++)
        t->buffers[i] = guarded_create(t->stream, where->bytes[i]);
    for (int i = 0; i < where->input_count; i++) {
        const fv_value *input = &t->problem->inputs[i];
        const fv_view dense = fv_view_dense(&input->shape, input->dtype);
        fv_view_copy(&input->shape, t->buffers[i].sent, &where->values[i]->view, input->data,
                     &dense);
    }
}

static double tolerance_of(const trial *t, fv_dtype stored)
{
    if (t->problem->tolerance == 0)
        return 0;
    const bool is_half = t->placement->arithmetic == FV_F16 && !t->problem->has_levels;
    return t->problem->tolerance + (stored == FV_F16 ? HALF_STORAGE_TOLERANCE : 0) +
           (is_half ? HALF_ARITHMETIC_TOLERANCE : 0);
}

/* As a share of what is allowed. */
static double error_of(double got, double wanted, double tolerance, double floor)
{
    if (got == wanted || (isnan(got) && isnan(wanted)))
        return 0;
    if (!isfinite(got) || !isfinite(wanted))
        return INFINITY;
    return fabs(got - wanted) / (tolerance * (fabs(wanted) + floor));
}

/* Of the reals that may have given the stored element, the nearest to `wanted`. */
static double nearest_source(const problem *p, int64_t element, double stored, double wanted)
{
    double low = stored, high = stored;
    if (p->rounding && p->rounding->scale != 0) {
        low = stored == 0 ? -INFINITY : fv_real_of(*p->rounding, stored - 0.5);
        high = stored == 255 ? INFINITY : fv_real_of(*p->rounding, stored + 0.5);
    }
    const double leeway = p->find_leeway ? fv_load_real(p->leeway.data, FV_F32, element) : 0;
    if (isnan(stored) || isnan(wanted))
        return stored;
    return fmin(fmax(wanted, low - leeway), high + leeway);
}

static void print_index(const int64_t *index, int rank, char *text, size_t size)
{
    text[0] = '\0';
    for (int axis = 0; axis < rank; axis++)
        snprintf(strchr(text, '\0'), size - strlen(text), "%s%lld", axis ? "," : "",
                 (long long)index[axis]);
}

/* Also wipes the output's own elements, so that whatever remains is a stray write. */
static fv_status compare(const trial *t, int output, double *worst, fv_error *err)
{
    const fv_value *reference = &t->problem->references[output - t->placement->input_count];
    const fv_shape *shape = &reference->shape;
    const fv_view *view = &t->placement->values[output]->view;
    uint8_t *received = t->buffers[output].received;
    const double tolerance = tolerance_of(t, view->dtype);
    const size_t size = fv_dtype_size(view->dtype);

    int64_t index[FV_MAX_RANK] = {0}, count = 0, wrong = 0;
    char first[128], last[128];
    double first_got = 0, first_wanted = 0;
    do {
        const int64_t at = fv_view_locate(view, shape->rank, index);
        double wanted = fv_load_real(reference->data, reference->dtype, count);
        if (view->dtype == FV_F16)
            wanted = fv_half_to_float(fv_half_from_float((float)wanted));
        const double got =
            nearest_source(t->problem, count++, fv_load_real(received, view->dtype, at), wanted);
        memset(received + (size_t)at * size, UNTOUCHED, size);

        const double error = error_of(got, wanted, tolerance, t->problem->floor);
        *worst = error > *worst ? error : *worst;
        if (error <= 1)
            continue;
        print_index(index, shape->rank, last, sizeof last);
        if (wrong++ == 0) {
            memcpy(first, last, sizeof first);
            first_got = got;
            first_wanted = wanted;
        }
    } while (fv_shape_next(shape, index));
    if (wrong == 0)
        return FV_OK;
    return fv_fail(err, FV_ERR_OVERFLOW,
                   "[%s] is %.7g, not %.7g; %lld of %lld are wrong, up to [%s], by up to %.3g "
                   "times the tolerance",
                   first, first_got, first_wanted, (long long)wrong, (long long)count, last,
                   *worst);
}

static fv_status launch(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    fv_program *program;
    FV_TRY(stream->ops->record(stream, &step, 1, buffers, true, &program, err));
    fv_status status = stream->ops->launch(stream, program, err);
    if (status == FV_OK)
        status = stream->ops->wait(stream, err);
    stream->ops->free_program(stream, program);
    return status;
}

static fv_status run_prepared(const trial *t, fv_step *step, const guarded *workspace,
                              double *error, fv_error *err)
{
    const int count = t->placement->count, inputs = t->placement->input_count;
    void *buffers[1 + MAX_OPERANDS + MAX_RESULTS] = {workspace->device - GUARD_BYTES};
    step->workspace_offset = GUARD_BYTES;
    FV_TRY(guarded_send(workspace, err));
    for (int i = 0; i < count; i++) {
        buffers[i + 1] = t->buffers[i].device;
        FV_TRY(guarded_send(&t->buffers[i], err));
    }
    FV_TRY(launch(step, t->stream, buffers, err));

    FV_TRY(guarded_receive(workspace, err));
    for (int i = 0; i < count; i++)
        FV_TRY(guarded_receive(&t->buffers[i], err));
    for (int i = inputs; i < count; i++)
        FV_TRY(compare(t, i, error, err));
    for (int i = 0; i < count; i++)
        FV_TRY(guarded_check(&t->buffers[i], i < inputs ? "an input" : "an output", false, err));
    return guarded_check(workspace, "the workspace", true, err);
}

fv_status trial_run(trial *t, fv_step *step, double *error, fv_error *err)
{
    if (!t->buffers[0].stream)
        make_buffers(t);
    *error = 0;
    FV_TRY(fv_step_prepare(step, t->weights, err));
    guarded workspace = guarded_create(t->stream, step->workspace_size);
    const fv_status status = run_prepared(t, step, &workspace, error, err);
    guarded_destroy(&workspace);
    fv_step_release(step);
    return status;
}

void trial_release(trial *t)
{
    for (int i = 0; i < t->placement->count; i++)
        guarded_destroy(&t->buffers[i]);
}
