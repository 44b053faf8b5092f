/* Two tables with the same rows, one of scores and one of boxes, as SSD and DETR give. */
#ifndef FV_TASKS_DECODERS_PAIR_H
#define FV_TASKS_DECODERS_PAIR_H

#include "tasks/batch.h"

enum {
    FV_SCORES,
    FV_BOXES,
};

/* Fills in both roles. */
bool fv_match_pair(const fv_outputs *outputs, fv_match *match);

/* A head over all of the scores' columns. */
fv_collect_job fv_pair_head(const fv_batch *batch, fv_box_kind box_kind);

#endif
