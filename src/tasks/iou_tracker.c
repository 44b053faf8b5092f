/* jetson-inference's tracker: no model of motion, only overlap with the last box. */
#include "tasks/track.h"

#define LEAST_OVERLAP 0.5f

enum {
    SIGHTINGS_TO_CONFIRM = 4,
    PATIENCE = 15,
};

static int best_entry(const fv_track *track, const fv_result *result, const bool *is_taken)
{
    int best = -1;
    float most = 0;
    for (int i = 0; i < (int)result->count; i++) {
        const fv_finding *finding = &result->entries[i].finding;
        const float overlap = fv_box_iou(track->box, finding->box);
        if (!is_taken[i] && finding->class_id == track->class_id && overlap > most) {
            best = i;
            most = overlap;
        }
    }
    return most >= LEAST_OVERLAP ? best : -1;
}

static fv_status match(fv_tracker *tracker, const fv_result *result, float threshold,
                       bool *is_taken, fv_error *err)
{
    (void)threshold, (void)err;
    for (int i = 0; i < tracker->count; i++) {
        fv_track *track = &tracker->tracks[i];
        const int entry = best_entry(track, result, is_taken);
        if (entry >= 0)
            fv_track_see(track, result, entry, is_taken);
        if (!track->id && track->sightings >= SIGHTINGS_TO_CONFIRM)
            track->id = ++tracker->last_id;
    }
    for (int i = 0; i < (int)result->count; i++)
        if (!is_taken[i])
            fv_track_start(tracker, result, i, is_taken);
    return FV_OK;
}

const fv_tracking_method fv_iou_tracker = {
    .match = match,
    .patience = PATIENCE - 1,
    .early_patience = PATIENCE - 1,
    .reports_lost = true,
};
