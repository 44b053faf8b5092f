#include "setup.h"

#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/parse.h"
#include "common/ports.h"
#include "fovea/calibrate.h"
#include "log.h"
#include "options.h"

static fv_status load_source(const char *path, const char *prototxt, fv_model **out, fv_error *err)
{
    fv_model_options options = {
        .size = sizeof options,
        .prototxt = prototxt,
        .outputs = given.outputs.items,
        .output_count = given.outputs.count,
        .input_order = given.uff_nhwc ? FV_INPUT_ORDER_NHWC : FV_INPUT_ORDER_NCHW,
        .random_weights = path == given.deploy,
    };
    return fv_model_load(path, &options, out, err);
}

/* What jetson-inference puts in an engine's name: model.onnx.1.1.7103.GPU.FP16.engine. */
typedef struct engine_name {
    char source[PATH_MAX];
    char precision[8];
} engine_name;

static bool parse_engine_name(const char *path, engine_name *out)
{
    regex_t pattern;
    if (regcomp(&pattern,
                "^(.+\\.(onnx|uff|caffemodel))(\\.[0-9]+){1,3}\\.(GPU|DLA_[01])"
                "\\.(FP32|FP16|INT8)\\.engine$",
                REG_EXTENDED) != 0)
        return false;
    regmatch_t parts[6];
    bool matches = regexec(&pattern, path, COUNT_OF(parts), parts, 0) == 0;
    regfree(&pattern);
    if (matches) {
        snprintf(out->source, sizeof out->source, "%.*s", (int)parts[1].rm_eo, path);
        snprintf(out->precision, sizeof out->precision, "%.4s", path + parts[5].rm_so);
    }
    return matches;
}

static fv_status load_engine(fv_model **out, fv_precision *precision, fv_error *err)
{
    *precision = FV_PRECISION_AUTO;
    fv_status status = fv_model_load(given.load_engine, NULL, out, err);
    engine_name name;
    if (status == FV_OK || !parse_engine_name(given.load_engine, &name) ||
        access(name.source, F_OK) != 0)
        return status;

    log_warning("Fovea cannot read TensorRT engines. It builds %s from its source model, %s",
                given.load_engine, name.source);
    if (strcmp(name.precision, "FP32") == 0)
        *precision = FV_PRECISION_FP32;
    else if (strcmp(name.precision, "INT8") == 0)
        *precision = FV_PRECISION_INT8;
    return load_source(name.source, given.deploy, out, err);
}

/* --fp16 and --best permit a precision and do not demand it, which is what `auto` does. */
static fv_status load_model(fv_model **out, fv_precision *precision, fv_error *err)
{
    if (given.load_engine)
        return load_engine(out, precision, err);
    *precision = given.int8                 ? FV_PRECISION_INT8
                 : given.fp16 || given.best ? FV_PRECISION_AUTO
                                            : FV_PRECISION_FP32;
    if (given.deploy && given.caffemodel)
        return load_source(given.caffemodel, given.deploy, out, err);
    if (given.deploy)
        log_warning("There is no --model, so the weights are random");
    return load_source(model_path(), NULL, out, err);
}

/* The names are cut out of their items in place. */
static fv_status list_layers(text_list *in_fp32, text_list *in_fp16, fv_error *err)
{
    const char *all_others = "";
    for (size_t i = 0; i < given.layer_precisions.count; i++) {
        pair item = split_pair(given.layer_precisions.items[i]);
        char *name = (char *)item.name;
        name[item.name_length] = 0;
        if (strcmp(item.value, "fp32") == 0)
            TRY(text_list_append(in_fp32, name, err));
        else if (strcmp(item.value, "fp16") == 0)
            TRY(text_list_append(in_fp16, name, err));
        else if (strcmp(item.value, "int8") != 0)
            return FAIL(err, FV_ERR_UNSUPPORTED, "layer %s: Fovea has no %s kernels", name,
                        item.value);
        else if (!given.int8 && !given.best)
            return FAIL(err, FV_ERR_ARGUMENT, "layer %s: int8 needs --int8", name);
        all_others = strcmp(name, "*") == 0 ? item.value : all_others;
    }
    size_t in_int8 = given.layer_precisions.count - in_fp32->count - in_fp16->count;
    if ((strcmp(all_others, "fp32") == 0 && in_fp16->count + in_int8 > 0) ||
        (strcmp(all_others, "fp16") == 0 && in_int8 > 0))
        return FAIL(err, FV_ERR_UNSUPPORTED,
                    "--layerPrecisions cannot make exceptions of lower precision to *:%s; name the "
                    "layers that need the higher one",
                    all_others);
    return FV_OK;
}

