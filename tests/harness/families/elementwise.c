/* Map programs, and elementwise work of other types. */
#include <math.h>

#include "harness/problem.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

static fv_shape draw_tensor(problem *p)
{
    p->is_channels_last = one_in(p->dice, 2);
    return p->is_channels_last ? draw_images(p, draw_channels(p->dice, 96), 1, 0)
                               : draw_shape(p->dice, p->budget / 100);
}

/* One function on its own, over its whole range. */
static void unary(problem *p)
{
    static const float extremes[] = {NAN, 0,   -0.0f, 0.5f, -2.5f, 1e-3f,  30,
                                     -30, 100, -100,  6e4f, -6e4f, 1e-40f, INFINITY};
    const fv_unary_kind kind = between(p->dice, 0, FV_LAST_MAP_UNARY);
    const fv_map_program program = {1, {{FV_MAP_UNARY, .unary = draw_unary(p->dice, kind)}}};
    /* Flushing a denormal changes a logarithm or a ceiling by much, but no activation. */
    const int count = (int)FV_COUNT(extremes) - (kind > FV_LAST_ACTIVATION ? 2 : 0);
    fv_value *x = problem_input(p, FV_F32, draw_tensor(p), (contents){-8, 8, extremes, count});
    FV_EMIT(p->graph, &fv_op_map, &program, x);
    problem_note(p, " %d", kind);
}

static void add_step(problem *p, fv_map_program *program, fv_map_step step)
{
    program->steps[program->step_count++] = step;
    if (step.opcode == FV_MAP_UNARY)
        problem_note(p, " unary(%d)", step.unary.kind);
    else if (step.opcode == FV_MAP_SAVE)
        problem_note(p, " save");
    else if (step.opcode == FV_MAP_LOAD)
        problem_note(p, " load(#%d)", step.operand);
    else
        problem_note(p, " %s(%d, #%d)", step.opcode == FV_MAP_BINARY ? "binary" : "reversed",
                     step.binary, step.operand);
}

/* Up to two steps. Inputs after the first are positive, and so are safe divisors and bases. */
static void add_operation(problem *p, fv_map_program *program, int input_count, bool *has_saved)
{
    dice *d = p->dice;
    fv_map_step step = {.opcode = ONE_OF(d, FV_MAP_UNARY, FV_MAP_BINARY, FV_MAP_BINARY,
                                         FV_MAP_REVERSED, FV_MAP_SAVE)};
    step.operand = *has_saved && one_in(d, 3) ? FV_MAP_SAVED : between(d, 0, input_count - 1);
    const bool is_positive = step.operand > 0 && step.operand != FV_MAP_SAVED;
    step.binary = between(d, 0, FV_LAST_MAP_BINARY);
    step.unary = draw_unary(d, between(d, 0, FV_ABS));

    if (step.opcode == FV_MAP_SAVE) {
        add_step(p, program, (fv_map_step){FV_MAP_SAVE});
        *has_saved = true;
        step.opcode = one_in(d, 2) ? FV_MAP_LOAD : FV_MAP_UNARY;
    } else if (step.opcode != FV_MAP_UNARY && (step.binary == FV_DIV || step.binary == FV_POW)) {
        add_step(p, program, (fv_map_step){FV_MAP_UNARY, .unary = {FV_CLIP, 0.5f, 2}});
        step.binary = is_positive ? step.binary : FV_MUL;
    }
    add_step(p, program, step);
}

/* `shape`, a scalar, a vector of channels, or any other shape that broadcasts to it. */
static fv_shape draw_broadcast(dice *d, fv_shape shape)
{
    const int kind = between(d, 0, 5);
    for (int axis = 0; axis < shape.rank; axis++)
        if (kind == 0 || (kind == 1 && axis != 1) || (kind == 2 && axis > 1) ||
            (kind == 3 && one_in(d, 2)))
            shape.dims[axis] = 1;
    return kind == 0 && one_in(d, 2) ? (fv_shape){0} : shape;
}

static void map(problem *p)
{
    dice *d = p->dice;
    const fv_shape shape = draw_tensor(p);
    const int count = ONE_OF(d, 1, 2, 2, 2, 3, 4, FV_MAP_MAX_INPUTS);
    const int whole = one_in(d, 5) ? between(d, 0, count - 1) : 0;
    fv_value *inputs[FV_MAP_MAX_INPUTS];
    for (int i = 0; i < count; i++) {
        const contents with = i == 0 ? (contents){-2, 2} : (contents){0.5f, 1.5f};
        inputs[i] = i == whole ? problem_input(p, FV_F32, shape, with)
                               : problem_operand(p, 3, draw_broadcast(d, shape), with);
    }
    fv_map_program program = {0};
    bool has_saved = false;
    const int length = ONE_OF(d, 1, 1, 2, 3, 5, FV_MAP_MAX_STEPS - 1);
    while (program.step_count < length)
        add_operation(p, &program, count, &has_saved);
    fv_graph_add_node(p->graph, &fv_op_map, &program, inputs, count, 1);
}

/*
 * Quantising, dequantising and sums of levels. The factors are powers of two, so that every kernel
 * meets the same ties, and must break them alike.
 */
