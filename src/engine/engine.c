/* Opening a device, and an engine's life. */
#include "engine/engine.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/options.h"
#include "cpu/cpu.h"
#include "cuda/cuda.h"
#include "graph/model.h"

static fv_status open_device(const fv_engine_options *options, fv_device **out, fv_error *err)
{
    const char *name = options->device ? options->device : "auto";
    if (strcmp(name, "auto") == 0) {
        fv_error why;
        if (fv_cuda_open(0, out, &why) != FV_OK) {
            fv_log(FV_LOG_DEBUG, "no GPU: %s", why.message);
            FV_TRY(fv_cpu_open(options->threads, out, err));
        }
        fv_log(FV_LOG_INFO, "using %s (%s)", (*out)->id, (*out)->name);
        return FV_OK;
    }
    if (strcmp(name, "cpu") == 0)
        return fv_cpu_open(options->threads, out, err);
    if (strcmp(name, "cuda") == 0)
        return fv_cuda_open(0, out, err);

    const size_t digits = strncmp(name, "cuda:", 5) == 0 ? strspn(name + 5, "0123456789") : 0;
    if (digits == 0 || digits > 4 || name[5 + digits])
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "there is no device \"%s\"; the choices are auto, cpu, cuda and cuda:N",
                       name);
    return fv_cuda_open((int)strtol(name + 5, NULL, 10), out, err);
}

static fv_status read_options(const fv_engine_options *given, fv_engine_options *options,
                              fv_error *err)
{
    FV_TRY(fv_options_read(given, options, sizeof *options, err));
    if (options->threads < 0)
        return fv_fail(err, FV_ERR_ARGUMENT, "cannot run on %d threads", options->threads);
    if ((unsigned)options->precision > FV_PRECISION_INT8)
        return fv_fail(err, FV_ERR_ARGUMENT, "%d is no precision", options->precision);
    if ((unsigned)options->tuning > FV_TUNE_FULL)
        return fv_fail(err, FV_ERR_ARGUMENT, "%d is no level of tuning", options->tuning);
    return FV_OK;
}

static fv_status add_layer(fv_builder *builder, const fv_layer_list **list, const char *pattern,
                           fv_error *err)
{
    for (const fv_layer_list *known = *list; known; known = known->next)
        if (strcmp(known->pattern, pattern) == 0)
            return FV_OK;
    return fv_layer_list_add(list, pattern, &builder->memory, err);
}

static fv_status check_layer_name(const fv_graph *graph, const char *pattern, const char *type,
                                  fv_error *err)
{
    if (!pattern)
        return fv_fail(err, FV_ERR_ARGUMENT, "the name of a layer to keep in %s is NULL", type);
    FV_EACH_NODE(node, graph)
        if (fv_layer_matches(pattern, node->name))
            return FV_OK;
    return fv_fail(err, FV_ERR_ARGUMENT,
                   "the model has no layer called \"%s\" to keep in %s; `fovea inspect` lists them",
                   pattern, type);
}

/* Only a caller's are checked: a file's may name several layers that a plan has joined. */
static fv_status add_layers(fv_builder *builder, const fv_layer_list **list,
                            const char *const *patterns, size_t count, bool is_callers,
                            fv_error *err)
{
    const char *type = list == &builder->fp32_layers ? "FP32" : "float";
    for (size_t i = 0; i < count; i++) {
        if (is_callers)
            FV_TRY(check_layer_name(builder->model->graph, patterns[i], type, err));
        FV_TRY(add_layer(builder, list, patterns[i], err));
    }
    return FV_OK;
}

static fv_status set_up(fv_builder *builder, const fv_engine_options *given, fv_error *err)
{
    fv_engine_options options;
    FV_TRY(read_options(given, &options, err));
    FV_TRY(fv_builder_choose_precision(builder, &options, err));
    builder->tuning = options.tuning;
    const fv_choices *saved = &builder->model->choices;
    builder->records.device = builder->device;
    fv_records_import(&builder->records, saved);

    const fv_layer_list **fp32 = &builder->fp32_layers, **floats = &builder->float_layers;
    FV_TRY(add_layers(builder, fp32, saved->fp32_layers, saved->fp32_layer_count, false, err));
    FV_TRY(add_layers(builder, fp32, options.fp32_layers, options.fp32_layer_count, true, err));
    FV_TRY(add_layers(builder, floats, saved->float_layers, saved->float_layer_count, false, err));
    return add_layers(builder, floats, options.float_layers, options.float_layer_count, true, err);
}

