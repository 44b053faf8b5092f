/* Memory for decoders, and the way down from the device. */
#include "tasks/batch.h"

#include <stdlib.h>

#include "engine/context.h"

void fv_slab_free(fv_slab *slab, fv_device *device)
{
    if (slab->data)
        device->ops->free(device, slab->data);
    *slab = (fv_slab){0};
}

fv_status fv_slab_reserve(fv_slab *slab, fv_stream *stream, size_t size, fv_error *err)
{
    if (size <= slab->size)
        return FV_OK;
    FV_TRY(stream->ops->wait(stream, err));
    fv_slab_free(slab, stream->device);
    FV_TRY(stream->device->ops->allocate(stream->device, size, &slab->data, err));
    slab->size = size;
    return FV_OK;
}

void fv_workspace_free(fv_workspace *workspace, fv_device *device)
{
    fv_slab_free(&workspace->pixels, device);
    fv_slab_free(&workspace->candidates, device);
    fv_slab_free(&workspace->scratch, device);
    fv_slab_free(&workspace->answers, device);
    fv_slab_free(&workspace->painted, device);
    fv_slab_free(&workspace->anchors, device);
    free(workspace->host_anchors);
}

fv_status fv_batch_download(fv_batch *batch, int role, fv_output *out, fv_error *err)
{
    *out = *batch->match.roles[role];
    fv_tensor host;
    const size_t index = (size_t)(batch->match.roles[role] - batch->outputs.at);
    FV_TRY(fv_context_output(batch->context, index, FV_MEMORY_HOST, &host, err));

    const int64_t count = fv_shape_count(&host.shape);
    float *values = host.data;
    if (host.dtype != FV_F32) {
        if (!(values = FV_ARENA_NEW(&batch->arena, float, (size_t)count + 1)))
            return fv_out_of_memory(err);
        for (int64_t i = 0; i < count; i++)
            values[i] = (float)fv_load_real(host.data, host.dtype, i);
    }
    out->tensor = (fv_tensor){FV_F32, FV_MEMORY_HOST, host.shape, values};
    return FV_OK;
}

fv_status fv_batch_target(fv_batch *batch, fv_slab *slab, size_t size, fv_block **block,
                          void **target, fv_error *err)
{
    const bool in_place = batch->stream->device->is_host || batch->stream->device->is_integrated;
    if (!in_place)
        FV_TRY(fv_slab_reserve(slab, batch->stream, size, err));
    FV_TRY(fv_block_take(batch->recipe, size, block, err));
    *target = in_place ? (*block)->data : slab->data;
    return FV_OK;
}

fv_status fv_batch_bring(fv_batch *batch, fv_block *block, const void *target, fv_error *err)
{
    if (target == block->data)
        return FV_OK;
    return batch->stream->ops->copy(batch->stream, FV_TO_HOST, block->data, target, block->size,
                                    err);
}
