/* What masks, depths and mattes share: the device makes them at each image's own size. */
#include "tasks/batch.h"
#include "tasks/palette.h"

/* From an image's pixels to the cells of a map over an input `side` pixels long. */
static fv_sampling map_axis(const fv_placement *placement, int axis, fv_alignment alignment,
                            int cells, int side)
{
    const double scale = placement->scaled[axis] / placement->pixels[axis];
    const double first_centre = scale / 2 + placement->shift[axis];
    const double density = alignment == FV_ALIGN_CENTRES && side > 1 ? (cells - 1.0) / (side - 1)
                                                                     : (double)cells / side;
    const double origin =
        alignment == FV_ALIGN_EDGES ? first_centre * density - 0.5 : (first_centre - 0.5) * density;
    return (fv_sampling){(float)(scale * density), (float)origin};
}

/* How many of a map's own cells lie over the image, and from which one on. */
static int raw_axis(const fv_placement *placement, int axis, int cells, int side, fv_sampling *out)
{
    const double density = (double)cells / side;
    *out = (fv_sampling){1, (float)round(placement->shift[axis] * density)};
    return (int)fmin(fmax(round(placement->scaled[axis] * density), 1), INT32_MAX);
}

static void aim(const fv_batch *batch, int image, fv_resample_job *job)
{
    const fv_outputs *outputs = &batch->outputs;
    const fv_output *output = batch->match.roles[0];
    const fv_placement *placement = &batch->placements[image];
    const fv_result *result = batch->results[image];
    const fv_grid map = job->source = fv_output_grid(outputs, output, image);
    if (batch->description->raw) {
        job->nearest = true;
        job->width = raw_axis(placement, 0, map.width, outputs->width, &job->x);
        job->height = raw_axis(placement, 1, map.height, outputs->height, &job->y);
    } else {
        job->x = map_axis(placement, 0, output->alignment, map.width, outputs->width);
        job->y = map_axis(placement, 1, output->alignment, map.height, outputs->height);
        job->width = result->width;
        job->height = result->height;
    }
}

static bool wants_paint(const fv_recipe *recipe)
{
    const fv_task_kind kind = recipe->decoder->kind;
    return recipe->will_draw && !recipe->description.raw &&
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
    fv_result *result = batch->results[image];
    aim(batch, image, job);
    FV_TRY(fv_frame_check_size(job->width, job->height, err));
    const fv_shape shape = FV_SHAPE(job->height, job->width);
    FV_TRY(fv_batch_target(batch, &batch->workspace->answers, fv_shape_bytes(&shape, job->dtype),
                           &result->map_block, &job->out, err));
    result->map = (fv_tensor){job->dtype, FV_MEMORY_HOST, shape, result->map_block->data};
    FV_TRY(batch->stream->device->frame->resample(batch->stream, job, err));
    FV_TRY(fv_batch_bring(batch, result->map_block, job->out, err));
    return wants_paint(batch->recipe) ? paint(batch, image, job->out, err) : FV_OK;
}

fv_status fv_batch_resample(fv_batch *batch, fv_resample_job job, fv_error *err)
{
    const fv_output *map = batch->match.roles[0];
    /* Class ids are made real in the graph, which needs their shape. */
    if (map->tensor.dtype != FV_F32 && map->tensor.dtype != FV_F16)
        return fv_fail(err, FV_ERR_UNSUPPORTED, "the map %s is %s, and only a run tells its shape",
                       map->name, fv_dtype_name(map->tensor.dtype));
    job.nearest |= batch->description->upsample == FV_FILTER_NEAREST;
    for (int image = 0; image < batch->count; image++)
        FV_TRY(resample_image(batch, image, &job, err));
    return batch->stream->ops->wait(batch->stream, err);
}
