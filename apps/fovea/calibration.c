#include "calibration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/paths.h"
#include "common/report.h"
#include "fovea/calibrate.h"
#include "fovea/private/media.h"
#include "inputs.h"
#include "network.h"

static text_list sources;
static const char *cache;
static int method;
static double max_drift;
static bool as_json;

const flag_group calibration_flags = {
    "INT8",
    (const flag[]){
        {"--calibrate", "IMAGES", flag_texts, &sources,
         "a folder, a pattern, a photo or an input .npy; may be repeated"},
        {"--calibration-cache", "FILE", flag_text, &cache, "take the scales from TensorRT's cache"},
        {"--method", "auto|entropy|percentile|min-max", flag_choice, &method,
         "of choosing ranges; auto is percentile"},
        {"--max-drift", "SHARE", flag_positive, &max_drift,
         "keep layers in float until the heads err less (0.05)"},
        {"--json", NULL, flag_switch, &as_json, "print the calibration's report as JSON"},
        {0},
    },
};

typedef struct material {
    fv_source *source;
    text_list photos;
    tensor_list arrays;
} material;

static fv_status add_source(material *given, const char *path, fv_error *err)
{
    if (!has_extension(path, "npy"))
        return given->source ? fv_source_add_photos(given->source, path, err)
                             : fv_source_open(path, NULL, &given->source, err);
    TRY(fv_tensor_load(path, &given->arrays.items[given->arrays.count], err));
    given->arrays.count++;
    return FV_OK;
}

static fv_status gather(const fv_model *model, material *given, fv_error *err)
{
    if (!(given->arrays.items = calloc(sources.count + 1, sizeof(fv_tensor))))
        return OUT_OF_MEMORY(err);
    for (size_t i = 0; i < sources.count; i++)
        TRY(add_source(given, sources.items[i], err));
    const char *path;
    for (size_t i = 0; given->source && (path = fv_source_photo(given->source, i)); i++)
        TRY(text_list_append(&given->photos, path, err));
    if (given->source && given->photos.count == 0)
        return FAIL(err, FV_ERR_ARGUMENT, "--calibrate takes photos, not video");
    size_t inputs = fv_model_input_count(model);
    if (inputs == 0 || given->arrays.count % inputs != 0)
        return FAIL(err, FV_ERR_SHAPE, "%zu arrays are not whole samples for a model of %zu inputs",
                    given->arrays.count, inputs);
    return FV_OK;
}

static void print_drifts(const char *heading, const json_t *list)
{
    size_t index;
    const json_t *item;
    json_array_foreach(list, index, item)
        printf("%-12s%5.1f%%  %s\n", heading, 100 * report_number(item, "drift"),
               report_text(item, "layers"));
}

static void print_report(const json_t *report)
{
    printf("ranges      %.0f tensors, by %s\n", report_number(report, "tensors"),
           report_text(report, "method"));
    if (report_number(report, "samples") == 0) {
        printf(
            "drift       not measured; add --calibrate IMAGES to keep sensitive layers in float\n");
        return;
    }
    printf("samples     %.0f\n", report_number(report, "samples"));
    printf("layers      %.0f in INT8, %zu kept in float for their drift\n",
           report_number(report, "integer_layer_count"),
           json_array_size(json_object_get(report, "kept")));
    printf("drift       %5.1f%%  (%.1f%% with none kept)\n", 100 * report_number(report, "drift"),
           100 * report_number(report, "drift_with_none_kept"));
    print_drifts("head", json_object_get(report, "heads"));
    print_drifts("kept", json_object_get(report, "kept"));
}

/* Calibration makes engines of its own before the one that is saved, and each names its device. */
static void log_notes_once(void *user, fv_log_level level, const char *message)
{
    (void)user;
    static char said[4096];
    if (level == FV_LOG_INFO) {
        if (strstr(said, message))
            return;
        const size_t used = strlen(said);
        snprintf(said + used, sizeof said - used, "%s\n", message);
    }
    console_log(level, "%s", message);
}

static fv_status calibrate(fv_model **model, const material *given, fv_error *err)
{
    fv_set_log(log_notes_once, NULL);
    fv_engine_options engine = engine_options();
    fv_task_options options = shaped_task_options(*model);
    options.engine = &engine;
    fv_calibration calibration = {
        .size = sizeof calibration,
        .photos = given->photos.items,
        .photo_count = given->photos.count,
        .samples = given->arrays.items,
        .sample_count = given->arrays.count / fv_model_input_count(*model),
        .cache = cache,
        .method = (fv_calibration_method)method,
        .max_drift = max_drift,
    };
    fv_model *calibrated;
    char *text;
    TRY(fv_model_calibrate(*model, &options, &calibration, &calibrated, &text, err));
    fv_model_destroy(*model);
    *model = calibrated;

    json_t *report;
    TRY(report_parse(text, &report, err));
    console_clear();
    (as_json ? report_print : print_report)(report);
    json_decref(report);
    return FV_OK;
}

fv_status calibrate_as_asked(fv_model **model, fv_error *err)
{
    if (!sources.count && (method || max_drift > 0))
        return FAIL(err, FV_ERR_ARGUMENT, "--method and --max-drift need --calibrate IMAGES");
    if (!sources.count && !cache) {
        if (as_json)
            console_log(FV_LOG_WARNING, "--json has no effect without a calibration to report");
        return FV_OK;
    }
    fv_precision precision = engine_options().precision;
    if (precision != FV_PRECISION_AUTO && precision != FV_PRECISION_INT8)
        return FAIL(err, FV_ERR_ARGUMENT,
                    "calibration is for INT8, but --precision asks for another");

    material given = {0};
    fv_status status = gather(*model, &given, err);
    if (status == FV_OK)
        status = calibrate(model, &given, err);
    free_tensors(&given.arrays);
    free(given.photos.items);
    fv_source_destroy(given.source);
    return status;
}
