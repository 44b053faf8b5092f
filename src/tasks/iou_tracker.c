/* jetson-inference's tracker: no model of motion, only overlap with the last box. */
#include "tasks/track.h"

#define LEAST_OVERLAP 0.5f

enum {
    SIGHTINGS_TO_CONFIRM = 4,
    PATIENCE = 15,
};

/* Of equals, the first. */
static int best_entry(const fv_track *track, const fv_sightings *frame)
{
    int best = -1;
    float most = 0;
    for (int i = fv_box_index_search(&frame->index, track->box); i-- > 0;) {
        const int entry = frame->index.found[i];
        const fv_finding *finding = &frame->result->entries[entry].finding;
        const float overlap = fv_box_iou(track->box, finding->box);
        if (!frame->is_taken[entry] && finding->class_id == track->class_id &&
            (overlap > most || (overlap == most && entry < best))) {
            best = entry;
            most = overlap;
        }
    }
    return most >= LEAST_OVERLAP ? best : -1;
}

static fv_status match(fv_tracker *tracker, fv_sightings *frame, fv_error *err)
{
    (void)err;
    for (int i = 0; i < tracker->count; i++) {
        fv_track *track = &tracker->tracks[i];
        const int entry = best_entry(track, frame);
        if (entry >= 0)
            fv_track_see(track, frame, entry);
        if (track->sightings >= SIGHTINGS_TO_CONFIRM)
            fv_track_confirm(tracker, track);
    }
    for (int i = 0; i < (int)frame->result->count; i++)
        if (!frame->is_taken[i])
            fv_track_start(tracker, frame, i);
    return FV_OK;
}

const fv_tracking_method fv_iou_tracker = {
    .match = match,
    .patience = PATIENCE - 1,
    .early_patience = PATIENCE - 1,
    .reports_lost = true,
};
