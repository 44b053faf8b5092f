/* Operators that look along whole axes. */
#include <math.h>

#include "harness/problem.h"
#include "ops/normalise.h"
#include "ops/reduce.h"

/* Feature maps and their channels, or any tensor and mostly its last axis. */
static fv_shape draw_tensor(problem *p, int *axis)
{
    dice *d = p->dice;
    p->is_channels_last = one_in(d, 2);
    const int channels = one_in(d, 2) ? between(d, 2, 21) : draw_channels(d, 256);
    fv_shape shape = draw_images(p, channels, 1, 0);
    *axis = 1;
    if (!p->is_channels_last && one_in(d, 2)) {
        shape = FV_SHAPE(shape.dims[0], shape.dims[2] * shape.dims[3], channels);
        *axis = 2;
    } else if (one_in(d, 3)) {
        shape = draw_shape(d, p->budget / 100);
        *axis = shape.rank - 1;
    }
    if (one_in(d, 5))
        *axis = between(d, 0, shape.rank - 1);
    return shape;
}

static void reduce(problem *p)
{
    dice *d = p->dice;
    int axis;
    const fv_shape shape = draw_tensor(p, &axis);
    const fv_reduce_kind kind =
        one_in(d, 2) ? FV_REDUCE_MEAN : between(d, 0, FV_REDUCE_LOG_SUM_EXP);
    const fv_reduce_attrs attrs = {kind, !one_in(d, 3)};
    problem_note(p, " kind %d over", kind);

    const int pattern = between(d, 0, 2);
    int64_t axes[FV_MAX_RANK];
    int count = 0;
    for (int i = 0; i < shape.rank; i++) {
        if (pattern == 0 ? i >= fv_min(2, shape.rank - 1)
                         : i == axis || (pattern == 1 && one_in(d, 2))) {
            axes[count++] = i;
            problem_note(p, " %d", i);
        }
    }
    /* Without cancellation, so that a relative bound holds for sums of any length. */
    const contents with = kind == FV_REDUCE_PROD      ? (contents){0.99f, 1.01f}
                          : kind == FV_REDUCE_LOG_SUM ? (contents){0.1f, 1}
                          : kind == FV_REDUCE_MAX     ? (contents){-2, 0.1f}
                                                      : (contents){-0.1f, 1};
    FV_EMIT(p->graph, &fv_op_reduce, &attrs, problem_input(p, FV_F32, shape, with),
            fv_graph_ints(p->graph, axes, count));
}

static void arg_max(problem *p)
{
    static const float ties[] = {1, -1};
    dice *d = p->dice;
    int axis;
    const fv_shape shape = draw_tensor(p, &axis);
    const int flags = between(d, 0, 7);
    const fv_arg_max_attrs attrs = {axis, flags & 1, flags & 2, flags & 4};
    p->tolerance = 0;
    FV_EMIT(p->graph, &fv_op_arg_max, &attrs,
            problem_input(p, FV_F32, shape, (contents){-1, 1, ties, FV_COUNT(ties)}));
    problem_note(p, " axis %d last %d smallest %d", axis, attrs.select_last_index, attrs.smallest);
}

static void softmax(problem *p)
{
    dice *d = p->dice;
    int axis;
    const fv_shape shape = draw_tensor(p, &axis);
    const int flags = ONE_OF(d, 0, 0, 0, 1, 2, 3);
    const fv_softmax_attrs attrs = {axis, flags & 1, flags & 2};
    /* Far from zero, exp overflows unless the largest is subtracted first. */
    const float centre = (float)ONE_OF(d, 0, 0, 200, -200);
    p->floor = attrs.log ? 1 : 1e-3;
    FV_EMIT(p->graph, &fv_op_softmax, &attrs,
            problem_input(p, FV_F32, shape, (contents){centre - 6, centre + 6}));
    problem_note(p, " axis %d log %d flatten %d", axis, attrs.log, attrs.flatten);
}

/* Off centre, where a variance taken as E[x^2] - E[x]^2 loses digits. */
static fv_value *add_off_centre(problem *p, fv_shape shape)
{
    const float centre = (float)ONE_OF(p->dice, 0, 0, 8);
    return problem_input(p, FV_F32, shape, (contents){centre - 2, centre + 2});
}

static fv_value *add_optional(problem *p, fv_shape shape)
{
    return one_in(p->dice, 5) ? NULL : problem_constant(p, shape, UNIT_RANGE);
}

static void layer_norm(problem *p)
{
    int axis;
    fv_shape shape = draw_tensor(p, &axis);
    p->is_channels_last = false;
    axis = one_in(p->dice, 4) ? axis : shape.rank - 1;
    const fv_layer_norm_attrs attrs = {axis, 0.1f, one_in(p->dice, 5)};
    fv_shape row = {.rank = shape.rank - axis};
    for (int i = 0; i < row.rank; i++)
        row.dims[i] = shape.dims[axis + i];
    fv_value *x = add_off_centre(p, shape), *scale = add_optional(p, row);
    FV_EMIT(p->graph, &fv_op_layer_norm, &attrs, x, scale, add_optional(p, row));
    problem_note(p, " axis %d rms %d", axis, attrs.rms);
}

static void group_norm(problem *p)
{
    dice *d = p->dice;
    const fv_group_norm_attrs attrs = {ONE_OF(d, 0, 0, 1, 3, 8, 32), 0.1f};
    const int64_t channels = fv_round_up(draw_channels(d, 96), fv_max(attrs.num_groups, 1));
    p->is_channels_last = !one_in(d, 3);
    fv_value *x = add_off_centre(p, draw_images(p, (int)channels, 1, 0));
    fv_value *scale = add_optional(p, FV_SHAPE(channels));
    FV_EMIT(p->graph, &fv_op_group_norm, &attrs, x, scale, add_optional(p, FV_SHAPE(channels)));
    problem_note(p, " groups %d", (int)attrs.num_groups);
}

static void lrn(problem *p)
{
    dice *d = p->dice;
    const int size = ONE_OF(d, 1, 3, 4, 5, 5, 9);
    const fv_lrn_attrs attrs = {size, 0.5f, one_in(d, 2) ? 0.75f : 0.6f, 1.5f};
    p->is_channels_last = true;
    const fv_shape shape = draw_images(p, draw_channels(d, 96), 1, 0);
    FV_EMIT(p->graph, &fv_op_lrn, &attrs, problem_input(p, FV_F32, shape, (contents){-3, 3}));
    problem_note(p, " size %d beta %g", size, attrs.beta);
}

const family reduction_families[] = {
    {"reduce", reduce},
    {"arg-max", arg_max},
    {"softmax", softmax},
    {"layer-norm", layer_norm},
    {"group-norm", group_norm},
    {"lrn", lrn},
    {0},
};
