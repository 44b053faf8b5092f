/* Operators that move elements, and so must be exact. */
#include <math.h>

#include "harness/problem.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/movement.h"

static fv_dtype draw_dtype(dice *d)
{
    return ONE_OF(d, FV_F32, FV_F32, FV_F32, FV_F32, FV_F32, FV_F16, FV_U8, FV_I8, FV_I32, FV_I64);
}

static fv_value *add_data(problem *p, fv_dtype dtype)
{
    static const float extremes[] = {NAN, INFINITY, -INFINITY, 1e-6f, 1e-40f};
    dice *d = p->dice;
    p->tolerance = 0;
    p->is_channels_last = !one_in(d, 3);
    fv_shape shape = p->is_channels_last ? draw_images(p, draw_channels(d, 80), 1, 0)
                                         : draw_shape(d, p->budget / 100);
    if (p->is_channels_last && one_in(d, 4)) {
        /* Planes a power of two apart alias in the cache, so transposes take another path. */
        shape.dims[2] = 8;
        shape.dims[3] = 32;
    }
    const int extreme_count = dtype == FV_F32 ? FV_COUNT(extremes) : 0;
    return problem_input(p, dtype, shape,
                         dtype == FV_U8 ? ALL_LEVELS
                                        : (contents){-120, 120, extremes, extreme_count});
}

static void copy(problem *p)
{
    FV_EMIT(p->graph, &fv_op_copy, NULL, add_data(p, p->has_levels ? FV_U8 : draw_dtype(p->dice)));
}

/* A pixel shuffle, as passes lower it: [image, channel, row, row's phase, column, column's phase].
 */
static void shuffle(problem *p)
{
    const int block = between(p->dice, 2, 5), channels = draw_channels(p->dice, 24);
    const fv_shape in = draw_images(p, channels * block * block, 1, 0);
    const fv_shape shape = FV_SHAPE(in.dims[0], channels, in.dims[2], block, in.dims[3], block);
    p->tolerance = 0;
    p->is_channels_last = true;
    FV_EMIT(p->graph, &fv_op_copy, NULL, problem_input(p, FV_F32, shape, UNIT_RANGE));
}

static void cast(problem *p)
{
    dice *d = p->dice;
    const fv_dtype from = draw_dtype(d);
    const fv_cast_attrs attrs = {one_in(d, 8) ? FV_BOOL : draw_dtype(d)};
    fv_value *x = add_data(p, from);
    /* Converting a real that the target cannot hold is undefined. */
    if (!fv_dtype_is_float((fv_dtype)attrs.to))
        p->operands[0].contents = (contents){0, 120};
    FV_EMIT(p->graph, &fv_op_cast, &attrs, x);
}

static void gather(problem *p)
{
    dice *d = p->dice;
    fv_value *x = add_data(p, draw_dtype(d));
    const fv_axis_attrs attrs = {between(d, 0, x->shape.rank - 1)};
    const int64_t size = x->shape.dims[attrs.axis];
    fv_shape shape = {.rank = ONE_OF(d, 0, 1, 1, 1, 2), .dims = {between(d, 1, size + 1), 2}};
    const fv_dtype dtype = ONE_OF(d, FV_I64, FV_I64, FV_I32);
    const contents range = {(float)-size, (float)size - 1};
    fv_value *indices = NULL;
    if (one_in(d, 4) && size < 2048) {
        indices = problem_input(p, dtype, shape, range);
    } else if ((indices = fv_graph_constant(p->graph, dtype, &shape, NULL))) {
        for (int64_t i = 0; i < fv_shape_count(&shape); i++)
            fv_store_int(indices->data, dtype, i, between(d, -size, size - 1));
    }
    FV_EMIT(p->graph, &fv_op_gather, &attrs, x, indices);
    problem_note(p, " axis %d", (int)attrs.axis);
}

static void pad(problem *p)
{
    dice *d = p->dice;
    fv_value *x = add_data(p, draw_dtype(d));
    const fv_pad_attrs attrs = {one_in(d, 2) ? FV_PAD_CONSTANT : between(d, 0, FV_PAD_WRAP)};
    const int rank = x->shape.rank;
    problem_note(p, " mode %d by", attrs.mode);
    int64_t amounts[2 * FV_MAX_RANK];
    for (int i = 0; i < 2 * rank; i++) {
        const int64_t size = x->shape.dims[i % rank];
        const int least = attrs.mode == FV_PAD_CONSTANT && size > 2 ? -1 : 0;
        amounts[i] = one_in(d, i % rank < 2 ? 4 : 1) ? between(d, least, fv_min(size - 1, 3)) : 0;
        problem_note(p, " %d", (int)amounts[i]);
    }
    fv_value *value =
        one_in(d, 2) ? NULL : fv_graph_constant(p->graph, x->dtype, &(fv_shape){0}, NULL);
    if (value)
        fv_store_real(value->data, value->dtype, 0, 7);
    FV_EMIT(p->graph, &fv_op_pad, &attrs, x, fv_graph_ints(p->graph, amounts, 2 * rank), value);
}

const family movement_families[] = {
    {"copy", copy},
    {"shuffle", shuffle},
    {"cast", cast},
    {"gather", gather},
    {"pad", pad},
    {"int-copy", copy, .has_levels = true},
    {0},
};
