/* Recurrence. Each sequence and direction is a task, whose weights stay in one core's cache. */
#include "ops/recurrent.h"
#include "cpu/kernels/unary.h"
#include "cpu/operand.h"

/* The state's weights are packed as [direction][gate][panel][input][PANEL]. */
enum {
    PANEL_VECTORS = 4,
    PANEL = PANEL_VECTORS * FV_LANES,
};

/* A worker's rows, each of `room` floats. */
enum {
    STATE,
    CELL,
    SPARE,
    GIVEN,                /* one for each gate: the input's part of its sum */
    RECALLED = GIVEN + 4, /* and the state's */
    ROWS = RECALLED + 4,
};

typedef struct recurrent_job {
    const fv_recurrent_attrs *attrs;
    fv_recurrent_sizes size;
    int64_t room;
    const float *weights;
    fv_cpu_operand inputs[FV_RECURRENT_INPUTS], outputs[FV_RECURRENT_OUTPUTS];
    fv_cpu_scratch scratch;
} recurrent_job;

typedef struct sequence {
    const recurrent_job *job;
    int64_t direction, item, hidden;
    float *rows[ROWS];
} sequence;

#define EACH_UNIT(s) for (int64_t i = 0; i < (s)->hidden; i += FV_LANES)
#define AT(s, row) fv_vload((s)->rows[row] + i)

static void pack_weights(const fv_node *node, const void *how, void *packed)
{
    (void)how;
    const fv_recurrent_sizes size = fv_recurrent_sizes_of(node);
    const int64_t hidden = size.hidden, room = fv_round_up(hidden, PANEL);
    const float *from = node->inputs[FV_RECURRENT_STATE_WEIGHTS]->data;
    for (int64_t gate = 0; gate < size.directions * size.gates; gate++)
        for (int64_t unit = 0; unit < hidden; unit++)
            for (int64_t i = 0; i < hidden; i++)
                ((float *)packed)[(gate * room + unit / PANEL * PANEL) * hidden + i * PANEL +
                                  unit % PANEL] = *from++;
}

/* Adds a row of an input, which starts at (a, b, c) and goes along `axis`. Absent ones are zero. */
static void add_input(const sequence *s, float *to, int input, int axis, int64_t a, int64_t b,
                      int64_t c)
{
    const fv_cpu_operand *from = &s->job->inputs[input];
    if (!from->data)
        return;
    const int64_t *strides = from->view.strides;
    const float *row = (float *)from->data + a * strides[0] + b * strides[1] + c * strides[2];
    if (strides[axis] == 1)
        EACH_UNIT(s)
    fv_vstore(to + i, fv_vload(to + i) + fv_vload_part(row + i, s->hidden - i));
    else for (int64_t i = 0; i < s->hidden; i++) to[i] += row[i * strides[axis]];
}

static float *cleared(const sequence *s, int row)
{
    return memset(s->rows[row], 0, (size_t)s->job->room * sizeof(float));
}

static void recall(const sequence *s, int gate, int vector)
{
    const recurrent_job *job = s->job;
    const float *w = job->weights + (s->direction * job->size.gates + gate) * job->room * s->hidden;
    float *sums = s->rows[RECALLED + gate];
    for (int64_t unit = 0; unit < job->room; unit += PANEL) {
        fv_vec panel[PANEL_VECTORS] = {{0}};
        for (int64_t i = 0; i < s->hidden; i++, w += PANEL) {
            FV_UNROLL
            for (int64_t v = 0; v < PANEL_VECTORS; v++)
                panel[v] =
                    fv_vfma(fv_vset(s->rows[vector][i]), fv_vload(w + v * FV_LANES), panel[v]);
        }
        FV_UNROLL
        for (int64_t v = 0; v < PANEL_VECTORS; v++)
            fv_vstore(sums + unit + v * FV_LANES, panel[v]);
    }
    add_input(s, sums, FV_RECURRENT_BIASES, 1, s->direction, (job->size.gates + gate) * s->hidden,
              0);
}

/* Leaves the gate's value in its GIVEN row. */
static void open_gate(const sequence *s, int gate, const fv_unary *function)
{
    const fv_vec clip = fv_vset(s->job->attrs->clip);
    float *sums = s->rows[GIVEN + gate];
    EACH_UNIT(s)
    fv_vstore(sums + i, fv_vclamp(AT(s, GIVEN + gate) + AT(s, RECALLED + gate), -clip, clip));
    fv_cpu_unary(function, sums, sums, s->hidden);
}

