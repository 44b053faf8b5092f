/* Recurrent layers, with ONNX's inputs, gate orders and equations, and time outermost. */
#ifndef FV_OPS_RECURRENT_H
#define FV_OPS_RECURRENT_H

#include "graph/graph.h"
#include "ops/functions.h"

typedef enum fv_cell {
    FV_CELL_PLAIN,
    FV_CELL_GRU,
    FV_CELL_LSTM,
} fv_cell;

typedef enum fv_time_direction {
    FV_FORWARD,
    FV_REVERSE,
    FV_BIDIRECTIONAL,
} fv_time_direction;

typedef struct fv_recurrent_attrs {
    fv_cell cell;
    fv_time_direction direction;
    fv_unary f, g, h; /* for the gates, the new state, and an LSTM's output */
    float clip;       /* on the sums that go into `f` and `g` */
    bool input_forget, linear_before_reset;
} fv_recurrent_attrs;

enum {
    FV_RECURRENT_INPUT,
    FV_RECURRENT_WEIGHTS,
    FV_RECURRENT_STATE_WEIGHTS,
    FV_RECURRENT_BIASES, /* this and the rest are optional */
    FV_RECURRENT_LENGTHS,
    FV_RECURRENT_FIRST_STATE,
    FV_RECURRENT_FIRST_CELL,
    FV_RECURRENT_PEEPHOLES,
    FV_RECURRENT_INPUTS
};

enum {
    FV_RECURRENT_ALL_STATES, /* [steps, directions, batch, hidden] */
    FV_RECURRENT_LAST_STATE,
    FV_RECURRENT_LAST_CELL, /* zeros but for an LSTM */
    FV_RECURRENT_OUTPUTS
};

extern const fv_op_def fv_op_recurrent;

/*
 * What is left of it once the input has been multiplied by its weights, which are then absent.
 * The input is [steps, batch, directions * gates * hidden].
 */
extern const fv_op_def fv_op_recurrence;

typedef struct fv_recurrent_sizes {
    int64_t steps, batch, features, directions, hidden, gates;
} fv_recurrent_sizes;

fv_recurrent_sizes fv_recurrent_sizes_of(const fv_node *node);

#endif
