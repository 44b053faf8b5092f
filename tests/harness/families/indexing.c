/* Gathers and scatters by elements and by tuples. Gather itself is in movement.c. */
#include "harness/problem.h"
#include "ops/gather.h"

static fv_value *add_data(problem *p)
{
    dice *d = p->dice;
    p->tolerance = 0;
    const fv_dtype dtype = ONE_OF(d, FV_F32, FV_F32, FV_F32, FV_F32, FV_I64, FV_I32, FV_U8, FV_F64);
    return problem_input(p, dtype, draw_shape(d, p->budget / 300), (contents){0, 100});
}

/* Any that are valid on an axis of at least `size`. */
static fv_value *add_indices(problem *p, fv_shape shape, int64_t size)
{
    const fv_dtype dtype = ONE_OF(p->dice, FV_I64, FV_I64, FV_I32);
    return problem_input(p, dtype, shape, (contents){(float)-size, (float)size - 1});
}

/* Shaped like the data, or smaller, but for `count` along `axis`. */
static fv_shape draw_picked(dice *d, fv_shape shape, int64_t axis, int64_t count)
{
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == axis      ? count
                        : one_in(d, 4) ? between(d, 1, shape.dims[i])
                                       : shape.dims[i];
    return shape;
}

static void gather_elements(problem *p)
{
    dice *d = p->dice;
    fv_value *x = add_data(p);
    const fv_axis_attrs attrs = {between(d, 0, x->shape.rank - 1)};
    const int64_t size = x->shape.dims[attrs.axis];
    const fv_shape picked = draw_picked(d, x->shape, attrs.axis, between(d, 1, size + 2));
    FV_EMIT(p->graph, &fv_op_gather_elements, &attrs, x,
            add_indices(p, picked, fv_min(size, 2000)));
    problem_note(p, " axis %d", (int)attrs.axis);
}

static int64_t least_size(const fv_shape *shape, int first, int count)
{
    int64_t least = 2000; /* float16 holds every index up to here */
    for (int axis = first; axis < first + count; axis++)
        least = fv_min(least, shape->dims[axis]);
    return least;
}

static void gather_nd(problem *p)
{
    dice *d = p->dice;
    fv_value *x = add_data(p);
    const int batch = between(d, 0, x->shape.rank - 1),
              depth = between(d, 1, x->shape.rank - batch);
    fv_shape tuples = x->shape;
    tuples.rank = batch;
    for (int more = between(d, 0, 2); more > 0; more--)
        tuples.dims[tuples.rank++] = between(d, 1, 4);
    tuples.dims[tuples.rank++] = depth;
    FV_EMIT(p->graph, &fv_op_gather_nd, &(fv_gather_nd_attrs){batch}, x,
            add_indices(p, tuples, least_size(&x->shape, batch, depth)));
    problem_note(p, " batch axes %d", batch);
}

/* Updates that meet are folded in any order, so real sums and products may round otherwise. */
static fv_scatter_reduction draw_reduction(problem *p, const fv_value *x)
{
    const fv_scatter_reduction reduction =
        one_in(p->dice, 2) ? FV_SCATTER_REPLACE : between(p->dice, FV_SCATTER_ADD, FV_SCATTER_MIN);
    if (fv_dtype_is_float(x->dtype) && (reduction == FV_SCATTER_ADD || reduction == FV_SCATTER_MUL))
        p->tolerance = 1e-5;
    problem_note(p, " reduction %d", reduction);
    return reduction;
}

static void scatter_elements(problem *p)
{
    dice *d = p->dice;
    fv_value *x = add_data(p);
    fv_scatter_attrs attrs = {between(d, 0, x->shape.rank - 1)};
    attrs.reduction = draw_reduction(p, x);
    /* Replacements must not meet. */
    const int count = attrs.reduction == FV_SCATTER_REPLACE ? 1 : between(d, 1, 6);
    const fv_shape picked = draw_picked(d, x->shape, attrs.axis, count);
    fv_value *indices = add_indices(p, picked, least_size(&x->shape, (int)attrs.axis, 1));
    FV_EMIT(p->graph, &fv_op_scatter_elements, &attrs, x, indices,
            problem_input(p, x->dtype, picked, (contents){0, 3}));
    problem_note(p, " axis %d", (int)attrs.axis);
}

/* Tuples that all differ, in the opposite order to their elements'. */
static fv_value *add_distinct_tuples(problem *p, const fv_shape *data, int64_t count, int depth)
{
    fv_value *tuples = fv_graph_constant(p->graph, FV_I64, &FV_SHAPE(count, depth), NULL);
    const int64_t spacing = fv_shape_span(data, 0, depth) / count;
    for (int64_t i = 0; tuples && i < count; i++) {
        int64_t rest = (count - 1 - i) * spacing;
        for (int axis = depth - 1; axis >= 0; rest /= data->dims[axis--])
            ((int64_t *)tuples->data)[i * depth + axis] =
                rest % data->dims[axis] - i % 2 * data->dims[axis];
    }
    return tuples;
}

static void scatter_nd(problem *p)
{
    dice *d = p->dice;
    fv_value *x = add_data(p);
    const fv_scatter_attrs attrs = {.reduction = draw_reduction(p, x)};
    const bool replaces = attrs.reduction == FV_SCATTER_REPLACE;
    const int depth = between(d, 1, x->shape.rank);
    fv_shape picked = FV_SHAPE(between(d, 1, replaces ? fv_shape_span(&x->shape, 0, depth) : 8));
    fv_value *tuples =
        replaces ? add_distinct_tuples(p, &x->shape, picked.dims[0], depth)
                 : add_indices(p, FV_SHAPE(picked.dims[0], depth), least_size(&x->shape, 0, depth));
    for (int axis = depth; axis < x->shape.rank; axis++)
        picked.dims[picked.rank++] = x->shape.dims[axis];
    FV_EMIT(p->graph, &fv_op_scatter_nd, &attrs, x, tuples,
            problem_input(p, x->dtype, picked, (contents){0, 2}));
}

const family indexing_families[] = {{"gather_elements", gather_elements},
                                    {"gather_nd", gather_nd},
                                    {"scatter_elements", scatter_elements},
                                    {"scatter_nd", scatter_nd},
                                    {0}};