static fv_status read_calibration_cache(session *self, fv_precision precision,
                                        const fv_engine_options *engine, fv_error *err)
{
    if (precision != FV_PRECISION_INT8 && !given.best) {
        log_warning("--calib has no effect without --int8");
        return FV_OK;
    }
    fv_task_options options = {.size = sizeof options, .engine = engine};
    fv_calibration calibration = {.size = sizeof calibration, .cache = given.calibration_cache};
    fv_model *calibrated;
    TRY(fv_model_calibrate(self->model, &options, &calibration, &calibrated, NULL, err));
    fv_model_destroy(self->model);
    self->model = calibrated;
    return FV_OK;
}

static void choose_cache(void)
{
    struct stat info;
    if (stat(given.timing_cache, &info) == 0 && !S_ISDIR(info.st_mode))
        log_warning("%s is not Fovea's, whose timing cache is a folder; the user's own is used",
                    given.timing_cache);
    else
        setenv("FOVEA_CACHE", given.timing_cache, 1);
}

static fv_status create_engine(session *self, fv_precision precision, fv_error *err)
{
    if (given.timing_cache)
        choose_cache();
    char device[32] = "auto";
    if (given.device >= 0)
        snprintf(device, sizeof device, "cuda:%d", given.device);

    text_list fp32_layers = {0}, fp16_layers = {0};
    fv_status status = list_layers(&fp32_layers, &fp16_layers, err);
    fv_engine_options options = {
        .size = sizeof options,
        .device = device,
        .precision = precision,
        .fp32_layers = fp32_layers.items,
        .fp32_layer_count = fp32_layers.count,
        .float_layers = fp16_layers.items,
        .float_layer_count = fp16_layers.count,
        .timing_only = true,
    };
    if (status == FV_OK && given.calibration_cache)
        status = read_calibration_cache(self, precision, &options, err);
    if (status == FV_OK)
        status = fv_engine_create(self->model, &options, &self->engine, err);
    free(fp32_layers.items);
    free(fp16_layers.items);
    return status;
}

static void report_engine(const fv_engine *engine)
{
    fv_precision precision = fv_engine_precision(engine);
    bool is_on_cpu = strcmp(fv_engine_device(engine), "cpu") == 0;
    log_info("Device: %s", fv_engine_device(engine));
    log_info("Precision: %s", precision == FV_PRECISION_FP32   ? "FP32"
                              : precision == FV_PRECISION_FP16 ? "FP32+FP16"
                              : is_on_cpu                      ? "FP32+INT8"
                                                               : "FP32+FP16+INT8");
    if (given.dla_core >= 0)
        log_warning("Fovea cannot use a DLA, so every layer falls back");
    if (is_on_cpu)
        log_warning("There is no GPU, so this runs on the CPU; \"GPU\" times below are the CPU's");
    if ((given.fp16 || given.best) && precision == FV_PRECISION_FP32)
        log_warning("FP16 is permitted, but this engine runs in FP32");
    if (given.best && precision != FV_PRECISION_INT8)
        log_warning("--best includes INT8 only for a quantised model or with --calib; --int8 times "
                    "it in any case");
}

static void warn_of_unknown_inputs(const fv_model *model, const text_list *shapes)
{
    for (size_t i = 0; i < shapes->count; i++) {
        pair item = split_pair(shapes->items[i]);
        bool is_known = false;
        for (size_t input = 0; input < fv_model_input_count(model); input++)
            is_known |= pair_matches(item, fv_model_input(model, input)->name);
        fv_error unknown;
        if (!is_known &&
            find_input(model, item.name, (size_t)item.name_length, &(size_t){0}, &unknown) != FV_OK)
            log_warning("%s is ignored: %s", shapes->items[i], unknown.message);
    }
}