static void step_plain(const sequence *s)
{
    recall(s, 0, STATE);
    open_gate(s, 0, &s->job->attrs->f);
    memcpy(s->rows[STATE], s->rows[GIVEN], (size_t)s->hidden * sizeof(float));
}

static void step_gru(const sequence *s)
{
    enum {
        UPDATE,
        RESET,
        NEW
    };
    const fv_recurrent_attrs *attrs = s->job->attrs;
    for (int gate = UPDATE; gate <= RESET; gate++) {
        recall(s, gate, STATE);
        open_gate(s, gate, &attrs->f);
    }
    if (attrs->linear_before_reset) {
        recall(s, NEW, STATE);
        EACH_UNIT(s)
        fv_vstore(s->rows[RECALLED + NEW] + i, AT(s, GIVEN + RESET) * AT(s, RECALLED + NEW));
    } else {
        EACH_UNIT(s)
        fv_vstore(s->rows[SPARE] + i, AT(s, GIVEN + RESET) * AT(s, STATE));
        recall(s, NEW, SPARE);
    }
    open_gate(s, NEW, &attrs->g);
    EACH_UNIT(s)
    fv_vstore(s->rows[STATE] + i, (1 - AT(s, GIVEN + UPDATE)) * AT(s, GIVEN + NEW) +
                                      AT(s, GIVEN + UPDATE) * AT(s, STATE));
}

static void open_lstm_gate(const sequence *s, int gate)
{
    recall(s, gate, STATE);
    if (s->job->inputs[FV_RECURRENT_PEEPHOLES].data) {
        add_input(s, cleared(s, SPARE), FV_RECURRENT_PEEPHOLES, 1, s->direction, gate * s->hidden,
                  0);
        EACH_UNIT(s)
        fv_vstore(s->rows[GIVEN + gate] + i, AT(s, GIVEN + gate) + AT(s, SPARE) * AT(s, CELL));
    }
    open_gate(s, gate, &s->job->attrs->f);
}

static void step_lstm(const sequence *s)
{
    enum {
        IN,
        OUT,
        FORGET,
        NEW
    };
    const fv_recurrent_attrs *attrs = s->job->attrs;
    open_lstm_gate(s, IN);
    open_lstm_gate(s, FORGET);
    recall(s, NEW, STATE);
    open_gate(s, NEW, &attrs->g);
    EACH_UNIT(s)
    {
        const fv_vec forget = attrs->input_forget ? 1 - AT(s, GIVEN + IN) : AT(s, GIVEN + FORGET);
        fv_vstore(s->rows[CELL] + i, forget * AT(s, CELL) + AT(s, GIVEN + IN) * AT(s, GIVEN + NEW));
    }
    open_lstm_gate(s, OUT);
    fv_cpu_unary(&attrs->h, s->rows[STATE], s->rows[CELL], s->hidden);
    EACH_UNIT(s)
    fv_vstore(s->rows[STATE] + i, AT(s, GIVEN + OUT) * AT(s, STATE));
}

/* `time` counts only for the output that has it. */
static void write_row(const sequence *s, int output, int64_t time, const float *row)
{
    const fv_cpu_operand *to = &s->job->outputs[output];
    const int64_t *strides = to->view.strides + (output == FV_RECURRENT_ALL_STATES);
    float *first = (float *)to->data + time * to->view.strides[0] + s->direction * strides[0] +
                   s->item * strides[1];
    for (int64_t i = 0; i < s->hidden; i++)
        first[i * strides[2]] = row[i];
}

static int64_t length_of(const recurrent_job *job, int64_t item)
{
    const fv_cpu_operand *lengths = &job->inputs[FV_RECURRENT_LENGTHS];
    return lengths->data
               ? fv_load_int(lengths->data, lengths->view.dtype, item * lengths->view.strides[0])
               : job->size.steps;
}

