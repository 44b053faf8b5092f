/* The public side of calibration: where its samples and ranges come from. */
#include "engine/int8/calibrate.h"

#include <stdlib.h>
#include <string.h>

#include "base/float_state.h"
#include "base/log.h"
#include "base/options.h"
#include "engine/int8/integers.h"
#include "tasks/calibration_cache.h"
#include "tasks/task.h"

typedef struct album {
    fv_task *task;
    const char **paths; /* of the photos that are of use */
    size_t count;
    fv_size tried; /* the last input size that the network has run at */
} album;

static fv_status load_photo(void *user, size_t index, fv_context *context, fv_error *err)
{
    const album *photos = user;
    fv_image *image;
    FV_TRY(fv_image_load(photos->paths[index], &image, err));
    fv_arena arena = {0};
    fv_tensor *inputs;
    fv_status status = fv_task_inputs_for(photos->task, image, &arena, &inputs, err);
    if (status == FV_OK)
        status = fv_context_load(context, inputs, (size_t)context->input_count, err);
    else
        fv_error_prefix(err, "%s", photos->paths[index]);
    fv_arena_free(&arena);
    fv_image_destroy(image);
    return status;
}

static bool is_blank(const fv_frame *frame)
{
    enum {
        RGB_BYTES = 3
    };
    const uint8_t *top = frame->planes[0];
    const size_t row_bytes = (size_t)frame->width * RGB_BYTES;
    bool is_even = memcmp(top, top + RGB_BYTES, row_bytes - RGB_BYTES) == 0;
    for (size_t y = 1; is_even && y < (size_t)frame->height; y++)
        is_even = memcmp(top, top + y * frame->strides[0], row_bytes) == 0;
    return is_even;
}

/* Where the input follows the photo's size, only a run shows that it is within the limits. */
static fv_status try_size(album *photos, const fv_image *image, fv_error *err)
{
    fv_task *task = photos->task;
    fv_size size = {image->frame.width, image->frame.height};
    FV_TRY(fv_input_size_for(&task->recipe->input, &task->description, size, &size, err));
    if (size.width == photos->tried.width && size.height == photos->tried.height)
        return FV_OK;
    fv_result *result;
    FV_TRY(fv_task_run(task, &image, NULL, 1, &result, err));
    fv_result_destroy(result);
    photos->tried = size;
    return FV_OK;
}

static fv_status check_photo(album *photos, const char *path, fv_error *err)
{
    fv_image *image;
    FV_TRY(fv_image_load(path, &image, err));
    fv_status status;
    /* A blank photo drives a network far less than a real one, and shows no drift. */
    if (is_blank(&image->frame))
        status = fv_fail(err, FV_ERR_ARGUMENT, "%s is all one colour", path);
    else if ((status = try_size(photos, image, err)) != FV_OK)
        fv_error_prefix(err, "%s", path);
    fv_image_destroy(image);
    return status;
}

static fv_status open_album(const fv_model *model, fv_task_options options,
                            const fv_calibration *calibration, album *photos, fv_error *err)
{
    fv_engine_options engine = *options.engine;
    engine.precision = FV_PRECISION_FP32;
    engine.tuning = FV_TUNE_OFF;
    options.engine = &engine;
    FV_TRY(fv_task_create(model, &options, &photos->task, err));

    const size_t count = calibration->photo_count;
    if (!(photos->paths = calloc(count, sizeof *photos->paths)))
        return fv_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        fv_log(FV_LOG_PROGRESS, "calibrating: reading photo %zu of %zu", i + 1, count);
        fv_error problem;
        if (!calibration->photos[i])
            return fv_fail(err, FV_ERR_ARGUMENT, "the path of photo %zu is NULL", i);
        if (check_photo(photos, calibration->photos[i], &problem) == FV_OK)
            photos->paths[photos->count++] = calibration->photos[i];
        else if (problem.status == FV_ERR_MEMORY || problem.status == FV_ERR_DEVICE)
            return fv_fail(err, problem.status, "%s", problem.message);
        else
            fv_log(FV_LOG_WARNING, "left out of the calibration: %s", problem.message);
    }
    if (photos->count == 0)
        return fv_fail(err, FV_ERR_ARGUMENT, "none of the %zu photos can be used", count);
    return FV_OK;
}

static fv_status load_sample(void *user, size_t index, fv_context *context, fv_error *err)
{
    const fv_tensor *samples = user;
    const size_t count = (size_t)context->input_count;
    const fv_status status = fv_context_load(context, samples + index * count, count, err);
    if (status != FV_OK)
        fv_error_prefix(err, "sample %zu", index + 1);
    return status;
}

static fv_status check(const fv_model *model, const fv_calibration *calibration, fv_error *err)
{
    const size_t photos = calibration->photo_count, samples = calibration->sample_count;
    if (!model || (photos && !calibration->photos) || (samples && !calibration->samples))
        return fv_fail(err, FV_ERR_ARGUMENT, "the model, the photos or the samples are NULL");
    if ((photos && samples) || (!photos && !samples && !calibration->cache))
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "calibration needs either photos or samples, or a cache");
    if ((unsigned)calibration->method > FV_CALIBRATE_MIN_MAX)
        return fv_fail(err, FV_ERR_ARGUMENT, "%d is no method of calibration", calibration->method);
    if (!(calibration->max_drift >= 0))
        return fv_fail(err, FV_ERR_ARGUMENT, "the drift cannot be held to %g",
                       calibration->max_drift);
    if (fv_is_quantised(model->graph))
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "the model is quantised already, and runs in INT8 with no calibration");
    return FV_OK;
}

static fv_status calibrate(fv_model *model, const fv_task_options *options,
                           const fv_calibration *calibration, album *photos, char **json,
                           fv_error *err)
{
    fv_samples samples = {calibration->sample_count, load_sample, (void *)calibration->samples};
    if (calibration->cache)
        FV_TRY(fv_calibration_cache_read(calibration->cache, model->graph, &model->calibration,
                                         &model->choices.ranges, err));
    if (calibration->photo_count > 0) {
        FV_TRY(open_album(model, *options, calibration, photos, err));
        samples = (fv_samples){photos->count, load_photo, photos};
    }
    return fv_calibrate(model, options->engine, calibration, &samples, json, err);
}

fv_status fv_model_calibrate(const fv_model *model, const fv_task_options *given_options,
                             const fv_calibration *given, fv_model **out, char **json,
                             fv_error *err)
{
    *out = NULL;
    if (json)
        *json = NULL;
    fv_task_options options;
    fv_engine_options engine;
    fv_calibration calibration;
    FV_TRY(fv_options_read(given_options, &options, sizeof options, err));
    FV_TRY(fv_options_read(options.engine, &engine, sizeof engine, err));
    FV_TRY(fv_options_read(given, &calibration, sizeof calibration, err));
    FV_TRY(check(model, &calibration, err));
    options.engine = &engine;

    fv_model *made = fv_model_share(model);
    if (!made)
        return fv_out_of_memory(err);
    album photos = {0};
    FV_DEFAULT_FLOAT_STATE;
    const fv_status status = calibrate(made, &options, &calibration, &photos, json, err);
    fv_task_destroy(photos.task);
    free(photos.paths);
    if (status == FV_OK)
        *out = made;
    else
        fv_model_destroy(made);
    return status;
}
