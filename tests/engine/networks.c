#include "engine/networks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cpu/cpu.h"
#include "fovea/calibrate.h"
#include "fovea/report.h"
#include "graph/evaluate.h"

enum {
    MOST_OUTPUTS = 64
};

struct rig rig;

static void keep_warning(void *user, fv_log_level level, const char *message)
{
    (void)user;
    if (level != FV_LOG_WARNING)
        return;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const size_t length = strlen(rig.warnings);
    snprintf(rig.warnings + length, sizeof rig.warnings - length, "%s\n", message);
    pthread_mutex_unlock(&lock);
}

static void stop(void)
{
    fv_engine_destroy(rig.engine);
    fv_context_destroy(rig.context);
    rig.engine = NULL;
    rig.context = NULL;
}

void new_model(void)
{
    fv_model_destroy(rig.model);
    rig.model = fv_model_create();
    assert_non_null(rig.model);
    rig.graph = rig.model->graph;
    rig.warnings[0] = 0;
}

int rig_set_up(void **state)
{
    (void)state;
    rig = (struct rig){.cache = "/tmp/fovea-cache-XXXXXX"};
    mock = (mock_counters){0};
    new_model();
    fv_set_log(keep_warning, NULL);
    return mkdtemp(rig.cache) ? setenv("FOVEA_CACHE", rig.cache, 1) : -1;
}

int rig_tear_down(void **state)
{
    (void)state;
    stop();
    fv_model_destroy(rig.model);
    setenv("FOVEA_CACHE", rig.cache, 1);
    return fv_cache_clear(NULL) != FV_OK || rmdir(rig.cache) != 0 || mock.live_allocations != 0;
}

fv_value *input(fv_shape shape)
{
    return fv_graph_add_input(rig.graph, &(fv_port){"x", FV_F32, shape});
}

void output(fv_value *value)
{
    const char *name = fv_arena_printf(&rig.graph->arena, "y%d", rig.graph->output_count);
    fv_graph_add_output(rig.graph, &(fv_port){name, FV_DTYPE_NONE, {.rank = -1}}, value);
}

fv_value *noise(fv_shape shape, float low, float high)
{
    fv_value *value = fv_graph_constant(rig.graph, FV_F32, &shape, NULL);
    for (int64_t i = 0; value && i < fv_shape_count(&shape); i++)
        ((float *)value->data)[i] = uniform(&rig.dice, low, high);
    return value;
}

fv_value *conv_with(const char *name, fv_value *x, fv_value *weights)
{
    const fv_conv_attrs attrs = {.window.auto_pad = FV_PAD_SAME_UPPER, .group = 1};
    rig.graph->layer = name;
    fv_value *y = FV_EMIT(rig.graph, &fv_op_conv, &attrs, x, weights);
    rig.graph->layer = NULL;
    fv_graph_name_value(rig.graph, y, name);
    return y;
}

fv_value *conv(const char *name, fv_value *x, int in, int out, int size)
{
    const float bound = sqrtf(3.0f / (float)(in * size * size));
    return conv_with(name, x, noise(FV_SHAPE(out, in, size, size), -bound, bound));
}

fv_value *max_pool(fv_value *x)
{
    const fv_pool_attrs attrs = {
        .window = {.kernel_shape = FV_INTS(2, 2), .auto_pad = FV_PAD_SAME_UPPER}};
    return FV_EMIT(rig.graph, &fv_op_pool, &attrs, x);
}

fv_value *unary(fv_value *x, fv_unary_kind kind, float alpha, float beta)
{
    return FV_EMIT(rig.graph, &fv_op_unary, (&(fv_unary){kind, alpha, beta}), x);
}

fv_value *binary(fv_binary_kind kind, fv_value *a, fv_value *b)
{
    return FV_EMIT(rig.graph, &fv_op_binary, &(fv_binary_attrs){kind}, a, b);
}

fv_value *reshape(fv_value *x, fv_shape shape)
{
    return FV_EMIT(rig.graph, &fv_op_reshape, NULL, x,
                   fv_graph_ints(rig.graph, shape.dims, shape.rank));
}

fv_value *transpose(fv_value *x, fv_ints perm)
{
    return FV_EMIT(rig.graph, &fv_op_transpose, &(fv_transpose_attrs){perm}, x);
}

fv_value *slice(fv_value *x, int64_t axis, int64_t start, int64_t end, int64_t step)
{
    fv_graph *graph = rig.graph;
    return FV_EMIT(graph, &fv_op_slice, NULL, x, fv_graph_ints(graph, &start, 1),
                   fv_graph_ints(graph, &end, 1), fv_graph_ints(graph, &axis, 1),
                   fv_graph_ints(graph, &step, 1));
}

fv_value *concat(int64_t axis, fv_value *a, fv_value *b)
{
    return FV_EMIT(rig.graph, &fv_op_concat, &(fv_axis_attrs){axis}, a, b);
}

