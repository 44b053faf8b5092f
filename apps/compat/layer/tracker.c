#include "tracker.h"

#include <math.h>

enum {
    DROPPED = -1,
    STARTING,
    ACTIVE,
};

bool boxes_touch(const fvc_detection *a, const fvc_detection *b)
{
    return a->left <= b->right && b->left <= a->right && a->top <= b->bottom && b->top <= a->bottom;
}

float shared_area(const fvc_detection *a, const fvc_detection *b)
{
    if (!boxes_touch(a, b))
        return 0;
    return (fminf(a->right, b->right) - fmaxf(a->left, b->left)) *
           (fminf(a->bottom, b->bottom) - fmaxf(a->top, b->top));
}

/* Takes the track's best match out of the list. */
static bool claim(const fvc_detection *track, float least, list *detections, size_t first,
                  fvc_detection *out)
{
    fvc_detection *all = detections->items;
    size_t best = detections->count;
    float most = 0;
    for (size_t i = first; i < detections->count; i++) {
        const float shared = shared_area(track, &all[i]);
        const float overlap = shared / (box_area(track) + box_area(&all[i]) - shared);
        if (all[i].class_id == track->class_id && overlap >= least && overlap > most) {
            best = i;
            most = overlap;
        }
    }
    if (best == detections->count)
        return false;
    *out = all[best];
    memmove(all + best, all + best + 1, (--detections->count - best) * sizeof *all);
    return true;
}

static void follow(tracker *self, tracker_rules rules, fvc_detection *track, list *detections,
                   size_t first)
{
    fvc_detection seen;
    if (!claim(track, rules.overlap, detections, first, &seen)) {
        if (++track->track_lost >= rules.drop_frames)
            track->track_status = DROPPED;
        return;
    }
    const bool earns_id = track->track_id < 0 && track->track_frames >= rules.min_frames;
    seen.track_id = earns_id ? self->next_id++ : track->track_id;
    seen.track_frames = track->track_frames + (track->track_frames < INT32_MAX);
    seen.track_status = seen.track_frames >= rules.min_frames ? ACTIVE : STARTING;
    *track = seen;
}

fv_status tracker_update(tracker *self, tracker_rules rules, list *detections, size_t first,
                         fv_error *err)
{
    for (size_t i = 0; i < self->tracks.count; i++)
        follow(self, rules, (fvc_detection *)self->tracks.items + i, detections, first);
    for (size_t i = first; i < detections->count; i++) {
        fvc_detection started = ((fvc_detection *)detections->items)[i];
        started.track_status = STARTING;
        TRY(LIST_APPEND(&self->tracks, started, err));
    }

    fvc_detection *tracks = self->tracks.items;
    detections->count = first;
    for (size_t i = 0; i < self->tracks.count; i++)
        if (tracks[i].track_frames >= rules.min_frames)
            TRY(LIST_APPEND(detections, tracks[i], err));
    size_t kept = 0;
    for (size_t i = 0; i < self->tracks.count; i++)
        if (tracks[i].track_status != DROPPED)
            tracks[kept++] = tracks[i];
    self->tracks.count = kept;
    return FV_OK;
}
