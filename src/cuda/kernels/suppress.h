/*
 * Greedy non-maximum suppression, in parallel. A box is kept unless a better one that is kept
 * hides it. So each box gets a warp, which looks through the better ones and waits only for the
 * fates of those that overlap it. Such waits form short chains, however many boxes there are.
 *
 * After sorting, a kernel lists the boxes, a second settles their fates, and a third writes out
 * the survivors. The first and the last know where boxes come from and go to.
 */
#ifndef FV_CUDA_KERNELS_SUPPRESS_H
#define FV_CUDA_KERNELS_SUPPRESS_H

#include "cuda/kernels/element.h"
#include "cuda/kernels/sort.h"

enum {
    FV_LIST_THREADS = 256,
    FV_SETTLE_THREADS = 256,
    FV_SURVIVOR_THREADS = 512,
};

typedef struct fv_progress {
    int taken, kept; /* boxes of a list */
} fv_progress;

/* Each run is a list. The arrays lie as its keys do. */
typedef struct fv_contest {
    fv_runs ranked;
    float *sides; /* four for each box */
    int *groups;  /* boxes hide only others of their group */
    int *fates;
    fv_progress *progress;
    int limit; /* of survivors in a list */
} fv_contest;

/* The frame kernel's rule reads only the threshold. The rest are as in ops/nms.h. */
typedef struct fv_settle_params {
    fv_contest contest;
    float threshold, size_offset, overlap_offset;
    bool inclusive;
} fv_settle_params;

/* An item is class * boxes + box. The operands are those of SelectBoxes. */
typedef struct fv_select_params {
    fv_strided boxes, scores;
    fv_strided out_counts, out_boxes, out_scores, out_classes, out_indices;
    fv_divisor box_count, class_count;
    int lists_in_image, background, unused_class;
    float score_threshold;
    bool inclusive, across_classes;
    fv_sorting sorting;
    fv_contest contest;
} fv_select_params;

#endif
