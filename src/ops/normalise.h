/* Normalisations. Each has one output, shaped like its input. */
#ifndef FV_OPS_NORMALISE_H
#define FV_OPS_NORMALISE_H

#include "ops/axes.h"

enum {
    FV_NORM_INPUT,
    FV_NORM_SCALE,
    FV_NORM_BIAS,
    FV_NORM_MEAN, /* this and the variance are BatchNorm's alone */
    FV_NORM_VARIANCE,
};

typedef struct fv_batch_norm_attrs {
    float epsilon;
} fv_batch_norm_attrs;

/* (x - mean) / sqrt(variance + epsilon) scale + bias, with all four shaped [channels]. */
extern const fv_op_def fv_op_batch_norm;

typedef struct fv_layer_norm_attrs {
    int64_t axis; /* statistics are taken over this axis and all after it */
    float epsilon;
    bool rms; /* the mean is taken to be zero */
} fv_layer_norm_attrs;

/* Scale and bias are optional, and broadcast to the input. */
extern const fv_op_def fv_op_layer_norm;

typedef struct fv_group_norm_attrs {
    int64_t num_groups; /* 0 is one for each channel, which is instance normalisation */
    float epsilon;
} fv_group_norm_attrs;

/* Statistics over each image's groups of channels. Scale and bias are optional, [channels]. */
extern const fv_op_def fv_op_group_norm;

typedef struct fv_lrn_attrs {
    int64_t size;
    float alpha, beta, bias;
} fv_lrn_attrs;

/* x / (bias + alpha / size s)^beta; s sums x^2 over channels c - (size - 1) / 2 to c + size / 2. */
extern const fv_op_def fv_op_lrn;

#endif
