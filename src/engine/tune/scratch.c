#include "engine/tune/scratch.h"

#include "base/arith.h"
#include "base/limits.h"

enum {
    NOISE_WORDS = 4096
};

fv_status fv_scratch_start(fv_scratch *scratch, fv_planner *planner, fv_error *err)
{
    const size_t count = (size_t)planner->storage_count;
    *scratch = (fv_scratch){
        .stream = planner->options->stream,
        .buffers = FV_ARENA_NEW(&planner->scratch, void *, count),
        .sizes = FV_ARENA_NEW(&planner->scratch, size_t, count),
    };
    return scratch->buffers && scratch->sizes ? FV_OK : fv_out_of_memory(err);
}

void fv_scratch_free(fv_scratch *scratch)
{
    fv_buffer_free(&scratch->sources, scratch->stream->device);
    fv_buffer_free(&scratch->targets, scratch->stream->device);
}

/*
 * Zeros would flatter a chip's power draw, and subnormals would stall it. These words are normal
 * numbers whether they are read as float16, or in pairs as float32.
 */
static fv_status fill_with_noise(fv_stream *stream, const fv_buffer *buffer)
{
    uint16_t noise[NOISE_WORDS];
    uint32_t state = 1;
    for (int i = 0; i < NOISE_WORDS; i++) {
        state = state * 1664525u + 1013904223u;
        noise[i] = (uint16_t)((state >> 16 & 0x83ffu) | 0x3800u);
    }
    const int64_t size = (int64_t)buffer->size;
    int64_t filled = fv_min(size, sizeof noise);
    FV_TRY(stream->device->ops->upload(stream->device, buffer->data, noise, (size_t)filled, NULL));
    for (; filled < size; filled *= 2)
        FV_TRY(stream->ops->copy(stream, FV_ON_DEVICE, (char *)buffer->data + filled, buffer->data,
                                 (size_t)fv_min(filled, size - filled), NULL));
    return stream->ops->wait(stream, NULL);
}

bool fv_scratch_reserve(fv_stream *stream, fv_buffer *buffer, size_t size)
{
    if (buffer->data && size <= buffer->size)
        return true;
    return fv_buffer_reserve(buffer, stream->device, size + FV_BUFFER_ALIGNMENT, NULL) == FV_OK &&
           fill_with_noise(stream, buffer) == FV_OK;
}

bool fv_noise_suits(const fv_value *value)
{
    return fv_dtype_is_float(value->dtype) || fv_dtype_size(value->dtype) == 1;
}

static size_t aligned(size_t size)
{
    return (size_t)fv_round_up((int64_t)size, FV_BUFFER_ALIGNMENT);
}

/* Lays the storages that the step reads, or writes, one after another behind `start`. */
static bool fit_side(fv_scratch *scratch, const fv_step *step, bool written, size_t start)
{
    fv_buffer *buffer = written ? &scratch->targets : &scratch->sources;
    size_t end = start;
    FV_EACH_OPERAND(operand, step)
        end += operand.is_written == written ? scratch->sizes[operand.value->view.buffer] : 0;
    if (end > FV_LIMIT_TUNING_BYTES / 2 || !fv_scratch_reserve(scratch->stream, buffer, end))
        return false;
    FV_EACH_OPERAND(operand, step) {
        if (operand.is_written == written) {
            scratch->buffers[operand.value->view.buffer] = (char *)buffer->data + start;
            start += scratch->sizes[operand.value->view.buffer];
        }
    }
    return true;
}

bool fv_scratch_fit(fv_scratch *scratch, const fv_step *step, size_t workspace_size)
{
    FV_EACH_OPERAND(operand, step) {
        if (!fv_noise_suits(operand.value))
            return false;
        size_t *size = &scratch->sizes[operand.value->view.buffer];
        const size_t needed = aligned(fv_extent_of(operand.value).end);
        *size = needed > *size ? needed : *size;
    }
    if (!fit_side(scratch, step, false, 0) ||
        !fit_side(scratch, step, true, aligned(workspace_size)))
        return false;
    scratch->buffers[0] = scratch->targets.data;
    return true;
}
