#ifndef FV_OPS_CONV_H
#define FV_OPS_CONV_H

#include "ops/functions.h"
#include "ops/window.h"

enum {
    FV_CONV_INPUT,
    FV_CONV_WEIGHTS,  /* [out, in / groups, size...] */
    FV_CONV_BIAS,     /* optional, [out] */
    FV_CONV_RESIDUAL, /* optional, shaped like the output; only passes add it */
    FV_CONV_SLOPES,   /* optional constant, [out]: each channel's alpha for FV_LEAKY_RELU */
};

/* y = activation(conv + bias + residual), or with `residual_last`, activation(...) + residual. */
typedef struct fv_conv_attrs {
    fv_window_attrs window;
    int64_t group;
    fv_unary activation;
    bool residual_last;
} fv_conv_attrs;

extern const fv_op_def fv_op_conv;

/* For a Conv node whose shapes are known. */
fv_window fv_conv_window(const fv_node *conv);

/* The same with checks, for any node whose attributes and first two inputs start as a Conv's. */
fv_status fv_conv_resolve(const fv_node *node, fv_window *window, fv_error *err);

/* The parts of the reference that IntegerConv shares. */

/* Takes the sums of one channel of one image, which start at element `first` of the output. */
typedef void fv_conv_store_fn(const fv_node *node, int64_t channel, int64_t first,
                              const double *sums, int64_t count);

/* Sums the products of the weights and the input less `origin`; padding adds nothing. */
fv_status fv_conv_sum(const fv_node *node, double origin, fv_conv_store_fn *store, fv_error *err);

/* The epilogue, from a sum with its bias in it. */
double fv_conv_activate(const fv_node *node, int64_t channel, double sum, double residual);

double fv_conv_flops(const fv_node *node);

#endif
