/* Memory that only ever grows, so that a steady state allocates nothing. */
#ifndef FV_ENGINE_BUFFER_H
#define FV_ENGINE_BUFFER_H

#include "backend/device.h"

/* Zero it to start, and set `is_staging` for host memory that the device copies fast. */
typedef struct fv_buffer {
    void *data;
    size_t size;
    bool is_staging;
} fv_buffer;

/* Makes room for `size` bytes and for a tactic's reads past them. Growing loses the contents. */
fv_status fv_buffer_reserve(fv_buffer *buffer, fv_device *device, size_t size, fv_error *err);
void fv_buffer_free(fv_buffer *buffer, fv_device *device);

#endif
