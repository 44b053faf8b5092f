/* The tactic for Recurrence. */
#include "cuda/kernels/recurrent.h"
#include "cuda/loop.h"
#include "cuda/series.h"
#include "ops/recurrent.h"

enum {
    MOST_STEPS = 4096, /* each is a node of the plan's graph */
    MOST_BATCH = 65535,
    UNITS_IN_BLOCK = FV_RECURRENT_THREADS / 32,
};

static fv_strided take_state(fv_series *series, const fv_recurrent_sizes *size)
{
    const int hidden = (int)size->hidden, batch = (int)size->batch;
    void *data = fv_series_take(series, size->directions * batch * hidden, sizeof(float));
    return (fv_strided){{data, FV_F32}, {batch * hidden, hidden, 1}};
}

static fv_strided input(const fv_series *series, int index)
{
    return fv_series_strided(series, fv_node_input(series->step->nodes[0], index));
}

static void recur(fv_series *series)
{
    const fv_node *node = series->step->nodes[0];
    const fv_recurrent_attrs *attrs = node->attrs;
    const fv_recurrent_sizes size = fv_recurrent_sizes_of(node);
    const bool resets_first = attrs->cell == FV_CELL_GRU && !attrs->linear_before_reset;
    fv_recurrent_params params = {
        .given = input(series, FV_RECURRENT_INPUT),
        .weights = input(series, FV_RECURRENT_STATE_WEIGHTS),
        .biases = input(series, FV_RECURRENT_BIASES),
        .lengths = input(series, FV_RECURRENT_LENGTHS),
        .peepholes = input(series, FV_RECURRENT_PEEPHOLES),
        .all_states = fv_series_strided(series, node->outputs[FV_RECURRENT_ALL_STATES]),
        .next_state = input(series, FV_RECURRENT_FIRST_STATE),
        .next_cell = input(series, FV_RECURRENT_FIRST_CELL),
        .reset = take_state(series, &size),
        .f = attrs->f,
        .g = attrs->g,
        .h = attrs->h,
        .clip = attrs->clip,
        .input_forget = attrs->input_forget,
        .reverse = attrs->direction == FV_REVERSE,
        .steps = (int)size.steps,
        .hidden = (int)size.hidden,
        .rows = (int)(size.gates * size.hidden),
        .alarm = series->stream ? fv_cuda_alarm(series->stream, node) : (fv_alarm){0},
    };
    fv_strided spares[4];
    for (size_t i = 0; i < FV_COUNT(spares); i++)
        spares[i] = take_state(series, &size);
    const fv_cuda_launch launch = {FV_KERNEL("recurrent", "recur", params),
                                   .grid = {(unsigned)fv_div_up(size.hidden, UNITS_IN_BLOCK),
                                            (unsigned)size.directions, (unsigned)size.batch},
                                   .threads = FV_RECURRENT_THREADS};

    for (; params.step < params.steps; params.step++) {
        const bool is_last = params.step == params.steps - 1;
        params.state = params.next_state;
        params.cell = params.next_cell;
        params.next_state = is_last
                                ? fv_series_strided(series, node->outputs[FV_RECURRENT_LAST_STATE])
                                : spares[params.step % 2];
        params.next_cell = is_last
                               ? fv_series_strided(series, node->outputs[FV_RECURRENT_LAST_CELL])
                               : spares[2 + params.step % 2];
        params.phase = FV_STEP_GRU_RESET;
        if (resets_first)
            fv_series_run(series, &launch);
        params.phase = resets_first                  ? FV_STEP_GRU_FINISH
                       : attrs->cell == FV_CELL_GRU  ? FV_STEP_GRU
                       : attrs->cell == FV_CELL_LSTM ? FV_STEP_LSTM
                                                     : FV_STEP_PLAIN;
        fv_series_run(series, &launch);
    }
}

static double recurrence_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const fv_recurrent_attrs *attrs = node->attrs;
    const fv_recurrent_sizes size = fv_recurrent_sizes_of(node);
    bool fits = size.steps <= MOST_STEPS && size.batch <= MOST_BATCH &&
                fv_max(fv_max(attrs->f.kind, attrs->g.kind), attrs->h.kind) <= FV_LAST_ACTIVATION &&
                fv_stored_view(node->inputs[FV_RECURRENT_STATE_WEIGHTS]).dtype == FV_F32;
    for (int i = 0; i < node->input_count; i++)
        fits &= i == FV_RECURRENT_LENGTHS
                    ? !node->inputs[i] || !fv_dtype_is_float(node->inputs[i]->dtype)
                    : fv_cuda_is_real(node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        fits &= fv_cuda_is_real(node->outputs[i]);
    return fits ? fv_series_seconds(step, 4 * fv_step_flops(step)) : FV_UNFIT;
}

static const fv_series_tactic recurrence = {recur};

static const fv_tactic rows[] = {
    {"recurrence", {&fv_op_recurrence}, &recurrence, .cost = recurrence_cost, FV_SERIES_TACTIC},
};

FV_CUDA_FAMILY(recurrent, FV_CUDA_PLAIN, rows);
