/* From images to results: gathers batches, and takes each through the network and its decoder. */
#include <string.h>

#include "base/arith.h"
#include "base/float_state.h"
#include "base/limits.h"
#include "base/log.h"
#include "engine/context.h"
#include "tasks/history.h"
#include "tasks/task.h"

static fv_status input_size(const fv_task *task, const fv_image *image, fv_size *out, fv_error *err)
{
    const fv_size photo = {image->frame.width, image->frame.height};
    return fv_input_size_for(&task->recipe->input, &task->description, photo, out, err);
}

/* How many of the first images the network sees at `size`, and can take together. */
static int batch_length(const fv_task *task, const fv_image *const *images, size_t count,
                        fv_size size)
{
    const int most = task->takes_batches ? FV_LIMIT_BATCH : task->recipe->outputs.images;
    int length = 1;
    for (fv_size next; length < fv_min(most, (int64_t)count); length++)
        if (input_size(task, images[length], &next, NULL) != FV_OK || next.width != size.width ||
            next.height != size.height)
            break;
    return length;
}

static fv_status read_outputs(fv_batch *batch, fv_error *err)
{
    for (int i = 0; i < batch->outputs.count; i++)
        FV_TRY(fv_context_output(batch->context, (size_t)i, FV_MEMORY_DEVICE,
                                 &batch->outputs.at[i].tensor, err));
    return FV_OK;
}

static fv_status prepare(fv_batch *batch, fv_error *err)
{
    const fv_recipe *recipe = batch->recipe;
    fv_outputs *outputs = &batch->outputs;
    const size_t input_count = fv_model_input_count(recipe->model);
    fv_shape *shapes = FV_ARENA_NEW(&batch->arena, fv_shape, input_count);
    if (!shapes)
        return fv_out_of_memory(err);
    outputs->images = (int)fv_max(batch->count, recipe->outputs.images);
    fv_input_shapes(&recipe->input, recipe->model, outputs->images,
                    (fv_size){outputs->width, outputs->height}, shapes);
    return fv_context_prepare(batch->context, shapes, input_count, err);
}

static fv_status prepare_larger_batch(fv_batch *batch, fv_error *err)
{
    FV_TRY(prepare(batch, err));
    FV_TRY(read_outputs(batch, err));
    for (int i = 0; i < batch->outputs.count; i++)
        if (fv_dim(&batch->outputs.at[i], 0) != batch->count)
            return fv_fail(err, FV_ERR_SHAPE, "the output %s does not grow with the batch",
                           batch->outputs.at[i].name);
    return FV_OK;
}

/* May shorten the batch to one image. */
static fv_status prepare_what_fits(fv_task *task, fv_batch *batch, fv_error *err)
{
    if (batch->count > batch->recipe->outputs.images) {
        fv_error problem;
        const fv_status status = prepare_larger_batch(batch, &problem);
        if (status != FV_ERR_SHAPE && status != FV_ERR_UNSUPPORTED)
            return status == FV_OK ? FV_OK : fv_fail(err, status, "%s", problem.message);
        fv_log(FV_LOG_INFO, "images run one at a time: %s", problem.message);
        task->takes_batches = false;
        batch->count = 1;
    }
    return prepare(batch, err);
}

static fv_status allocate(fv_batch *batch, fv_error *err)
{
    const size_t count = (size_t)batch->count, output_count = (size_t)batch->outputs.count;
    batch->pixels = FV_ARENA_NEW(&batch->arena, fv_pixels, count);
    batch->placements = FV_ARENA_NEW(&batch->arena, fv_placement, count);
    batch->outputs.at = FV_ARENA_NEW(&batch->arena, fv_output, output_count);
    if (!batch->pixels || !batch->placements || !batch->outputs.at)
        return fv_out_of_memory(err);
    memcpy(batch->outputs.at, batch->recipe->outputs.at, output_count * sizeof(fv_output));
    return FV_OK;
}

static fv_status finish(fv_batch *batch, int image, fv_error *err)
{
    const fv_description *description = batch->description;
    const bool has_boxes = fv_finds_objects(batch->recipe->decoder);
    fv_result *result = batch->results[image];
    if (has_boxes)
        fv_result_unplace(result, &batch->placements[image], batch->box_unit);
    if (description->raw)
        return FV_OK;
    fv_result_rank(result, description->top);
    if (!has_boxes || !description->track || !batch->histories)
        return FV_OK;

    fv_history *history = batch->histories[image];
    if (history)
        return fv_tracker_update(&history->tracker, description, result, err);
    /* The weak boxes were gathered for the videos in this batch. */
    while (result->count &&
           result->entries[result->count - 1].finding.score < description->threshold)
        result->count--;
    return FV_OK;
}

