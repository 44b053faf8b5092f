/* Convolution of uint8 levels with int8 weights. Only passes make it, so no file holds it. */
#ifndef FV_OPS_INTEGER_CONV_H
#define FV_OPS_INTEGER_CONV_H

#include "base/levels.h"
#include "ops/conv.h"

/*
 * The inputs are a Conv's, and then the scales. The weights are constants from -128 to 127 with no
 * zero point; the bias and the slopes are float32 constants.
 */
enum {
    FV_CONV_SCALES = FV_CONV_SLOPES + 1, /* float32 [out]: the input's scale times the weights' */
};

/* Products in one sum. With no more, a sum fits 31 bits whatever the levels are. */
#define FV_MAX_INTEGER_DEPTH 65536

/*
 * scales sum((input - input_zero) weights) + bias, and then a Conv's epilogue on reals. Sums are
 * exact, and padding stands for `input_zero`. The residual and the output are each uint8 if they
 * have levels, and float32 if not.
 */
typedef struct fv_integer_conv_attrs {
    fv_conv_attrs conv;
    int input_zero;
    fv_levels residual, output;
    /* If it has a scale, what is added to the residual is first rounded to these levels. */
    fv_levels addend;
} fv_integer_conv_attrs;

extern const fv_op_def fv_op_integer_conv;

#endif
