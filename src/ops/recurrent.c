#include "ops/recurrent.h"

#include "ops/elementwise.h"
#include "ops/support.h"

fv_recurrent_sizes fv_recurrent_sizes_of(const fv_node *node)
{
    static const int gates[] = {[FV_CELL_PLAIN] = 1, [FV_CELL_GRU] = 3, [FV_CELL_LSTM] = 4};
    const fv_recurrent_attrs *attrs = node->attrs;
    const int64_t *x = node->inputs[FV_RECURRENT_INPUT]->shape.dims;
    return (fv_recurrent_sizes){.steps = x[0],
                                .batch = x[1],
                                .features = x[2],
                                .directions = attrs->direction == FV_BIDIRECTIONAL ? 2 : 1,
                                .hidden = node->inputs[FV_RECURRENT_STATE_WEIGHTS]->shape.dims[2],
                                .gates = gates[attrs->cell]};
}

static fv_status recurrent_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[FV_RECURRENT_INPUT];
    FV_TRY(fv_check_output_count(node, FV_RECURRENT_OUTPUTS, err));
    FV_TRY(fv_check_float(x, "the input", err));
    FV_TRY(fv_check_rank(x, 3, 3, "the input", err));
    FV_TRY(fv_check_rank(node->inputs[FV_RECURRENT_STATE_WEIGHTS], 3, 3, "R", err));
    const fv_recurrent_sizes s = fv_recurrent_sizes_of(node);
    const int64_t rows = s.gates * s.hidden;
    const fv_shape state = FV_SHAPE(s.directions, s.batch, s.hidden);
    const struct {
        const char *name;
        fv_shape shape;
    } expected[] = {
        [FV_RECURRENT_WEIGHTS] = {"W", FV_SHAPE(s.directions, rows, s.features)},
        [FV_RECURRENT_STATE_WEIGHTS] = {"R", FV_SHAPE(s.directions, rows, s.hidden)},
        [FV_RECURRENT_BIASES] = {"B", FV_SHAPE(s.directions, 2 * rows)},
        [FV_RECURRENT_LENGTHS] = {"sequence_lens", FV_SHAPE(s.batch)},
        [FV_RECURRENT_FIRST_STATE] = {"initial_h", state},
        [FV_RECURRENT_FIRST_CELL] = {"initial_c", state},
        [FV_RECURRENT_PEEPHOLES] = {"P", FV_SHAPE(s.directions, 3 * s.hidden)},
    };
    for (int i = FV_RECURRENT_WEIGHTS; i < node->input_count; i++)
        FV_TRY(fv_check_shape(node->inputs[i], expected[i].shape, expected[i].name, err));

    fv_set_output(node, FV_RECURRENT_LAST_STATE, x->dtype, state);
    fv_set_output(node, FV_RECURRENT_LAST_CELL, x->dtype, state);
    return fv_yield(node, x->dtype, FV_SHAPE(s.steps, s.directions, s.batch, s.hidden));
}

/* One sequence in one direction. */
typedef struct sequence {
    const fv_node *node;
    const fv_recurrent_attrs *attrs;
    fv_recurrent_sizes size;
    int64_t direction;
    double *x, *state, *cell, *next, *reset;
} sequence;

/* One row of W or R times `vector`, plus its bias. */
static double weigh(const sequence *run, int weights, int gate, int64_t unit, const double *vector)
{
    const fv_value *matrix = run->node->inputs[weights];
    const int64_t rows = run->size.gates * run->size.hidden;
    const int64_t row = gate * run->size.hidden + unit;
    const int64_t bias =
        (2 * run->direction + (weights == FV_RECURRENT_STATE_WEIGHTS)) * rows + row;
    double sum = fv_get_or(fv_node_input(run->node, FV_RECURRENT_BIASES), bias, 0);
    if (!matrix)
        return sum + vector[run->direction * rows + row];
    const int64_t length = matrix->shape.dims[2];
    for (int64_t i = 0; i < length; i++)
        sum += fv_get(matrix, (run->direction * rows + row) * length + i) * vector[i];
    return sum;
}