static fv_status apply_uff_input(const session *self, const char *text, fv_error *err)
{
    char *dims = strchr(strdupa(text), ',');
    for (char *comma = dims; comma; comma = strchr(comma, ','))
        *comma = 'x';
    fv_shape shape;
    if (!dims || !parse_shape(dims + 1, &shape) || shape.rank != 3)
        return FAIL(err, FV_ERR_ARGUMENT, "--uffInput needs NAME,C,H,W, got '%s'", text);
    size_t index;
    TRY(find_input(self->model, text, strcspn(text, ","), &index, err));
    self->shapes[index] = (fv_shape){4, {1, shape.dims[0], shape.dims[1], shape.dims[2]}};
    return FV_OK;
}

static void settle_free_axes(const char *name, fv_shape *shape)
{
    if (shape->rank < 0 || first_free_axis(shape) < 0)
        return;
    for (int axis; (axis = first_free_axis(shape)) >= 0;)
        shape->dims[axis] = 1;
    log_warning("Dynamic dimensions required for input: %s, but no shapes were provided. "
                "Automatically overriding shape to: %s",
                name, format_shape(shape).text);
}

static fv_status choose_shapes(session *self, fv_error *err)
{
    const text_list *by_rank[] = {&given.min_shapes, &given.max_shapes, &given.opt_shapes,
                                  &given.shapes};
    size_t count = fv_model_input_count(self->model);
    if (!(self->shapes = calloc(count + 1, sizeof *self->shapes)))
        return OUT_OF_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        self->shapes[i] = fv_model_input(self->model, i)->shape;
    for (size_t i = 0; i < given.uff_inputs.count; i++)
        TRY(apply_uff_input(self, given.uff_inputs.items[i], err));
    for (size_t list = 0; list < COUNT_OF(by_rank); list++)
        warn_of_unknown_inputs(self->model, by_rank[list]);

    for (size_t i = 0; i < count; i++) {
        const char *name = fv_model_input(self->model, i)->name;
        fv_shape *shape = &self->shapes[i];
        if ((given.batch || given.deploy || given.uff) && shape->rank > 0)
            shape->dims[0] = given.batch ? given.batch : 1;
        for (size_t list = 0; list < COUNT_OF(by_rank); list++) {
            const char *dims = find_value(by_rank[list], name);
            if (dims && !parse_shape(dims, shape))
                *shape = (fv_shape){0}; /* "scalar" */
        }
        settle_free_axes(name, shape);
    }
    return FV_OK;
}

/* The description lets `fovea detect` use the file, but not every network has one. */
static fv_status save_engine(const session *self, fv_error *err)
{
    char *description = NULL;
    fv_set_log(NULL, NULL);
    fv_model_describe(self->model, NULL, &description, NULL);
    log_open(given.verbose);
    fv_status status = fv_engine_save(self->engine, description, given.save_engine, err);
    fv_free(description);
    return status;
}

fv_status open_session(session *out, fv_error *err)
{
    double started = clock_seconds();
    *out = (session){0};
    fv_precision precision;
    TRY(load_model(&out->model, &precision, err));
    TRY(create_engine(out, precision, err));
    report_engine(out->engine);
    TRY(choose_shapes(out, err));
    TRY(fv_context_create(out->engine, &out->context, err));
    TRY(fv_context_prepare(out->context, out->shapes, fv_model_input_count(out->model), err));
    log_info("Engine %s in %g sec.", given.load_engine ? "loaded" : "built",
             clock_seconds() - started);
    return given.save_engine ? save_engine(out, err) : FV_OK;
}

void close_session(session *self)
{
    free(self->shapes);
    fv_context_destroy(self->context);
    fv_engine_destroy(self->engine);
    fv_model_destroy(self->model);
}
