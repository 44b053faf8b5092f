/* What masks, depths and mattes share: the device makes them at each image's own size. */
#include "tasks/batch.h"
#include "tasks/palette.h"

/* From an image's pixels to the cells of a map over an input `side` pixels long. */
static fv_sampling map_axis(const fv_placement *placement, int axis, fv_alignment alignment,
                            int cells, int side)
{
    const double scale = placement->scale[axis];
    const double first_centre = scale / 2 + placement->shift[axis];
    const double density = alignment == FV_ALIGN_CENTRES && side > 1 ? (cells - 1.0) / (side - 1)
                                                                     : (double)cells / side;
    const double origin =
        alignment == FV_ALIGN_EDGES ? first_centre * density - 0.5 : (first_centre - 0.5) * density;
    return (fv_sampling){(float)(scale * density), (float)origin};
}

static bool wants_paint(const fv_recipe *recipe)
{
    const fv_task_kind kind = recipe->decoder->kind;
    return recipe->will_draw &&
           (kind == FV_TASK_SEGMENT || (kind == FV_TASK_MATTE && recipe->background_colour.a));
}

static fv_status paint(fv_batch *batch, int image, const uint8_t *mask, fv_error *err)
{
    fv_result *result = batch->results[image];
    fv_overlay_job job = {.source = batch->pixels[image], .mask = mask};
    fv_mask_palette(batch->recipe, job.palette);

    void *target = NULL;
    FV_TRY(fv_batch_target(batch, &batch->workspace->painted, 3 * result->map_block->size,
                           &result->painted, &target, err));
    job.out = target;
    FV_TRY(batch->stream->device->frame->overlay(batch->stream, &job, err));
    return fv_batch_bring(batch, result->painted, target, err);
}

static fv_status resample_image(fv_batch *batch, int image, fv_resample_job *job, fv_error *err)
{
    const fv_outputs *outputs = &batch->outputs;
    const fv_output *output = batch->match.roles[0];
    const fv_placement *placement = &batch->placements[image];
    fv_result *result = batch->results[image];
    job->source = fv_output_grid(outputs, output, image);
    job->x = map_axis(placement, 0, output->alignment, job->source.width, outputs->width);
    job->y = map_axis(placement, 1, output->alignment, job->source.height, outputs->height);
    job->width = result->width;
    job->height = result->height;

    const fv_shape shape = FV_SHAPE(result->height, result->width);
    FV_TRY(fv_batch_target(batch, &batch->workspace->answers, fv_shape_bytes(&shape, job->dtype),
                           &result->map_block, &job->out, err));
    result->map = (fv_tensor){job->dtype, FV_MEMORY_HOST, shape, result->map_block->data};
    FV_TRY(batch->stream->device->frame->resample(batch->stream, job, err));
    FV_TRY(fv_batch_bring(batch, result->map_block, job->out, err));
    return wants_paint(batch->recipe) ? paint(batch, image, job->out, err) : FV_OK;
}

fv_status fv_batch_resample(fv_batch *batch, fv_resample_job job, fv_error *err)
{
    job.nearest |= batch->description->upsample == FV_UPSAMPLE_NEAREST;
    for (int image = 0; image < batch->count; image++)
        FV_TRY(resample_image(batch, image, &job, err));
    return batch->stream->ops->wait(batch->stream, err);
}
