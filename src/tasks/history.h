#ifndef FV_TASKS_HISTORY_H
#define FV_TASKS_HISTORY_H

#include "tasks/batch.h"
#include "tasks/track.h"

struct fv_history {
    fv_recipe *recipe;
    fv_tracker tracker;

    float *scores; /* smoothed; NULL before the first frame */
    int score_count;

    /* One image of the network's input, on the device, whose frames form a ring. */
    fv_slab clip;
    fv_size clip_size;
    int64_t clip_frames; /* how many have come, skipped ones included */
};

/* Moves the remembered scores towards `scores`, which then become them. */
fv_status fv_history_smooth(fv_history *history, float *scores, int count, fv_error *err);

/*
 * Adds a frame to the clip, and copies that into the input, oldest frame first. `job` would write
 * the image's first frame in an input of this `shape`.
 */
fv_status fv_history_feed_clip(fv_history *history, fv_stream *stream, const fv_preprocess_job *job,
                               const fv_shape *shape, fv_error *err);

#endif
