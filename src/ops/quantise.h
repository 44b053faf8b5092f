/* Linear quantisation: real = (quantised - zero point) scale. */
#ifndef FV_OPS_QUANTISE_H
#define FV_OPS_QUANTISE_H

#include "ops/axes.h"

enum {
    FV_QUANT_INPUT,
    FV_QUANT_SCALE,      /* one number, a vector along `axis`, or one for each block along it */
    FV_QUANT_ZERO_POINT, /* optional, shaped like the scale */
};

typedef struct fv_quantise_attrs {
    int64_t axis;
    int64_t block_size;   /* 0 for no blocks */
    int64_t output_dtype; /* 0 for the zero point's (else uint8), or the scale's in Dequantize */
} fv_quantise_attrs;

/* Rounds ties to even, and saturates. */
extern const fv_op_def fv_op_quantize;
extern const fv_op_def fv_op_dequantize;

#endif
