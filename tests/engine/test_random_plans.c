/*
 * Graphs that are mostly views and concatenations, on a device with arbitrary likes and dislikes.
 * An argument gives the number of graphs.
 */
#include <stdlib.h>

#include "engine/networks.h"

enum {
    MOST_VALUES = 24,
    MOST_ELEMENTS = 600,
};

static long graph_count = 1500;
static uint64_t whim;

/* Any function of the views will do, as long as it gives the same answer twice. */
static double whimsical_price(const fv_step *step)
{
    dice d = {whim + (uint64_t)step->node_count};
    FV_EACH_OPERAND(operand, step) {
        d.state += operand.value->view.dtype;
        for (int axis = 0; axis < operand.value->shape.rank; axis++)
            d.state = roll(&d) + (uint64_t)operand.value->view.strides[axis];
    }
    return one_in(&d, 6) ? FV_UNFIT : uniform(&d, 1, 3);
}

#define WHIMSICAL(...) \
    TACTIC("whimsical", OPS(__VA_ARGS__), .price = whimsical_price, .workspace = 300)

static fv_value *random_transpose(fv_value *x)
{
    fv_ints perm = {x->shape.rank};
    for (int i = 0; i < perm.count; i++) {
        const int other = between(&rig.dice, 0, i);
        perm.at[i] = perm.at[other];
        perm.at[other] = i;
    }
    return transpose(x, perm);
}

static fv_value *random_reshape(fv_value *x)
{
    fv_shape shape = {between(&rig.dice, 2, 4), {1, 1, 1, 1}};
    int64_t left = fv_shape_count(&x->shape);
    for (int axis = 0; axis < shape.rank - 1; axis++) {
        do
            shape.dims[axis] = between(&rig.dice, 1, 8);
        while (left % shape.dims[axis]);
        left /= shape.dims[axis];
    }
    shape.dims[shape.rank - 1] = left;
    return reshape(x, shape);
}

static fv_value *random_slice(fv_value *x, int axis)
{
    const int64_t size = x->shape.dims[axis];
    const int first = between(&rig.dice, 0, size - 1);
    if (one_in(&rig.dice, 4))
        return slice(x, axis, first, INT32_MIN, -1);
    return slice(x, axis, first, between(&rig.dice, first + 1, size), ONE_OF(&rig.dice, 1, 1, 2));
}

/* Planes of `x`, in an order that is sometimes regular. */
static fv_value *random_stack(fv_value *x, int axis)
{
    fv_value *planes[6];
    const int count = between(&rig.dice, 2, FV_COUNT(planes));
    const int inner = between(&rig.dice, 1, 3), step = between(&rig.dice, 0, 3);
    for (int i = 0; i < count; i++) {
        const int64_t at = (i % inner * step + i / inner) % x->shape.dims[axis];
        planes[i] = slice(x, axis, at, at + 1, 1);
    }
    const fv_axis_attrs along = {between(&rig.dice, 0, x->shape.rank - 1)};
    return fv_node_result(fv_graph_add_node(rig.graph, &fv_op_concat, &along, planes, count, 1));
}

/* Another value that differs from `x` on `axis` at most; failing that, `x` or a constant. */
static fv_value *partner(fv_value *const *values, int count, fv_value *x, int axis)
{
    for (int tries = 0; tries < 2 * count; tries++) {
        fv_value *other = values[between(&rig.dice, 0, count - 1)];
        fv_shape shape = other->shape;
        if (axis >= 0)
            shape.dims[axis] = x->shape.dims[axis];
        if (other != x && fv_shape_equal(&shape, &x->shape))
            return other;
    }
    return one_in(&rig.dice, 2) ? x : noise(x->shape, -1, 1);
}

static fv_value *random_node(fv_value *const *values, int count)
{
    dice *d = &rig.dice;
    fv_value *x = values[one_in(d, 2) ? count - 1 : between(d, 0, count - 1)];
    const int axis = one_in(d, 2) ? 1 : between(d, 0, x->shape.rank - 1);
    if (fv_shape_count(&x->shape) > MOST_ELEMENTS)
        return random_slice(x, axis);
    switch (between(d, 0, x->shape.rank == 4 ? 11 : 7)) {
    case 0:
        return random_transpose(x);
    case 1:
        return random_reshape(x);
    case 2:
        return random_slice(x, axis);
    case 3:
        return random_stack(x, axis);
    case 4:
        return concat(axis, x, partner(values, count, x, axis));
    case 5:
        return binary(FV_MAX, x, partner(values, count, x, -1));
    case 6:
        return concat(axis, slice(x, axis, 0, 0, 1), unary(x, FV_ABS, 0, 0));
    case 7:
        return FV_EMIT(rig.graph, &fv_op_expand, NULL, slice(x, axis, 0, 1, 1),
                       fv_graph_ints(rig.graph, x->shape.dims, x->shape.rank));
    case 8:
        return max_pool(x);
    default: {
        /* Weights of one sign keep sums from cancelling, which would magnify FP16's rounding. */
        const int64_t depth = x->shape.dims[1];
        return conv_with("conv", unary(x, FV_ABS, 0, 0),
                         noise(FV_SHAPE(ONE_OF(d, 1, 3, 4, 8), depth, 1, 1), 0, 2.0f / depth));
    }
    }
}

static void random_graph(void)
{
    dice *d = &rig.dice;
    /* So that each new value has its shape at once. */
    rig.graph->is_specialised = true;
    fv_value *values[MOST_VALUES] = {
        input(FV_SHAPE(between(d, 1, 2), between(d, 1, 8), between(d, 1, 3), between(d, 1, 4)))};
    const int count = between(d, 2, MOST_VALUES);
    for (int i = 1; i < count; i++) {
        values[i] = random_node(values, i);
        assert_ok(fv_graph_status(rig.graph, &err));
    }
    for (int i = 0; i < count; i++)
        if (values[i]->use_count == 0 || one_in(d, 10))
            output(values[i]);
}

TEST(plans_give_what_the_reference_gives)
{
    const fv_tactic *const *rows = TACTICS(
        WHIMSICAL(&fv_op_conv), WHIMSICAL(&fv_op_copy), WHIMSICAL(&fv_op_map),
        WHIMSICAL(&fv_op_pool), WHIMSICAL(&fv_op_map, &fv_op_conv),
        WHIMSICAL(&fv_op_conv, &fv_op_map, &fv_op_conv), WHIMSICAL(&fv_op_pool, &fv_op_map));
    for (long seed = 0; seed < graph_count; seed++) {
        new_model();
        rig.dice.state = whim = (uint64_t)seed;
        random_graph();
        fv_device *device = mock_open(rows);
        device->is_host = one_in(&rig.dice, 3);
        device->runs_branches = !one_in(&rig.dice, 3);
        const bool is_fp16 = one_in(&rig.dice, 3);
        fv_engine_options options = is_fp16 ? UNTUNED_FP16 : UNTUNED;
        options.tuning = one_in(&rig.dice, 30) ? FV_TUNE_FAST : FV_TUNE_OFF;
        device->longest_stretch = one_in(&rig.dice, 3) ? between(&rig.dice, 1, 6) : 0;
        start(device, options);
        for (int run = 0; run < 2; run++) {
            const double error = error_on_noise(rig.context, NULL, &rig.dice);
            if (error > (is_fp16 ? 5e-3 : 1e-6))
                fail_msg("graph %ld is off by %g", seed, error);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        graph_count = strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {RIG_TEST(plans_give_what_the_reference_gives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