static void map_levels(problem *p)
{
    static const float extremes[] = {NAN, 0.5f, 1.5f, -2.5f, 6e4f, -6e4f};
    const contents bytes = {0, 256 - 0x1p-3f}, reals = {-100, 100, extremes, FV_COUNT(extremes)};
    dice *d = p->dice;
    const fv_shape shape = draw_tensor(p);
    const bool takes_bytes = !one_in(d, 3);
    fv_value *inputs[] = {takes_bytes ? problem_input(p, FV_U8, shape, bytes)
                                      : problem_input(p, FV_F32, shape, reals),
                          NULL};
    fv_map_program program = {.gives_bytes = !takes_bytes || !one_in(d, 3)};
    const fv_unary scale = {FV_AFFINE, ldexpf(1, between(d, -2, 1)), between(d, -64, 64)};
    add_step(p, &program, (fv_map_step){FV_MAP_UNARY, .unary = scale});
    if (one_in(d, 2)) {
        inputs[1] = problem_input(p, FV_U8, one_in(d, 2) ? shape : draw_broadcast(d, shape), bytes);
        add_step(p, &program, (fv_map_step){FV_MAP_BINARY, 1, ONE_OF(d, FV_ADD, FV_SUB)});
    }
    p->tolerance = program.gives_bytes ? 0 : p->tolerance;
    fv_graph_add_node(p->graph, &fv_op_map, &program, inputs, inputs[1] ? 2 : 1, 1);
}

static void where(problem *p)
{
    dice *d = p->dice;
    const fv_shape shape = draw_tensor(p);
    static const float zero = 0;
    const contents mostly_true = {1, 2, &zero, 1};
    p->tolerance = 0;
    const fv_dtype dtype = ONE_OF(d, FV_F32, FV_F32, FV_I64, FV_I8);
    const contents with = {-100, 100};
    fv_value *yes = problem_input(p, dtype, shape, with);
    fv_value *no = dtype == FV_F32 ? problem_operand(p, 3, draw_broadcast(d, shape), with)
                                   : problem_input(p, dtype, draw_broadcast(d, shape), with);
    fv_value *condition = problem_input(p, FV_BOOL, draw_broadcast(d, shape), mostly_true);
    FV_EMIT(p->graph, &fv_op_where, NULL, condition, yes, no);
}

static fv_dtype draw_integer_type(dice *d)
{
    return ONE_OF(d, FV_I64, FV_I64, FV_I32, FV_I32, FV_U32, FV_I16, FV_U16, FV_I8, FV_U8);
}

static void other_unary(problem *p)
{
    static const float extremes[] = {0, 1, -1, NAN, INFINITY, -INFINITY};
    dice *d = p->dice;
    const fv_shape shape = draw_tensor(p);
    fv_unary f = {between(d, FV_LAST_MAP_UNARY + 1, FV_IS_INF), (float)between(d, 0, 1), 0.5f};
    fv_value *x;
    if (f.kind == FV_BITWISE_NOT || one_in(d, 3)) {
        f = (fv_unary){ONE_OF(d, FV_ABS, FV_AFFINE, FV_CLIP, FV_SIGN, FV_BITWISE_NOT, FV_NOT), -1,
                       7};
        x = problem_input(p, f.kind == FV_NOT ? FV_BOOL : draw_integer_type(d), shape,
                          (contents){-100, 100, extremes, 3});
    } else {
        x = problem_input(p, FV_F32, shape, (contents){-1.5f, 1.5f, extremes, FV_COUNT(extremes)});
    }
    p->tolerance = x->dtype == FV_F32 && f.kind < FV_NOT ? p->tolerance : 0;
    FV_EMIT(p->graph, &fv_op_unary, &f, x);
    problem_note(p, " %d", f.kind);
}

static void other_binary(problem *p)
{
    static const float extremes[] = {0, 1, -1, 3, 3, 70, NAN};
    dice *d = p->dice;
    const fv_shape shape = draw_tensor(p);
    const fv_binary_attrs attrs = {between(d, FV_ADD, FV_GREATER_OR_EQUAL)};
    const bool is_bitwise = attrs.kind >= FV_AND && attrs.kind <= FV_SHIFT_RIGHT;
    const bool is_real = attrs.kind > FV_LAST_MAP_BINARY && !is_bitwise && one_in(d, 2);
    const fv_dtype dtype = is_real                      ? FV_F32
                           : is_bitwise && one_in(d, 3) ? FV_BOOL
                                                        : draw_integer_type(d);
    const contents with = {-20, 20, extremes, FV_COUNT(extremes)};
    p->tolerance = is_real && attrs.kind < FV_EQUAL ? p->tolerance : 0;
    fv_value *a = problem_input(p, dtype, shape, with);
    FV_EMIT(p->graph, &fv_op_binary, &attrs, a,
            problem_input(p, dtype, draw_broadcast(d, shape), with));
    problem_note(p, " %d", attrs.kind);
}

static void cumulate(problem *p)
{
    dice *d = p->dice;
    const fv_shape shape = draw_shape(d, fmin(p->budget / 200, 5000));
    const int64_t axis = between(d, -1, shape.rank - 1);
    const fv_dtype dtype = ONE_OF(d, FV_F32, FV_F32, FV_I64, FV_I32);
    fv_cumulate_attrs attrs = {.product = dtype == FV_F32 && one_in(d, 4)};
    attrs.exclusive = one_in(d, 3);
    attrs.reverse = one_in(d, 3);
    p->tolerance = dtype == FV_F32 ? p->tolerance : 0;
    FV_EMIT(
        p->graph, &fv_op_cumulate, &attrs,
        problem_input(p, dtype, shape, attrs.product ? (contents){0.95f, 1.05f} : (contents){0, 3}),
        fv_graph_ints(p->graph, &axis, 1));
    problem_note(p, " axis %d product %d exclusive %d reverse %d", (int)axis, attrs.product,
                 attrs.exclusive, attrs.reverse);
}

const family elementwise_families[] = {{"where", where},
                                       {"other_unary", other_unary},
                                       {"other_binary", other_binary},
                                       {"cumulate", cumulate},
                                       {"unary", unary},
                                       {"map", map},
                                       {"map_levels", map_levels},
                                       {0}};
