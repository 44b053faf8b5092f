/* Matrix products of two computed operands, and attention. */
#include <math.h>

#include "harness/problem.h"
#include "ops/matmul.h"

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

const family product_families[] = {{"matmul", matmul}, {"attention", attention}, {0}};