void fv_builder_forget_plans(fv_builder *builder)
{
    for (int i = 0; i < FV_LIMIT_PLANS; i++)
        fv_plan_release(builder->plans[i].plan);
    memset(builder->plans, 0, sizeof builder->plans);
}

static void release_builder(fv_builder *builder)
{
    if (--builder->references > 0)
        return;
    fv_builder_forget_plans(builder);
    fv_records_free(&builder->records);
    fv_arena_free(&builder->memory);
    fv_model_destroy(builder->model);
    fv_device_release(builder->device);
    pthread_mutex_destroy(&builder->lock);
    free(builder);
}

static fv_status wrap(fv_builder *builder, fv_rewrite_fn *rewrite, fv_engine **out, fv_error *err)
{
    if (!(*out = malloc(sizeof **out)))
        return fv_out_of_memory(err);
    **out = (fv_engine){builder, rewrite, 1};
    builder->references++;
    return FV_OK;
}

fv_status fv_engine_create_on(fv_device *device, const fv_model *model,
                              const fv_engine_options *options, fv_engine **out, fv_error *err)
{
    *out = NULL;
    fv_builder *builder = calloc(1, sizeof *builder);
    if (!builder) {
        device->ops->close(device);
        return fv_out_of_memory(err);
    }
    builder->model = fv_model_retain(model);
    builder->device = device;
    builder->references = 1;
    pthread_mutex_init(&builder->lock, NULL);
    fv_status status = set_up(builder, options, err);
    if (status == FV_OK)
        status = wrap(builder, NULL, out, err);
    release_builder(builder);
    return status;
}

fv_status fv_engine_create(const fv_model *model, const fv_engine_options *options, fv_engine **out,
                           fv_error *err)
{
    *out = NULL;
    if (!model)
        return fv_fail(err, FV_ERR_ARGUMENT, "the model is NULL");
    fv_engine_options ours;
    FV_TRY(read_options(options, &ours, err));
    fv_device *device;
    FV_TRY(open_device(&ours, &device, err));
    return fv_engine_create_on(device, model, &ours, out, err);
}

fv_status fv_engine_derive(fv_engine *engine, fv_rewrite_fn *rewrite, fv_engine **out,
                           fv_error *err)
{
    return wrap(engine->builder, rewrite, out, err);
}

fv_engine *fv_engine_retain(fv_engine *engine)
{
    engine->references++;
    return engine;
}

void fv_engine_destroy(fv_engine *engine)
{
    if (engine && --engine->references == 0) {
        fv_snapshot_free(engine, engine->spare_snapshot);
        release_builder(engine->builder);
        free(engine);
    }
}

fv_status fv_engine_keep_in_fp32(fv_engine *engine, const fv_layer_list *layers, fv_error *err)
{
    fv_builder *builder = engine->builder;
    pthread_mutex_lock(&builder->lock);
    const fv_layer_list *before = builder->fp32_layers;
    fv_status status = FV_OK;
    for (; layers && status == FV_OK; layers = layers->next)
        status = add_layer(builder, &builder->fp32_layers, layers->pattern, err);
    if (builder->fp32_layers != before)
        fv_builder_forget_plans(builder);
    pthread_mutex_unlock(&builder->lock);
    return status;
}

static fv_status list_choices(const fv_builder *builder, fv_arena *arena, fv_choices *out,
                              fv_error *err)
{
    *out = (fv_choices){.precision = builder->asked_precision,
                        .ranges = builder->model->choices.ranges};
    out->fp32_layers = fv_layer_list_flatten(builder->fp32_layers, arena, &out->fp32_layer_count);
    out->float_layers =
        fv_layer_list_flatten(builder->float_layers, arena, &out->float_layer_count);
    if (!out->fp32_layers || !out->float_layers)
        return fv_out_of_memory(err);
    return fv_records_export(&builder->records, &builder->model->choices, arena, out, err);
}

fv_status fv_engine_choices(fv_engine *engine, fv_arena *arena, fv_choices *out, fv_error *err)
{
    pthread_mutex_lock(&engine->builder->lock);
    const fv_status status = list_choices(engine->builder, arena, out, err);
    pthread_mutex_unlock(&engine->builder->lock);
    return status;
}

const char *fv_engine_device(const fv_engine *engine)
{
    return engine->builder->device->id;
}

fv_precision fv_engine_precision(const fv_engine *engine)
{
    return engine->builder->precision;
}

const fv_model *fv_engine_model(const fv_engine *engine)
{
    return engine->builder->model;
}
