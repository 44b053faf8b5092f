/* What all seven networks share: their life, a run, and its timing. */
#include "net.h"

#include <math.h>

#include "args.h"
#include "common/clock.h"
#include "common/report.h"
#include "fovea/report.h"
#include "log.h"

#define TRT "[TRT]    "
#define RULE TRT "------------------------------------------------\n"

int pixel_at(float coordinate)
{
    return (int)fminf(fmaxf(coordinate, -0x1p24f), 0x1p24f);
}

static void note_grid(fvc_net *net, const fv_result *result)
{
    const fv_tensor *map = fv_result_map(result);
    if (map) {
        net->info.grid_height = (int)map->shape.dims[0];
        net->info.grid_width = (int)map->shape.dims[1];
    }
}

static bool has_fixed_size(const fvc_net *net)
{
    const fv_shape *input = &fv_model_input(net->model, 0)->shape;
    bool is_fixed = input->rank > 0;
    for (int axis = 1; axis < input->rank; axis++)
        is_fixed &= input->dims[axis] > 0;
    return is_fixed || net_described(net, "size") || net_described(net, "shape");
}

/* A blank image chooses the kernels, which would hold up the first frame, and shows the grid. */
static fv_status warm_up(fvc_net *net, fv_error *err)
{
    fv_image *blank = NULL;
    fv_result *result = NULL;
    TRY(fv_image_create(1, 1, FV_PIXEL_RGB, &blank, err));
    const fv_status status =
        fv_task_run(net->task, (const fv_image *[]){blank}, NULL, 1, &result, err);
    if (status == FV_OK && fvc_list_has("stretch", json_string_value(net_described(net, "resize"))))
        note_grid(net, result);
    fv_result_destroy(result);
    fv_image_destroy(blank);
    /* A network need not make sense of a blank. */
    return status == FV_ERR_OVERFLOW ? FV_OK : status;
}

static void announce(fvc_net *net)
{
    static const char *const precisions[] = {
        [FV_PRECISION_FP32] = "FP32", [FV_PRECISION_FP16] = "FP16", [FV_PRECISION_INT8] = "INT8"};
    const fv_engine *engine = fv_task_engine(net->task);
    const char *category = report_text(net->topology, "supercategory");
    net->info.device = fv_engine_device(engine);
    net->info.precision = precisions[fv_engine_precision(engine)];
    net->info.category = *category ? category : "person";
    log_line(FVC_LOG_INFO, "%s runs %s on %s in %s", net_kinds[net->kind].name,
             net->info.model_path, net->info.device, net->info.precision);
}

static fv_status create(fvc_net *net, const fvc_args *args, fv_error *err)
{
    TRY(args_check(args, 1u << net->kind, err));
    TRY(choose_network(net->kind, args, &net->choice, err));
    net->info.model_path = net->choice.model.text;
    net->info.prototxt_path = net->choice.prototxt.text;
    net->info.name = file_name(net->info.model_path);
    net->field.format = FVC_GRAY32F;

    TRY(net_load(net, args, err));
    TRY(settings_read(net, args, err));
    const bool has_field = net->kind == FVC_DEPTHNET || net->kind == FVC_BACKGROUNDNET;
    if (!has_field)
        TRY(classes_load(net, err));
    if (net->kind == FVC_ACTIONNET)
        TRY(fv_history_create(net->task, &net->clip, err));
    announce(net);
    if (has_fixed_size(net))
        TRY(warm_up(net, err));
    if (!has_field || !net->info.grid_width)
        return FV_OK;
    return picture_reshape(&net->field, net->info.grid_width, net->info.grid_height, FVC_GRAY32F,
                           err);
}

fv_status fvc_net_create(fvc_net_kind kind, const fvc_args *args, fvc_net **out, fv_error *err)
{
    *out = NULL;
    if ((unsigned)kind >= NET_KIND_COUNT)
        return FAIL(err, FV_ERR_ARGUMENT, "unknown kind of network %d", (int)kind);
    fvc_net *net = calloc(1, sizeof *net);
    if (!net)
        return OUT_OF_MEMORY(err);
    net->kind = kind;
    log_adopt_library();
    const fv_status status = create(net, args, err);
    if (status == FV_OK)
        *out = net;
    else
        fvc_net_destroy(net);
    return status;
}

static void drop_results(fvc_net *net)
{
    while (net->results.count)
        fv_result_destroy(((fv_result **)net->results.items)[--net->results.count]);
}

void fvc_net_destroy(fvc_net *net)
{
    if (!net)
        return;
    drop_results(net);
    classes_free(net);
    free(net->results.items);
    free(net->answers.items);
    free(net->keypoints.items);
    free(net->links.items);
    free(net->scores.items);
    free(net->tracker.tracks.items);
    fvc_release(net->field.data);
    fvc_release(net->grid.data);
    fvc_font_close(net->font);
    fv_context_destroy(net->profiler);
    fv_history_destroy(net->clip);
    fv_task_destroy(net->task);
    fv_model_destroy(net->model);
    json_decref(net->description);
    json_decref(net->topology);
    json_decref(net->choice.entry);
    free(net);
}

