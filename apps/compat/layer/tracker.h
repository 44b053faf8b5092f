/*
 * The original's IOU tracker, with its states and its adjustable rules. Unlike there, a track that
 * has no ID yet claims its detection, so an object starts one track and not four.
 *
 * A task's "iou" tracker cannot stand in: it sees boxes before they are clustered here, and has
 * neither those states nor those rules.
 */
#ifndef COMPAT_TRACKER_H
#define COMPAT_TRACKER_H

#include "fovea/compat/net.h"
#include "list.h"

/* A zeroed one has seen nothing. */
typedef struct tracker {
    list tracks; /* of fvc_detection, oldest first */
    int next_id;
} tracker;

typedef struct tracker_rules {
    int min_frames, drop_frames;
    float overlap;
} tracker_rules;

/* Replaces the detections from `first` on, which are a frame's, with the tracks to report. */
fv_status tracker_update(tracker *self, tracker_rules rules, list *detections, size_t first,
                         fv_error *err);

static inline float box_area(const fvc_detection *box)
{
    return (box->right - box->left) * (box->bottom - box->top);
}

/* Whether the boxes overlap or share an edge. */
bool boxes_touch(const fvc_detection *a, const fvc_detection *b);

float shared_area(const fvc_detection *a, const fvc_detection *b);

#endif
