/*
 * Operators that look along whole axes. One walk goes over the lines, and a second along a line.
 * A team of threads shares each line: those whose indices differ only in a range of bits.
 */
#ifndef FV_CUDA_KERNELS_LINES_H
#define FV_CUDA_KERNELS_LINES_H

#include "cuda/kernels/walk.h"

enum {
    FV_LINES_THREADS = 256,
    FV_REDUCE_BATCH = 4, /* runs that a thread fetches at once */
};

/* Tracks of both walks: in, out, and for LayerNorm the scale and the bias. */
typedef struct fv_lines {
    fv_operand in, out;
    int low_bit, team_bits;
    fv_walk across, along;
} fv_lines;

typedef enum fv_fold {
    FV_FOLD_SUM,
    FV_FOLD_MAX,
    FV_FOLD_MIN,
    FV_FOLD_PRODUCT,
} fv_fold;

typedef enum fv_touch {
    FV_TOUCH_NONE,
    FV_TOUCH_ABS,
    FV_TOUCH_SQUARE,
    FV_TOUCH_ROOT,
    FV_TOUCH_LOG,
} fv_touch;

/* after(gain * fold(before(x))). Each row of the grid takes a part of every line. */
typedef struct fv_reduce_params {
    fv_fold fold;
    fv_touch before, after;
    float gain;
    int part_step; /* between the parts' results, in elements */
    fv_lines lines;
} fv_reduce_params;

typedef struct fv_softmax_params {
    bool log;
    fv_lines lines;
} fv_softmax_params;

typedef struct fv_layer_norm_params {
    fv_operand scale, bias; /* `data` may be NULL */
    float share;            /* 1 / the line's length */
    float epsilon;
    bool rms;
    fv_lines lines;
} fv_layer_norm_params;

/* The line is one axis, and `out` is int64. */
typedef struct fv_arg_max_params {
    float sign; /* -1 finds the smallest */
    bool takes_last;
    fv_lines lines;
} fv_arg_max_params;

#endif