static double gate_sum(const sequence *run, int gate, int64_t unit)
{
    return weigh(run, FV_RECURRENT_WEIGHTS, gate, unit, run->x) +
           weigh(run, FV_RECURRENT_STATE_WEIGHTS, gate, unit, run->state);
}

static double activate(const sequence *run, const fv_unary *function, double sum)
{
    return fv_unary_apply(function,
                          fv_smaller(fv_larger(sum, -run->attrs->clip), run->attrs->clip));
}

static void step_plain(const sequence *run)
{
    for (int64_t unit = 0; unit < run->size.hidden; unit++)
        run->next[unit] = activate(run, &run->attrs->f, gate_sum(run, 0, unit));
}

static void step_gru(const sequence *run)
{
    enum {
        UPDATE,
        RESET,
        NEW
    };
    const fv_recurrent_attrs *attrs = run->attrs;
    for (int64_t unit = 0; unit < run->size.hidden; unit++)
        run->reset[unit] = activate(run, &attrs->f, gate_sum(run, RESET, unit)) *
                           (attrs->linear_before_reset ? 1 : run->state[unit]);
    for (int64_t unit = 0; unit < run->size.hidden; unit++) {
        const double recalled =
            attrs->linear_before_reset
                ? run->reset[unit] * weigh(run, FV_RECURRENT_STATE_WEIGHTS, NEW, unit, run->state)
                : weigh(run, FV_RECURRENT_STATE_WEIGHTS, NEW, unit, run->reset);
        const double fresh = activate(
            run, &attrs->g, weigh(run, FV_RECURRENT_WEIGHTS, NEW, unit, run->x) + recalled);
        const double update = activate(run, &attrs->f, gate_sum(run, UPDATE, unit));
        run->next[unit] = (1 - update) * fresh + update * run->state[unit];
    }
}

static double lstm_gate(const sequence *run, int gate, int64_t unit)
{
    const int64_t at = (3 * run->direction + gate) * run->size.hidden + unit;
    const double peephole = fv_get_or(fv_node_input(run->node, FV_RECURRENT_PEEPHOLES), at, 0);
    return activate(run, &run->attrs->f, gate_sum(run, gate, unit) + peephole * run->cell[unit]);
}

static void step_lstm(const sequence *run)
{
    enum {
        IN,
        OUT,
        FORGET,
        NEW
    };
    const fv_recurrent_attrs *attrs = run->attrs;
    for (int64_t unit = 0; unit < run->size.hidden; unit++) {
        const double in = lstm_gate(run, IN, unit);
        const double forget = attrs->input_forget ? 1 - in : lstm_gate(run, FORGET, unit);
        const double fresh = activate(run, &attrs->g, gate_sum(run, NEW, unit));
        run->cell[unit] = forget * run->cell[unit] + in * fresh;
        run->next[unit] = lstm_gate(run, OUT, unit) * fv_unary_apply(&attrs->h, run->cell[unit]);
    }
}

static void load(double *to, const fv_value *from, int64_t row, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        to[i] = fv_get_or(from, row * length + i, 0);
}

static void store(const fv_value *to, const double *from, int64_t row, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        fv_set(to, row * length + i, from[i]);
}

