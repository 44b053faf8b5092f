#include "engine/buffer.h"

fv_status fv_buffer_reserve(fv_buffer *buffer, fv_device *device, size_t size, fv_error *err)
{
    if (buffer->data && size <= buffer->size)
        return FV_OK;
    fv_buffer_free(buffer, device);
    void *data;
    FV_TRY((buffer->is_staging ? device->ops->allocate_staging : device->ops->allocate)(
        device, size + FV_BUFFER_ALIGNMENT, &data, err));
    buffer->data = data;
    buffer->size = size;
    return FV_OK;
}

void fv_buffer_free(fv_buffer *buffer, fv_device *device)
{
    if (buffer->data)
        (buffer->is_staging ? device->ops->free_staging : device->ops->free)(device, buffer->data);
    buffer->data = NULL;
    buffer->size = 0;
}
