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

/* Outputs: every step's state [T, D, B, H], the last state, and an LSTM's last cell (else zeros).
 */
extern const fv_op_def fv_op_recurrent;

#endif