static fv_status run_sequence(const sequence *run, int64_t item, fv_error *err)
{
    static void (*const steps[])(const sequence *) = {step_plain, step_gru, step_lstm};
    const fv_node *node = run->node;
    const fv_recurrent_sizes *s = &run->size;
    const fv_value *lengths = fv_node_input(node, FV_RECURRENT_LENGTHS);
    const int64_t length = lengths ? fv_get_int(lengths, item) : s->steps;
    FV_TRY(fv_check_range(length, 0, s->steps, "a sequence's length", err));
    const bool backwards = run->direction == 1 || run->attrs->direction == FV_REVERSE;
    const int64_t row = run->direction * s->batch + item;

    load(run->state, fv_node_input(node, FV_RECURRENT_FIRST_STATE), row, s->hidden);
    load(run->cell, fv_node_input(node, FV_RECURRENT_FIRST_CELL), row, s->hidden);
    for (int64_t i = 0; i < length; i++) {
        const int64_t time = backwards ? length - 1 - i : i;
        load(run->x, node->inputs[FV_RECURRENT_INPUT], time * s->batch + item, s->features);
        steps[run->attrs->cell](run);
        memcpy(run->state, run->next, (size_t)s->hidden * sizeof *run->state);
        store(node->outputs[FV_RECURRENT_ALL_STATES], run->state,
              time * s->directions * s->batch + row, s->hidden);
    }
    store(node->outputs[FV_RECURRENT_LAST_STATE], run->state, row, s->hidden);
    store(node->outputs[FV_RECURRENT_LAST_CELL], run->cell, row, s->hidden);
    return FV_OK;
}

static fv_status recurrent_reference(const fv_node *node, fv_error *err)
{
    const fv_recurrent_sizes s = fv_recurrent_sizes_of(node);
    double *scratch = fv_new_reals(4 * s.hidden + s.features);
    if (!scratch)
        return fv_out_of_memory(err);
    sequence run = {node,
                    node->attrs,
                    s,
                    .state = scratch,
                    .cell = scratch + s.hidden,
                    .next = scratch + 2 * s.hidden,
                    .reset = scratch + 3 * s.hidden,
                    .x = scratch + 4 * s.hidden};

    fv_zero(node->outputs[FV_RECURRENT_ALL_STATES]);
    fv_status status = FV_OK;
    for (; run.direction < s.directions; run.direction++)
        for (int64_t item = 0; status == FV_OK && item < s.batch; item++)
            status = run_sequence(&run, item, err);
    free(scratch);
    return status;
}

static double recurrent_flops(const fv_node *node)
{
    const fv_recurrent_sizes s = fv_recurrent_sizes_of(node);
    const int64_t features = node->inputs[FV_RECURRENT_WEIGHTS] ? s.features : 0;
    return 2.0 * (double)fv_count(node->outputs[FV_RECURRENT_ALL_STATES]) *
           (double)(s.gates * (features + s.hidden));
}

static const char *const cells[] = {"plain", "gru", "lstm", NULL};
static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};

#define FIELD(member) FV_FIELD(fv_recurrent_attrs, member)
#define CHOICE(member, names) FV_ENUM_FIELD(fv_recurrent_attrs, member, names)

const fv_op_def fv_op_recurrent = {
    .name = "Recurrent",
    .min_inputs = 3,
    .max_inputs = FV_RECURRENT_INPUTS,
    .max_outputs = FV_RECURRENT_OUTPUTS,
    FV_ATTRS(fv_recurrent_attrs, CHOICE(cell, cells), CHOICE(direction, directions),
             CHOICE(f.kind, fv_unary_names), FIELD(f.alpha), FIELD(f.beta),
             CHOICE(g.kind, fv_unary_names), FIELD(g.alpha), FIELD(g.beta),
             CHOICE(h.kind, fv_unary_names), FIELD(h.alpha), FIELD(h.beta), FIELD(clip),
             FIELD(input_forget), FIELD(linear_before_reset)),
    .defaults = &(const fv_recurrent_attrs){.clip = INFINITY},
    .shape = recurrent_shape,
    .reference = recurrent_reference,
    .flops = recurrent_flops,
};

const fv_op_def fv_op_recurrence = {
    .name = "Recurrence",
    .min_inputs = 1,
    .max_inputs = FV_RECURRENT_INPUTS,
    .max_outputs = FV_RECURRENT_OUTPUTS,
    .attrs_size = sizeof(fv_recurrent_attrs),
    .shape = recurrent_shape,
    .reference = recurrent_reference,
    .flops = recurrent_flops,
};
