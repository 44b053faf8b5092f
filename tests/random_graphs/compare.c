#include "random_graphs/compare.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "graph/evaluate.h"
#include "passes/passes.h"

#define FP32_TOLERANCE 1e-4
#define FP16_TOLERANCE 2e-2

enum {
    MOST_OUTPUTS = 32,
    MOST_NAMES = 512
};

static uint64_t next(dice *d)
{
    uint64_t z = d->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

int roll(dice *d, int low, int high)
{
    return low + (int)(next(d) % (uint64_t)(high - low + 1));
}

float roll_real(dice *d, float low, float high)
{
    return low + (high - low) * (float)(next(d) >> 40) / (1 << 24);
}

fv_value *random_constant(fv_graph *graph, dice *d, fv_shape shape, float low, float high)
{
    fv_value *value = fv_graph_constant(graph, FV_F32, &shape, NULL);
    for (int64_t i = 0; value && i < fv_shape_count(&shape); i++)
        ((float *)value->data)[i] = roll_real(d, low, high);
    return value;
}

/* A run of the reference, with its input and all its named values. */
typedef struct run {
    fv_value input;
    fv_value outputs[MOST_OUTPUTS];
    fv_value named[MOST_NAMES];
    int output_count, named_count;
} run;

static void end_run(run *r)
{
    fv_blob_release(r->input.blob);
    for (int i = 0; i < r->output_count; i++)
        fv_blob_release(r->outputs[i].blob);
    for (int i = 0; i < r->named_count; i++)
        fv_blob_release(r->named[i].blob);
}

static void keep_named(void *user, const fv_value *in_graph, const fv_value *result)
{
    run *r = user;
    if (in_graph->name) {
        assert(r->named_count < MOST_NAMES);
        r->named[r->named_count++] = *result;
        fv_blob_retain(result->blob);
    }
}

/* The input is one endless sequence of numbers, from element `first` on. */
static fv_status start_run(run *r, const fv_graph *graph, int64_t first, fv_error *err)
{
    assert(graph->input_count == 1 && graph->output_count <= MOST_OUTPUTS);
    r->input = (fv_value){.dtype = FV_F32, .shape = graph->inputs[0].port.shape};
    FV_TRY(fv_value_allocate(&r->input, err));
    for (int64_t i = 0; i < fv_shape_count(&r->input.shape); i++)
        ((float *)r->input.data)[i] = roll_real(&(dice){(uint64_t)(first + i)}, -2, 2);
    FV_TRY(fv_graph_evaluate(graph, &r->input, r->outputs, &(fv_observer){keep_named, r}, err));
    r->output_count = graph->output_count;
    return FV_OK;
}

/* The tolerance is a share of the largest expected number, or of 1 if that is larger. */
static fv_status compare(const char *name, const fv_value *expected, const fv_tensor *actual,
                         double tolerance, fv_error *err)
{
    if (!fv_shape_equal(&expected->shape, &actual->shape))
        return fv_fail(err, FV_ERR_SHAPE, "%s is %s, not %s", name, fv_shape_text(&actual->shape),
                       fv_shape_text(&expected->shape));
    const int64_t count = fv_shape_count(&expected->shape);
    double largest = 1;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(fv_load_real(expected->data, expected->dtype, i)));
    for (int64_t i = 0; i < count; i++) {
        const double want = fv_load_real(expected->data, expected->dtype, i);
        const double got = fv_load_real(actual->data, actual->dtype, i);
        if (!(fabs(got - want) <= tolerance * largest))
            return fv_fail(err, FV_ERR_FORMAT, "element %lld of %s (%s) is %g, not %g",
                           (long long)i, name, fv_shape_text(&actual->shape), got, want);
    }
    return FV_OK;
}

static fv_tensor as_tensor(const fv_value *value)
{
    return (fv_tensor){value->dtype, FV_MEMORY_HOST, value->shape, value->data};
}

static fv_status compare_named(const run *before, const fv_value *value, fv_error *err)
{
    const fv_tensor actual = as_tensor(value);
    for (int i = 0; i < before->named_count; i++)
        if (strcmp(before->named[i].name, value->name) == 0)
            return compare(value->name, &before->named[i], &actual, FP32_TOLERANCE, err);
    return fv_fail(err, FV_ERR_FORMAT, "the model has no tensor %s", value->name);
}