double price_if_aligned(const fv_step *step)
{
    FV_EACH_OPERAND(operand, step) {
        const fv_value *value = operand.value;
        if (!fv_view_pitch(&value->view, &value->shape) ||
            !fv_view_is_aligned(&value->view, &value->shape, 16))
            return FV_UNFIT;
    }
    return 1;
}

void start(fv_device *device, fv_engine_options options)
{
    stop();
    assert_ok(fv_graph_status(rig.graph, &err));
    if (!device)
        assert_ok(fv_cpu_open(1, &device, &err));
    options.size = sizeof options;
    assert_ok(fv_engine_create_on(device, rig.model, &options, &rig.engine, &err));
    assert_ok(fv_context_create(rig.engine, &rig.context, &err));
}

void calibrate_on(const fv_tensor *x)
{
    const fv_engine_options engine = {sizeof engine, "cpu", 1};
    const fv_task_options options = {sizeof options, .engine = &engine};
    const fv_calibration calibration = {sizeof calibration, .samples = x, .sample_count = 1,
                                        .max_drift = INFINITY};
    fv_model *calibrated;
    assert_ok(fv_model_calibrate(rig.model, &options, &calibration, &calibrated, NULL, &err));
    fv_model_destroy(rig.model);
    rig.model = calibrated;
}

static double distance(const fv_tensor *ours, const fv_value *reference)
{
    if (ours->dtype != reference->dtype || !fv_shape_equal(&ours->shape, &reference->shape))
        return INFINITY;
    double worst = 0, scale = 1e-30;
    for (int64_t i = 0; i < fv_shape_count(&ours->shape); i++) {
        const double wanted = fv_load_real(reference->data, reference->dtype, i);
        const double error = fabs(fv_load_real(ours->data, ours->dtype, i) - wanted);
        worst = isnan(error) ? INFINITY : fmax(worst, error);
        scale = fmax(scale, fabs(wanted));
    }
    return worst / scale;
}

double error_on(fv_context *context, const fv_tensor *x)
{
    const fv_graph *graph = fv_engine_model(context->engine)->graph;
    const fv_value given = {.dtype = x->dtype, .shape = x->shape, .data = x->data};
    fv_value expected[MOST_OUTPUTS];
    fv_error err;
    if (fv_context_run(context, x, 1, &err) != FV_OK ||
        fv_graph_evaluate(graph, &given, expected, NULL, &err) != FV_OK) {
        print_error("%s\n", err.message);
        return INFINITY;
    }
    double worst = 0;
    for (int i = 0; i < graph->output_count; i++) {
        fv_tensor got;
        const fv_status status = fv_context_output(context, (size_t)i, FV_MEMORY_HOST, &got, NULL);
        worst = fmax(worst, status == FV_OK ? distance(&got, &expected[i]) : INFINITY);
        fv_blob_release(expected[i].blob);
    }
    return worst;
}

double error_on_noise(fv_context *context, const fv_shape *shape, dice *d)
{
    if (!shape)
        shape = &fv_model_input(fv_engine_model(context->engine), 0)->shape;
    float *data = malloc(fv_shape_bytes(shape, FV_F32) + 1);
    for (int64_t i = 0; data && i < fv_shape_count(shape); i++)
        data[i] = uniform(d, -1, 1);
    const double error = error_on(context, &(fv_tensor){FV_F32, FV_MEMORY_HOST, *shape, data});
    free(data);
    return error;
}

const fv_plan *plan(void)
{
    assert_ok(fv_context_ensure_plan(rig.context, &err));
    return rig.context->runner.plan;
}

const char *tactics(void)
{
    const char *text = "";
    for (int i = 0; i < plan()->step_count; i++) {
        const fv_tactic *tactic = plan()->steps[i]->tactic;
        text = fv_arena_printf(&rig.context->memory, "%s%s%s", text, i ? " " : "",
                               tactic ? tactic->name : "reference");
    }
    return text;
}

int count_steps(const fv_op_def *op)
{
    int count = 0;
    for (int i = 0; i < plan()->step_count; i++)
        count += plan()->steps[i]->nodes[0]->op == op;
    return count;
}

const fv_step *step_named(const char *name)
{
    for (int i = 0; i < plan()->step_count; i++) {
        const fv_node *node = fv_step_last(plan()->steps[i]);
        if (node->op != &fv_op_copy && fv_layer_matches(name, node->name))
            return plan()->steps[i];
    }
    fail_msg("no step is called %s", name);
    return NULL;
}

void chain_of(int length)
{
    fv_value *x = input(FV_SHAPE(1, 4, 2, 2));
    for (int i = 0; i < length; i++)
        x = conv("link", x, 4, 4, 1);
    output(x);
}

const char *choice(const fv_tactic *const *rows, fv_engine_options options)
{
    mock.timings = 0;
    start(mock_open(rows), options);
    return tactics();
}

void save_choices_in_model(void)
{
    fv_choices choices;
    assert_ok(fv_engine_choices(rig.engine, &rig.graph->arena, &choices, &err));
    for (size_t i = 0; i < choices.record_count; i++)
        choices.records[i].device = "Mock";
    rig.model->choices = choices;
    assert_ok(fv_cache_clear(&err));
}