static void run_sequence(const void *context, int64_t task, int worker)
{
    static void (*const steps[])(const sequence *) = {
        [FV_CELL_PLAIN] = step_plain, [FV_CELL_GRU] = step_gru, [FV_CELL_LSTM] = step_lstm};
    const recurrent_job *job = context;
    sequence s = {job, task / job->size.batch, task % job->size.batch, job->size.hidden};
    for (int row = 0; row < ROWS; row++)
        s.rows[row] = fv_cpu_own_scratch(job->scratch, worker) + row * job->room;
    add_input(&s, cleared(&s, STATE), FV_RECURRENT_FIRST_STATE, 2, s.direction, s.item, 0);
    add_input(&s, cleared(&s, CELL), FV_RECURRENT_FIRST_CELL, 2, s.direction, s.item, 0);

    const int64_t length = length_of(job, s.item);
    const bool backwards = s.direction == 1 || job->attrs->direction == FV_REVERSE;
    for (int64_t step = 0; step < length; step++) {
        const int64_t time = backwards ? length - 1 - step : step;
        for (int gate = 0; gate < job->size.gates; gate++) {
            add_input(&s, cleared(&s, GIVEN + gate), FV_RECURRENT_INPUT, 2, time, s.item,
                      (s.direction * job->size.gates + gate) * s.hidden);
            add_input(&s, s.rows[GIVEN + gate], FV_RECURRENT_BIASES, 1, s.direction,
                      gate * s.hidden, 0);
        }
        steps[job->attrs->cell](&s);
        write_row(&s, FV_RECURRENT_ALL_STATES, time, s.rows[STATE]);
    }
    for (int64_t time = length; time < job->size.steps; time++)
        write_row(&s, FV_RECURRENT_ALL_STATES, time, cleared(&s, SPARE));
    write_row(&s, FV_RECURRENT_LAST_STATE, 0, s.rows[STATE]);
    write_row(&s, FV_RECURRENT_LAST_CELL, 0, s.rows[CELL]);
}

static double recurrence_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const fv_recurrent_attrs *attrs = node->attrs;
    bool fits = fv_value_is_constant(node->inputs[FV_RECURRENT_STATE_WEIGHTS]) &&
                fv_max(fv_max(attrs->f.kind, attrs->g.kind), attrs->h.kind) <= FV_LAST_MAP_UNARY;
    for (int i = 0; i < node->input_count; i++)
        fits &= i == FV_RECURRENT_LENGTHS || !node->inputs[i] || node->inputs[i]->dtype == FV_F32;
    return fits ? 4 * fv_step_flops(step) / step->device->fp32_flops + fv_cpu_memory_cost(step, 0.5)
                : FV_UNFIT;
}

static fv_status prepare_recurrence(fv_step *step, fv_error *err)
{
    const fv_node *node = step->nodes[0];
    const fv_recurrent_sizes size = fv_recurrent_sizes_of(node);
    recurrent_job *job = step->state = FV_ARENA_NEW(&step->arena, recurrent_job, 1);
    if (!job)
        return fv_out_of_memory(err);
    *job = (recurrent_job){node->attrs, size, fv_round_up(size.hidden, PANEL)};
    fv_cpu_reserve_scratch(step, ROWS * job->room);
    const int64_t count = size.directions * size.gates * job->room * size.hidden;
    return fv_step_pack(step, node, "panels", (size_t)count * sizeof(float), pack_weights, NULL,
                        (const void **)&job->weights, err);
}

static fv_status run_recurrence(const fv_step *step, fv_stream *stream, void *const *buffers,
                                fv_error *err)
{
    const fv_node *node = step->nodes[0];
    recurrent_job job = *(const recurrent_job *)step->state;
    job.scratch = fv_cpu_scratch_of(step, buffers);
    for (int i = 0; i < node->input_count; i++)
        job.inputs[i] = fv_cpu_operand_of(step, buffers, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        job.outputs[i] = fv_cpu_operand_of(step, buffers, node->outputs[i]);
    for (int64_t item = 0; item < job.size.batch; item++) {
        const int64_t length = length_of(&job, item);
        if (length < 0 || length > job.size.steps)
            return fv_fail(err, FV_ERR_SHAPE,
                           "%s (%s): a sequence's length is %lld, outside 0 to %lld", node->name,
                           node->type, (long long)length, (long long)job.size.steps);
    }
    fv_cpu_parallel(stream, run_sequence, &job, job.size.directions * job.size.batch);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"recurrence",
     {&fv_op_recurrence},
     .cost = recurrence_cost,
     .prepare = prepare_recurrence,
     .run = run_recurrence},
};
FV_CPU_FAMILY(recurrent, rows);
