#include "tasks/history.h"

#include <stdlib.h>
#include <string.h>

#include "tasks/task.h"

fv_status fv_history_create(const fv_task *task, fv_history **out, fv_error *err)
{
    if (!(*out = calloc(1, sizeof **out)))
        return fv_out_of_memory(err);
    (*out)->recipe = fv_recipe_retain(task->recipe);
    return FV_OK;
}

void fv_history_destroy(fv_history *history)
{
    if (!history)
        return;
    fv_slab_free(&history->clip, history->recipe->device);
    fv_tracker_free(&history->tracker);
    fv_recipe_release(history->recipe);
    free(history->scores);
    free(history);
}

fv_status fv_history_smooth(fv_history *history, float *scores, int count, fv_error *err)
{
    const float inertia = (float)history->recipe->description.smoothing;
    if (history->score_count == count) {
        for (int i = 0; i < count; i++)
            scores[i] = (float)(scores[i] + inertia * ((double)history->scores[i] - scores[i]));
    } else {
        free(history->scores);
        history->score_count = 0;
        if (!(history->scores = calloc((size_t)count, sizeof *scores)))
            return fv_out_of_memory(err);
        history->score_count = count;
    }
    memcpy(history->scores, scores, (size_t)count * sizeof *scores);
    return FV_OK;
}

/* Copies the ring so that frame `oldest` comes first. With channels outermost, each has a ring. */
static fv_status unroll(const fv_history *history, fv_stream *stream, const fv_shape *shape,
                        int oldest, char *to, fv_error *err)
{
    const fv_input *input = &history->recipe->input;
    const size_t frame = (size_t)fv_shape_span(shape, input->frame_axis + 1, shape->rank) *
                         fv_dtype_size(input->dtype);
    const size_t ring = frame * (size_t)input->frames, newer = frame * (size_t)oldest;
    const char *from = history->clip.data;
    for (int64_t i = fv_shape_span(shape, 1, input->frame_axis); i > 0; i--) {
        FV_TRY(stream->ops->copy(stream, FV_ON_DEVICE, to, from + newer, ring - newer, err));
        if (newer)
            FV_TRY(stream->ops->copy(stream, FV_ON_DEVICE, to + ring - newer, from, newer, err));
        from += ring;
        to += ring;
    }
    return FV_OK;
}

fv_status fv_history_feed_clip(fv_history *history, fv_stream *stream, const fv_preprocess_job *job,
                               const fv_shape *shape, fv_error *err)
{
    const fv_input *input = &history->recipe->input;
    const fv_size size = {job->out.width, job->out.height};
    if (size.width != history->clip_size.width || size.height != history->clip_size.height) {
        const size_t bytes = fv_shape_bytes(shape, input->dtype) / (size_t)shape->dims[0];
        FV_TRY(fv_slab_reserve(&history->clip, stream, bytes, err));
        history->clip_size = size;
        history->clip_frames = 0;
    }

    /* A frame that is skipped stands as the newest only until the next one comes. */
    const int period = history->recipe->description.skip_frames + 1;
    const int newest = (int)((history->clip_frames + period - 1) / period % input->frames);
    for (int frame = 0; frame < input->frames; frame++) {
        if (frame != newest && history->clip_frames > 0)
            continue;
        fv_preprocess_job into_ring = *job;
        if (frame != newest && history->recipe->description.clip_start == FV_CLIP_ZEROS) {
            memset(into_ring.gain, 0, sizeof into_ring.gain);
            memset(into_ring.bias, 0, sizeof into_ring.bias);
        }
        into_ring.out = fv_input_grid(input, shape, history->clip.data, 0, frame);
        FV_TRY(stream->device->frame->preprocess(stream, &into_ring, err));
    }
    history->clip_frames++;
    return unroll(history, stream, shape, (newest + 1) % input->frames, job->out.data, err);
}
