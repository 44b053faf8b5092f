/*
 * Sorting many lists at once, largest key first. Blocks sort short runs, and then each key finds
 * its place among a group of runs by searching them. Every stage keeps only as many as are wanted.
 */
#ifndef FV_CUDA_KERNELS_SORT_H
#define FV_CUDA_KERNELS_SORT_H

#include "cuda/kernels/walk.h"

enum {
    FV_SORT_THREADS = 512, /* and the longest run that a block makes */
    FV_MERGE_THREADS = 256,
    FV_MERGE_WAYS = 64,
};

/* Sorted runs, one after another. No two keys of a list are equal. */
typedef struct fv_runs {
    uint64_t *keys;
    int *items; /* what each key stands for */
    int *sizes; /* of each run */
    int room;   /* for each run */
    int count;
} fv_runs;

/* The first stage, for kernels that know where the keys come from. */
typedef struct fv_sorting {
    fv_runs out;
    fv_divisor runs_in_list;
    int length;   /* of each list */
    int run_bits; /* 2^this adjacent threads make a run */
} fv_sorting;

/* In each list, every `ways` runs become one. */
typedef struct fv_merge_params {
    fv_runs in, out;
    int in_each, out_each; /* runs in a list */
    int ways;
} fv_merge_params;

/* A list is a line of the input. Tracks: the values, the indices, the input. */
typedef struct fv_top_k_params {
    fv_operand values, indices, in; /* their steps go along the line */
    bool largest;
    fv_sorting sorting;
    fv_merge_params merge;
    fv_walk lines;
} fv_top_k_params;

#endif
