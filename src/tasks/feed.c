/* The way up: 8-bit pixels to the device, and from there into the network's input. */
#include "base/arith.h"
#include "engine/context.h"
#include "tasks/history.h"

static bool needs_upload(const fv_batch *batch, const fv_image *image)
{
    const fv_device *device = batch->stream->device;
    const bool is_mapped = device->is_integrated && image->staged_for == device;
    return image->frame.memory == FV_MEMORY_HOST && !device->is_host && !is_mapped;
}

static size_t plane_room(const fv_frame *frame, int plane)
{
    return (size_t)fv_round_up((int64_t)fv_frame_plane_span(frame, plane), FV_BUFFER_ALIGNMENT);
}

static fv_status reserve_pixels(fv_batch *batch, const fv_image *const *images, fv_error *err)
{
    size_t size = 0;
    for (int i = 0; i < batch->count; i++)
        for (int plane = 0; plane < fv_frame_plane_count(&images[i]->frame); plane++)
            size += needs_upload(batch, images[i]) ? plane_room(&images[i]->frame, plane) : 0;
    return fv_slab_reserve(&batch->workspace->pixels, batch->stream, size, err);
}

/* Moves the frame's planes to the device at `*next`, which steps past them. */
static fv_status upload(fv_stream *stream, fv_frame *frame, uint8_t **next, fv_error *err)
{
    for (int plane = 0; plane < fv_frame_plane_count(frame); plane++) {
        FV_TRY(stream->ops->copy(stream, FV_TO_DEVICE, *next, frame->planes[plane],
                                 fv_frame_plane_span(frame, plane), err));
        frame->planes[plane] = *next;
        *next += plane_room(frame, plane);
    }
    return FV_OK;
}

static fv_tensor image_input(const fv_batch *batch)
{
    const fv_input *input = &batch->recipe->input;
    fv_tensor tensor = fv_context_input(batch->context, input->index);
    tensor.shape = fv_input_batched_shape(input, &tensor);
    return tensor;
}

static fv_status feed_image(fv_batch *batch, int image, fv_error *err)
{
    const fv_input *input = &batch->recipe->input;
    const fv_tensor tensor = image_input(batch);
    fv_preprocess_job job = {
        .source = batch->pixels[image],
        .out = fv_input_grid(input, &tensor.shape, tensor.data, image, 0),
    };
    FV_TRY(fv_input_place(batch->description, &job, &batch->placements[image], err));

    fv_history *history = batch->histories ? batch->histories[image] : NULL;
    if (history && input->frame_axis)
        return fv_history_feed_clip(history, batch->stream, &job, &tensor.shape, err);
    /* To a model of clips, a photo is a clip in which nothing moves. */
    for (int frame = 0; frame < input->frames; frame++) {
        job.out = fv_input_grid(input, &tensor.shape, tensor.data, image, frame);
        FV_TRY(batch->stream->device->frame->preprocess(batch->stream, &job, err));
    }
    return FV_OK;
}

/* A fixed batch runs whole, and garbage in its idle part could pass for an overflow. */
static fv_status fill_idle_images(fv_batch *batch, fv_error *err)
{
    const fv_tensor tensor = image_input(batch);
    const size_t size = fv_shape_bytes(&tensor.shape, tensor.dtype) / (size_t)tensor.shape.dims[0];
    for (int64_t image = batch->count; image < tensor.shape.dims[0]; image++)
        FV_TRY(batch->stream->ops->copy(batch->stream, FV_ON_DEVICE,
                                        (char *)tensor.data + (size_t)image * size, tensor.data,
                                        size, err));
    return FV_OK;
}

/* A mask says which pixels are real; to the network, all are. */
static fv_status fill_mask(fv_batch *batch, size_t index, fv_error *err)
{
    const fv_tensor mask = fv_context_input(batch->context, index);
    const size_t size = fv_shape_bytes(&mask.shape, mask.dtype);
    void *ones = fv_arena_alloc(&batch->arena, size, 1);
    if (!ones)
        return fv_out_of_memory(err);
    for (int64_t i = fv_shape_count(&mask.shape); i-- > 0;)
        fv_store_real(ones, mask.dtype, i, 1);
    return batch->stream->ops->copy(batch->stream, FV_TO_DEVICE, mask.data, ones, size, err);
}

fv_status fv_batch_feed(fv_batch *batch, const fv_image *const *images, fv_error *err)
{
    FV_TRY(reserve_pixels(batch, images, err));
    uint8_t *next = batch->workspace->pixels.data;
    for (int i = 0; i < batch->count; i++) {
        fv_frame frame = images[i]->frame;
        if (needs_upload(batch, images[i]))
            FV_TRY(upload(batch->stream, &frame, &next, err));
        batch->pixels[i] = fv_frame_pixels(&frame);
        FV_TRY(feed_image(batch, i, err));
    }

    for (size_t i = 0; i < fv_model_input_count(batch->recipe->model); i++)
        if (i != batch->recipe->input.index)
            FV_TRY(fill_mask(batch, i, err));
    return fill_idle_images(batch, err);
}
