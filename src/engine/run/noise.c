/* Input for reports, when the caller has none. */
#include <stdlib.h>

#include "engine/run/state.h"

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 16;
}

/* The sum of four uniform numbers is near enough to normal, and far cheaper. */
static double next_normal(uint64_t *state)
{
    const uint64_t bits = next_random(state);
    const uint64_t sum = (bits & 4095) + (bits >> 12 & 4095) + (bits >> 24 & 4095) + (bits >> 36);
    return ((double)sum - 8190) * (1.7320508 / 4096);
}

static void fill(void *data, fv_dtype dtype, int64_t count, uint64_t *state)
{
    const bool is_pixels = dtype == FV_U8 || dtype == FV_I8;
    for (int64_t i = 0; i < count; i++) {
        if (fv_dtype_is_float(dtype))
            fv_store_real(data, dtype, i, next_normal(state));
        else
            fv_store_int(data, dtype, i, is_pixels ? (int64_t)(next_random(state) >> 40) : 0);
    }
}

fv_status fv_context_load_noise(fv_context *context, fv_error *err)
{
    FV_TRY(fv_context_ensure_plan(context, err));
    fv_stream *stream = context->runner.stream;
    FV_TRY(stream->ops->wait(stream, err));
    uint64_t state = 1;
    for (int i = 0; i < context->input_count; i++) {
        const fv_tensor input = fv_context_input(context, (size_t)i);
        const size_t size = fv_shape_bytes(&input.shape, input.dtype);
        if (stream->device->is_host || size == 0) {
            fill(input.data, input.dtype, fv_shape_count(&input.shape), &state);
            continue;
        }
        void *noise = malloc(size);
        if (!noise)
            return fv_out_of_memory(err);
        fill(noise, input.dtype, fv_shape_count(&input.shape), &state);
        const fv_status status =
            stream->device->ops->upload(stream->device, input.data, noise, size, err);
        free(noise);
        FV_TRY(status);
    }
    return FV_OK;
}