static fv_status compare_runs(const run *before, const run *after, fv_error *err)
{
    for (int i = 0; i < after->named_count; i++)
        FV_TRY(compare_named(before, &after->named[i], err));
    for (int i = 0; i < after->output_count; i++) {
        const fv_tensor actual = as_tensor(&after->outputs[i]);
        if (actual.dtype != before->outputs[i].dtype)
            return fv_fail(err, FV_ERR_SHAPE, "output %d has changed its type", i);
        FV_TRY(compare("an output", &before->outputs[i], &actual, FP32_TOLERANCE, err));
    }
    return FV_OK;
}

static fv_status optimise(const fv_graph *graph, const fv_shape *shape, fv_graph **out,
                          fv_error *err)
{
    FV_TRY(fv_specialise(graph, shape, out, err));
    return fv_optimise(*out, err);
}

fv_status compare_passes(const fv_graph *graph, fv_graph **optimised, fv_error *err)
{
    FV_TRY(optimise(graph, &graph->inputs[0].port.shape, optimised, err));
    run before = {0};
    run after = {0};
    fv_status status = start_run(&before, graph, 0, err);
    if (status == FV_OK)
        status = start_run(&after, *optimised, 0, err);
    if (status == FV_OK)
        status = compare_runs(&before, &after, err);
    end_run(&before);
    end_run(&after);
    return status;
}

static fv_status compare_row(const fv_graph *graph, const run *all, int row, fv_error *err)
{
    run alone = {0};
    const int64_t first = row * fv_shape_count(&graph->inputs[0].port.shape);
    fv_status status = start_run(&alone, graph, first, err);
    for (int i = 0; status == FV_OK && i < graph->output_count; i++) {
        fv_tensor actual = as_tensor(&all->outputs[i]);
        actual.shape.dims[0] /= all->input.shape.dims[0];
        actual.data = (char *)actual.data + row * fv_shape_bytes(&actual.shape, actual.dtype);
        status = compare("a row", &alone.outputs[i], &actual, FP32_TOLERANCE, err);
    }
    end_run(&alone);
    return status;
}

fv_status compare_batch(const fv_graph *graph, int batch, fv_error *err)
{
    fv_shape shape = graph->inputs[0].port.shape;
    shape.dims[0] = batch;
    fv_graph *widened = NULL;
    run all = {0};
    fv_status status = optimise(graph, &shape, &widened, err);
    if (status == FV_OK)
        status = start_run(&all, widened, 0, err);
    for (int row = 0; status == FV_OK && row < batch; row++)
        status = compare_row(graph, &all, row, err);
    end_run(&all);
    fv_graph_release(widened);
    return status;
}

/* Twice, as the second run finds the memory as the first left it. */
static fv_status compare_context(fv_context *context, const run *expected, double tolerance,
                                 fv_error *err)
{
    const fv_tensor input = as_tensor(&expected->input);
    for (int pass = 0; pass < 2; pass++) {
        FV_TRY(fv_context_run(context, &input, 1, err));
        for (int i = 0; i < expected->output_count; i++) {
            fv_tensor actual;
            FV_TRY(fv_context_output(context, (size_t)i, FV_MEMORY_HOST, &actual, err));
            const char *name = expected->outputs[i].name;
            FV_TRY(
                compare(name ? name : "an output", &expected->outputs[i], &actual, tolerance, err));
        }
    }
    return FV_OK;
}

fv_status compare_engine(const fv_model *model, const fv_engine_options *options, fv_error *err)
{
    fv_engine *engine = NULL;
    FV_TRY(fv_engine_create(model, options, &engine, err));
    const bool is_fp32 = fv_engine_precision(engine) == FV_PRECISION_FP32;
    fv_context *context = NULL;
    run expected = {0};
    fv_status status = fv_context_create(engine, &context, err);
    if (status == FV_OK)
        status = start_run(&expected, model->graph, 0, err);
    if (status == FV_OK)
        status =
            compare_context(context, &expected, is_fp32 ? FP32_TOLERANCE : FP16_TOLERANCE, err);
    end_run(&expected);
    fv_context_destroy(context);
    fv_engine_destroy(engine);
    return status;
}

void print_graph(const fv_graph *graph)
{
    FV_EACH_NODE(node, graph) {
        const fv_value *y = node->outputs[0];
        printf("  %%%d %s = %s(", y->id, fv_shape_text(&y->shape), node->op->name);
        for (int i = 0; i < node->input_count; i++) {
            const fv_value *x = node->inputs[i];
            fputs(i ? ", " : "", stdout);
            if (x && fv_value_is_constant(x))
                printf("[%s]", fv_shape_text(&x->shape));
            else if (x)
                printf("%%%d", x->id);
        }
        printf(")  %s%s\n", node->name, y->is_graph_output ? ", an output" : "");
    }
}
