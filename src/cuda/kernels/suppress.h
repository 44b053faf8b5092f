/*
 * Greedy non-maximum suppression, in parallel. A box is kept unless a better one that is kept
 * hides it. So each box gets a warp, which looks through the better ones and waits only for the
 * fates of those that overlap it. Such waits form short chains, however many boxes there are.
 *
 * The sort's last pass lists the boxes. One more kernel settles their fates, and its last block to
 * finish writes out the survivors.
 */
#ifndef FV_CUDA_KERNELS_SUPPRESS_H
#define FV_CUDA_KERNELS_SUPPRESS_H

#include "cuda/kernels/element.h"
#include "cuda/kernels/sort.h"

enum {
    FV_SETTLE_THREADS = 512
};

typedef struct fv_progress {
    int taken, kept; /* boxes of a list */
    int finished;    /* blocks */
} fv_progress;

/* Each run that the merge makes is a list. The arrays lie as its keys would. */
typedef struct fv_contest {
    fv_merge_params merge;
    float *sides; /* four for each box */
    int *groups;  /* boxes hide only others of their group */
    int *fates;
    fv_progress *progress;
    int limit; /* of survivors in a list */
} fv_contest;

/* An item is class * boxes + box. The operands are those of SelectBoxes. */
typedef struct fv_select_params {
    fv_strided boxes, scores;
    fv_strided out_counts, out_boxes, out_scores, out_classes, out_indices;
    fv_divisor box_count, class_count;
    int lists_in_image, background, unused_class;
    float score_threshold, iou_threshold, size_offset, overlap_offset;
    bool inclusive, across_classes;
    fv_sorting sorting;
    fv_contest contest;
} fv_select_params;

#endif