const fvc_net_info *fvc_net_get_info(const fvc_net *net)
{
    return &net->info;
}

fv_status net_require(const fvc_net *net, unsigned kinds, fv_error *err)
{
    if (kinds & 1u << net->kind)
        return FV_OK;
    return FAIL(err, FV_ERR_ARGUMENT, "this call is not for a %s", net_kinds[net->kind].name);
}

fv_status net_end_stage(fvc_net *net, net_stage stage, fv_status status)
{
    const double now = clock_seconds();
    net->ms[stage] += 1e3 * (now - net->stage_start);
    net->stage_start = now;
    return status;
}

/* Layers are timed in a run of their own, as timing them would slow the frame's. */
static fv_status print_layer_times(fvc_net *net, fv_error *err)
{
    const fv_bench_options options = {sizeof options, -1, -1, .runs = 1, .profile = true};
    char *text;
    json_t *report, *event;
    size_t index;
    if (!net->profiler)
        TRY(fv_context_create((fv_engine *)fv_task_engine(net->task), &net->profiler, err));
    TRY(fv_context_bench(net->profiler, &options, &text, err));
    TRY(report_parse(text, &report, err));
    double total = 0;
    json_array_foreach(json_object_get(report, "traceEvents"), index, event) {
        const double ms = report_number(event, "dur") / 1e3;
        fvc_log_printf(FVC_LOG_VERBOSE, TRT "layer %s - %f ms\n", report_text(event, "name"), ms);
        total += ms;
    }
    fvc_log_printf(FVC_LOG_VERBOSE, TRT "layer network time - %f ms\n", total);
    json_decref(report);
    return FV_OK;
}

static fv_status run(fvc_net *net, const fvc_picture *pictures, fv_image **images, size_t count,
                     fv_error *err)
{
    const bool shares_device = strcmp(net->info.device, "cuda:0") == 0;
    for (size_t i = 0; i < count; i++) {
        const fv_result *none = NULL;
        TRY(LIST_APPEND(&net->results, none, err));
        TRY(fvc_picture_view(&pictures[i], shares_device, &images[i], err));
    }
    net_end_stage(net, STAGE_PRE, FV_OK);
    TRY(fv_task_run(net->task, (const fv_image *const *)images, net->clip ? &net->clip : NULL,
                    count, net->results.items, err));
    net_end_stage(net, STAGE_NETWORK, FV_OK);
    net->info.network_ms = (float)net->ms[STAGE_NETWORK];
    note_grid(net, net_result(net, 0));

    if (net->settings.profile && print_layer_times(net, err) != FV_OK) {
        log_line(FVC_LOG_WARNING, "the layers cannot be timed: %s", err->message);
        net->settings.profile = 0;
    }
    net->stage_start = clock_seconds();
    return FV_OK;
}

fv_status net_run(fvc_net *net, const fvc_picture *pictures, size_t count, fv_error *err)
{
    drop_results(net);
    net->answers.count = 0;
    memset(net->ms, 0, sizeof net->ms);
    net->stage_start = clock_seconds();
    if (!count)
        return FV_OK;
    fv_image **images = calloc(count, sizeof(fv_image *));
    if (!images)
        return OUT_OF_MEMORY(err);
    const fv_status status = run(net, pictures, images, count, err);
    for (size_t i = 0; i < count; i++)
        fv_image_destroy(images[i]);
    free(images);
    return status;
}

const fv_result *net_result(const fvc_net *net, size_t index)
{
    return index < net->results.count ? ((fv_result **)net->results.items)[index] : NULL;
}

fv_status net_begin_drawing(fvc_net *net, unsigned kinds, const fvc_picture *input,
                            const fvc_picture *output, fv_error *err)
{
    TRY(net_require(net, kinds, err));
    net->stage_start = clock_seconds();
    return input && input->data != output->data ? fvc_convert(input, output, NULL, err) : FV_OK;
}

fv_status net_choose_font(fvc_net *net, int width, fv_error *err)
{
    const float size = fvc_font_size_for(width);
    if (net->font && net->font_size == size)
        return FV_OK;
    fvc_font_close(net->font);
    net->font = NULL;
    net->font_size = size;
    return fvc_font_open(NULL, size, &net->font, err);
}

static void print_time(const char *name, double ms, double gpu_ms)
{
    fvc_log_printf(FVC_LOG_INFO, TRT "%-12s  CPU %9.5fms  CUDA %9.5fms\n", name, ms, gpu_ms);
}

void fvc_net_print_times(const fvc_net *net)
{
    static const char *const names[] = {"Pre-Process", "Network", "Post-Process", "Visualize"};
    const double gpu_ms = strcmp(net->info.device, "cpu") != 0 ? net->ms[STAGE_NETWORK] : 0;
    double total = 0;
    fvc_log_printf(FVC_LOG_INFO, "\n" RULE TRT "Timing Report %s\n" RULE, net->info.model_path);
    for (net_stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (net->ms[stage] > 0)
            print_time(names[stage], net->ms[stage], stage == STAGE_NETWORK ? gpu_ms : 0);
        total += net->ms[stage];
    }
    print_time("Total", total, gpu_ms);
    fvc_log(FVC_LOG_INFO, RULE "\n");
}
