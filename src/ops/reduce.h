/* Operators that look along whole axes. */
#ifndef FV_OPS_REDUCE_H
#define FV_OPS_REDUCE_H

#include "ops/axes.h"

typedef enum fv_reduce_kind {
    FV_REDUCE_SUM,
    FV_REDUCE_MEAN,
    FV_REDUCE_MAX,
    FV_REDUCE_MIN,
    FV_REDUCE_PROD,
    FV_REDUCE_L1,
    FV_REDUCE_L2,
    FV_REDUCE_SUM_SQUARE,
    FV_REDUCE_LOG_SUM,
    FV_REDUCE_LOG_SUM_EXP,
} fv_reduce_kind;

/* What a Reduce without a list of axes, or with an empty one, works on. */
typedef enum fv_reduce_default {
    FV_AXES_ALL,
    FV_AXES_NONE,
    FV_AXES_SPATIAL, /* axis 2 and all after it: global pooling */
} fv_reduce_default;

typedef struct fv_reduce_attrs {
    fv_reduce_kind kind;
    bool keepdims;
    fv_reduce_default default_axes;
} fv_reduce_attrs;

/* Inputs: the data, and optionally a list of axes. */
extern const fv_op_def fv_op_reduce;

/* For a Reduce node whose shapes are known: bit i is set if the input's axis i is reduced. */
uint32_t fv_reduce_axes(const fv_node *reduce);

/* log(sum(exp(row))), without overflow. */
double fv_log_sum_exp(const double *row, int64_t length);

typedef struct fv_arg_max_attrs {
    int64_t axis;
    bool keepdims;
    bool select_last_index; /* among equals */
    bool smallest;          /* ArgMin */
} fv_arg_max_attrs;

/* The output is int64. */
extern const fv_op_def fv_op_arg_max;

typedef struct fv_softmax_attrs {
    int64_t axis;
    bool log;
    bool flatten; /* it spans `axis` and all after it, as ONNX's did before opset 13 */
} fv_softmax_attrs;

extern const fv_op_def fv_op_softmax;

/* As fv_reduce_axes(), for a Softmax node. The axes are adjacent. */
uint32_t fv_softmax_axes(const fv_node *softmax);

/* One at the first maximum and zero elsewhere. Attributes: fv_softmax_attrs, without `log`. */
extern const fv_op_def fv_op_hardmax;

typedef struct fv_cumulate_attrs {
    bool product; /* and not a sum */
    bool exclusive, reverse;
} fv_cumulate_attrs;

/* Running sums or products. Inputs: data, axis. */
extern const fv_op_def fv_op_cumulate;

/* Its axis, counted from the front; -1 unless that is a valid constant. */
int fv_cumulate_axis(const fv_node *cumulate);

#endif
