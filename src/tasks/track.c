/* What trackers share: the life of a track, and how it is reported. */
#include "tasks/track.h"

#include <stdlib.h>
#include <string.h>

void fv_track_see(fv_track *track, fv_sightings *frame, int entry)
{
    const fv_finding *finding = &frame->result->entries[entry].finding;
    const float *box = finding->box;
    frame->is_taken[entry] = true;
    track->entry = entry;
    track->score = finding->score;
    memcpy(track->box, box, sizeof track->box);
    track->sightings += track->sightings < INT32_MAX;
    track->frames_lost = 0;

    if (track->trail_length == FV_TRAIL_LENGTH)
        memmove(track->trail, track->trail + 1, (size_t)--track->trail_length * sizeof(fv_point));
    track->trail[track->trail_length++] = (fv_point){(box[0] + box[2]) / 2, (box[1] + box[3]) / 2};
}

fv_track *fv_track_start(fv_tracker *tracker, fv_sightings *frame, int entry)
{
    fv_track *track = &tracker->tracks[tracker->count++];
    *track = (fv_track){.class_id = frame->result->entries[entry].finding.class_id};
    fv_track_see(track, frame, entry);
    return track;
}

void fv_track_confirm(fv_tracker *tracker, fv_track *track)
{
    /* A crowded camera can use up every number in a few weeks. */
    if (!track->id)
        track->id = tracker->last_id = tracker->last_id % INT32_MAX + 1;
}

static void drop_lost_tracks(fv_tracker *tracker, const fv_tracking_method *method)
{
    int kept = 0;
    for (int i = 0; i < tracker->count; i++) {
        fv_track *track = &tracker->tracks[i];
        track->frames_lost += track->entry < 0;
        if (track->frames_lost <= (track->id ? method->patience : method->early_patience))
            tracker->tracks[kept++] = *track;
    }
    tracker->count = kept;
}

static fv_status report_track(const fv_track *track, fv_result *result, fv_error *err)
{
    fv_point *trail = FV_ARENA_NEW(&result->arena, fv_point, (size_t)track->trail_length);
    if (!trail || (track->entry < 0 && !fv_result_add(result, track->class_id, track->score)))
        return fv_out_of_memory(err);
    fv_entry *entry = &result->entries[track->entry < 0 ? result->count - 1 : (size_t)track->entry];
    memcpy(entry->finding.box, track->box, sizeof track->box);
    entry->finding.track_id = track->id;
    entry->finding.frames_lost = track->frames_lost;
    entry->trail = memcpy(trail, track->trail, (size_t)track->trail_length * sizeof *trail);
    entry->trail_length = track->trail_length;
    return FV_OK;
}

static fv_status report(const fv_tracker *tracker, bool reports_lost, fv_result *result,
                        fv_error *err)
{
    for (int i = 0; i < tracker->count; i++) {
        const fv_track *track = &tracker->tracks[i];
        if (track->id && (track->entry >= 0 || reports_lost))
            FV_TRY(report_track(track, result, err));
    }
    size_t kept = 0;
    for (size_t i = 0; i < result->count; i++)
        if (result->entries[i].finding.track_id)
            result->entries[kept++] = result->entries[i];
    result->count = kept;
    fv_result_rank(result, 0);
    return FV_OK;
}

static fv_status match(fv_tracker *tracker, const fv_tracking_method *method, fv_sightings *frame,
                       fv_error *err)
{
    if (!(frame->is_taken = FV_ARENA_NEW(&frame->arena, bool, frame->result->count)))
        return fv_out_of_memory(err);
    FV_TRY(fv_box_index_build(frame->result, &frame->arena, &frame->index, err));
    for (int i = 0; i < tracker->count; i++)
        tracker->tracks[i].entry = -1;
    return method->match(tracker, frame, err);
}

fv_status fv_tracker_update(fv_tracker *tracker, const fv_description *description,
                            fv_result *result, fv_error *err)
{
    const fv_tracking_method *method =
        description->track == FV_TRACK_IOU ? &fv_iou_tracker : &fv_bytetrack;
    fv_track *tracks =
        reallocarray(tracker->tracks, (size_t)tracker->count + result->count + 1, sizeof *tracks);
    if (!tracks)
        return fv_out_of_memory(err);
    tracker->tracks = tracks;

    fv_sightings frame = {result, (float)description->threshold};
    const fv_status status = match(tracker, method, &frame, err);
    fv_arena_free(&frame.arena);
    FV_TRY(status);
    tracker->has_begun = true;
    drop_lost_tracks(tracker, method);
    return report(tracker, method->reports_lost, result, err);
}

void fv_tracker_free(fv_tracker *tracker)
{
    free(tracker->tracks);
}
