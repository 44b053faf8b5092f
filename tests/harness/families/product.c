/* Matrix products of two computed operands, and attention. */
#include <math.h>

#include "harness/problem.h"
#include "ops/matmul.h"
#include "ops/recurrent.h"

/* Up to two leading axes. */
static fv_shape draw_batch(dice *d)
{
    fv_shape batch = {.rank = ONE_OF(d, 0, 1, 2, 2)};
    for (int axis = 0; axis < batch.rank; axis++)
        batch.dims[axis] = between(d, 1, 3);
    return batch;
}

static fv_shape matrices(dice *d, fv_shape batch, int rows, int columns, bool may_broadcast)
{
    for (int axis = 0; axis < batch.rank; axis++)
        if (may_broadcast && one_in(d, 5))
            batch.dims[axis] = 1;
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static void matmul(problem *p)
{
    dice *d = p->dice;
    const fv_shape batch = draw_batch(d);
    const int k = draw_channels(d, one_in(d, 5) ? 1024 : 128), n = draw_channels(d, 160);
    const int m = between(d, 1, 1 + (int)fmin(p->budget / k / n, sqrt(p->budget) / 4));
    const float range = sqrtf(3.0f / (float)k);
    fv_value *a = problem_operand(
        p, 10, one_in(d, 12) ? FV_SHAPE(k) : matrices(d, batch, m, k, true), UNIT_RANGE);
    fv_value *b =
        problem_input(p, FV_F32, one_in(d, 12) ? FV_SHAPE(k) : matrices(d, batch, k, n, true),
                      (contents){-range, range});
    FV_EMIT(p->graph, &fv_op_matmul, NULL, a, b);
}

static void attention(problem *p)
{
    static const float masked[] = {-INFINITY, -100};
    dice *d = p->dice;
    const fv_shape batch = draw_batch(d);
    const int depth = one_in(d, 3) ? draw_channels(d, 128) : ONE_OF(d, 32, 64, 64);
    const int value_depth = one_in(d, 4) ? draw_channels(d, 128) : depth;
    const int longest = 2 + (int)sqrt(p->budget / depth);
    const int keys = between(d, 1, one_in(d, 5) ? 4 : longest), queries = between(d, 1, longest);

    const fv_attention_attrs attrs = {uniform(d, 1, 6) / sqrtf((float)depth)};
    fv_value *q = problem_input(p, FV_F32, matrices(d, batch, queries, depth, false), UNIT_RANGE);
    fv_value *k = problem_input(p, FV_F32, matrices(d, batch, keys, depth, true), UNIT_RANGE);
    fv_value *v = problem_input(p, FV_F32, matrices(d, batch, keys, value_depth, true), UNIT_RANGE);
    fv_value *bias = NULL;
    if (one_in(d, 2)) {
        const int rows = one_in(d, 4) ? 1 : queries;
        bias = problem_operand(p, 2, matrices(d, batch, rows, keys, true),
                               (contents){-2, 2, masked, FV_COUNT(masked)});
    }
    FV_EMIT(p->graph, &fv_op_attention, &attrs, q, k, v, bias);
    problem_note(p, "%s", bias ? " with a bias" : "");
}

static void recurrence(problem *p)
{
    static const int gates[] = {[FV_CELL_PLAIN] = 1, [FV_CELL_GRU] = 3, [FV_CELL_LSTM] = 4};
    dice *d = p->dice;
    fv_recurrent_attrs attrs = {
        ONE_OF(d, FV_CELL_PLAIN, FV_CELL_GRU, FV_CELL_GRU, FV_CELL_LSTM, FV_CELL_LSTM),
        .g = {FV_TANH}, .h = {FV_TANH}};
    attrs.direction = between(d, FV_FORWARD, FV_BIDIRECTIONAL);
    attrs.f = draw_unary(d, ONE_OF(d, FV_SIGMOID, FV_SIGMOID, FV_HARD_SIGMOID));
    attrs.clip = one_in(d, 4) ? 0.8f : INFINITY;
    attrs.input_forget = one_in(d, 4);
    attrs.linear_before_reset = one_in(d, 2);
    const int64_t hidden = draw_channels(d, (int)fmin(sqrt(p->budget) / 20, 256)),
                  rows = gates[attrs.cell] * hidden;
    const int64_t steps = between(d, 1, 5), batch = between(d, 1, 2),
                  directions = 1 + (attrs.direction == FV_BIDIRECTIONAL);
    const float reach = 1 / sqrtf((float)hidden);

    fv_value *in[FV_RECURRENT_INPUTS] = {
        problem_input(p, FV_F32, FV_SHAPE(steps, batch, directions * rows), UNIT_RANGE)};
    in[FV_RECURRENT_STATE_WEIGHTS] =
        problem_constant(p, FV_SHAPE(directions, rows, hidden), (contents){-reach, reach});
    if (!one_in(d, 4))
        in[FV_RECURRENT_BIASES] = problem_operand(p, 2, FV_SHAPE(directions, 2 * rows), UNIT_RANGE);
    if (one_in(d, 3))
        in[FV_RECURRENT_LENGTHS] =
            problem_input(p, FV_I32, FV_SHAPE(batch), (contents){0, (float)steps + 0.9f});
    const int last =
        attrs.cell == FV_CELL_LSTM ? FV_RECURRENT_FIRST_CELL : FV_RECURRENT_FIRST_STATE;
    for (int i = FV_RECURRENT_FIRST_STATE; i <= last && !one_in(d, 3); i++)
        in[i] = problem_operand(p, 3, FV_SHAPE(directions, batch, hidden), UNIT_RANGE);
    if (attrs.cell == FV_CELL_LSTM && one_in(d, 3))
        in[FV_RECURRENT_PEEPHOLES] =
            problem_constant(p, FV_SHAPE(directions, 3 * hidden), UNIT_RANGE);
    fv_graph_add_node(p->graph, &fv_op_recurrence, &attrs, in, FV_RECURRENT_INPUTS,
                      FV_RECURRENT_OUTPUTS);
    problem_note(p, " cell %d direction %d coupled %d linear %d", attrs.cell, attrs.direction,
                 attrs.input_forget, attrs.linear_before_reset);
}

const family product_families[] = {
    {"recurrence", recurrence}, {"matmul", matmul}, {"attention", attention}, {0}};
