/*
 * One step in time of a Recurrence. A warp works out one unit's gates, so the state's weights are
 * read by all multiprocessors at once; between steps the launches are the barrier.
 */
#ifndef FV_CUDA_KERNELS_RECURRENT_H
#define FV_CUDA_KERNELS_RECURRENT_H

#include "cuda/kernels/element.h"
#include "ops/functions.h"

enum {
    FV_RECURRENT_THREADS = 128
};

typedef enum fv_recurrent_phase {
    FV_STEP_PLAIN,
    FV_STEP_LSTM,
    FV_STEP_GRU, /* with the reset gate after the weights */
    /* With the gate before them, a GRU's step takes two launches. */
    FV_STEP_GRU_RESET,
    FV_STEP_GRU_FINISH,
} fv_recurrent_phase;

/* The grid goes over units, directions and the batch. Operands are shaped as the node's. */
typedef struct fv_recurrent_params {
    fv_strided given, weights, biases, lengths, peepholes, all_states;
    fv_strided state, cell, reset, next_state, next_cell;
    fv_recurrent_phase phase;
    fv_unary f, g, h;
    float clip;
    bool input_forget, reverse;
    int step, steps, hidden, rows;
    fv_alarm alarm;
} fv_recurrent_params;

#endif
