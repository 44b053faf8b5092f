/* Trackers follow findings from frame to frame. Tracks never change class. */
#ifndef FV_TASKS_TRACK_H
#define FV_TASKS_TRACK_H

#include "tasks/box_index.h"

/* Between this and the threshold, a box may carry a ByteTrack track on but not start one. */
#define FV_WEAK_SCORE 0.1f

#define FV_TRAIL_LENGTH 32

/* A Kalman filter of one quantity at a steady speed. */
typedef struct fv_filter {
    float value, speed;
    float value_variance, covariance, speed_variance;
} fv_filter;

typedef struct fv_track {
    int id; /* 0 until it is confirmed */
    int class_id;
    float score, box[4]; /* as last seen */
    int sightings, frames_lost;
    int entry;            /* the one that it matched in this frame, or -1 */
    fv_filter filters[4]; /* ByteTrack's: the centre's x and y, the aspect and the height */
    fv_point trail[FV_TRAIL_LENGTH];
    int trail_length;
} fv_track;

/* A zeroed tracker has seen nothing. */
typedef struct fv_tracker {
    fv_track *tracks; /* oldest first */
    int count;
    int last_id;
    bool has_begun;
} fv_tracker;

/* Takes the next frame's findings, best first, and leaves those of confirmed tracks. */
fv_status fv_tracker_update(fv_tracker *tracker, const fv_description *description,
                            fv_result *result, fv_error *err);
void fv_tracker_free(fv_tracker *tracker);

/* One frame's findings, while a method works on them. */
typedef struct fv_sightings {
    const fv_result *result;
    float threshold;
    fv_box_index index;
    bool *is_taken; /* by a track, for each entry */
    fv_arena arena;
} fv_sightings;

/*
 * A method matches tracks with entries, starts new tracks and confirms them. There is room for a
 * new track for each entry.
 */
typedef struct fv_tracking_method {
    fv_status (*match)(fv_tracker *tracker, fv_sightings *frame, fv_error *err);
    int patience;       /* frames for which a confirmed track may be lost */
    int early_patience; /* likewise before it is confirmed */
    bool reports_lost;
} fv_tracking_method;

extern const fv_tracking_method fv_bytetrack, fv_iou_tracker;

/* For methods. */
void fv_track_see(fv_track *track, fv_sightings *frame, int entry);
fv_track *fv_track_start(fv_tracker *tracker, fv_sightings *frame, int entry);
/* Gives the track an id, unless it has one. */
void fv_track_confirm(fv_tracker *tracker, fv_track *track);

#endif