/* Replaces any results that the batch has. */
static fv_status decode(fv_batch *batch, const fv_image *const *images, fv_error *err)
{
    for (int i = 0; i < batch->count; i++) {
        const fv_frame *frame = &images[i]->frame;
        fv_result_destroy(batch->results[i]);
        if (!(batch->results[i] = fv_result_create(batch->recipe, frame->width, frame->height)))
            return fv_out_of_memory(err);
    }
    const fv_recipe *recipe = batch->recipe;
    FV_TRY(read_outputs(batch, err));
    FV_TRY(fv_decoder_match(recipe->decoder, &batch->outputs, &batch->match, err));
    if (batch->match.keypoints != recipe->keypoint_count)
        return fv_fail(err, FV_ERR_SHAPE, "the outputs hold %d keypoints, where %d were expected",
                       batch->match.keypoints, recipe->keypoint_count);
    return recipe->decoder->decode(batch, err);
}

/* FP16 can overflow, and a box or a mask need not show it. */
static fv_status decode_without_overflow(fv_batch *batch, const fv_image *const *images,
                                         fv_error *err)
{
    bool ran_again;
    /* Scores come down in any case, and enter a video's history, which cannot be undone. */
    if (fv_classifies(batch->recipe->decoder)) {
        FV_TRY(fv_context_check(batch->context, true, &ran_again, err));
        return decode(batch, images, err);
    }
    FV_TRY(fv_context_watch(batch->context, err));
    FV_TRY(decode(batch, images, err));
    FV_TRY(fv_context_check(batch->context, false, &ran_again, err));
    return ran_again ? decode(batch, images, err) : FV_OK;
}

static fv_status run_batch(fv_task *task, fv_batch *batch, const fv_image *const *images,
                           fv_error *err)
{
    FV_TRY(allocate(batch, err));
    FV_TRY(prepare_what_fits(task, batch, err));
    FV_TRY(fv_batch_feed(batch, images, err));
    FV_TRY(fv_context_launch(batch->context, err));

    FV_TRY(decode_without_overflow(batch, images, err));
    for (int i = 0; i < batch->count; i++)
        FV_TRY(finish(batch, i, err));
    return FV_OK;
}

/* Runs as many of the images as make one batch, and adds that to `*done`. */
static fv_status run_some(fv_task *task, const fv_image *const *images,
                          fv_history *const *histories, size_t count, fv_result **results,
                          size_t *done, fv_error *err)
{
    fv_size size;
    FV_TRY(input_size(task, images[0], &size, err));
    fv_batch batch = {
        .recipe = task->recipe,
        .description = &task->description,
        .context = task->context,
        .stream = fv_context_stream(task->context),
        .workspace = &task->workspace,
        .outputs = task->recipe->outputs,
        .count = batch_length(task, images, count, size),
        .box_unit = {1, 1},
        .histories = histories,
        .results = results,
    };
    batch.outputs.width = size.width;
    batch.outputs.height = size.height;

    const fv_status status = run_batch(task, &batch, images, err);
    /* Even after a failure, the stream must be done with the caller's memory. */
    if (status != FV_OK)
        batch.stream->ops->wait(batch.stream, NULL);
    fv_arena_free(&batch.arena);
    *done += (size_t)batch.count;
    return status;
}

static fv_status check_arguments(const fv_task *task, const fv_image *const *images,
                                 fv_history *const *histories, size_t count, fv_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!images[i])
            return fv_fail(err, FV_ERR_ARGUMENT, "image %zu is NULL", i);
        if (histories && histories[i] && histories[i]->recipe != task->recipe)
            return fv_fail(err, FV_ERR_ARGUMENT, "history %zu belongs to another task", i);
    }
    return FV_OK;
}

fv_status fv_task_run(fv_task *task, const fv_image *const *images, fv_history *const *histories,
                      size_t count, fv_result **results, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    for (size_t i = 0; i < count; i++)
        results[i] = NULL;
    fv_status status = check_arguments(task, images, histories, count, err);
    for (size_t done = 0; done < count && status == FV_OK;)
        status = run_some(task, images + done, histories ? histories + done : NULL, count - done,
                          results + done, &done, err);

    for (size_t i = 0; i < count && status != FV_OK; i++) {
        fv_result_destroy(results[i]);
        results[i] = NULL;
    }
    return status;
}
