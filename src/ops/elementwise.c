#include "ops/elementwise.h"

#include "ops/loops.h"

/* The output has the shape that all inputs broadcast to. */
static fv_status yield_broadcast(const fv_node *node, fv_dtype dtype, fv_error *err)
{
    fv_shape shape = {0};
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            return fv_misfit(err, "input %d is absent", i);
        FV_TRY(fv_broadcast_with(&shape, &node->inputs[i]->shape, err));
    }
    return fv_yield(node, dtype, shape);
}

#define EACH_OUTPUT(walk, node) \
    FV_EACH_ELEMENT(walk, &(node)->outputs[0]->shape, (node)->inputs, (node)->input_count)

static fv_status unary_shape(const fv_node *node, fv_error *err)
{
    const fv_unary *unary = node->attrs;
    const fv_value *x = node->inputs[0];
    if (unary->kind == FV_BITWISE_NOT)
        FV_TRY(fv_check_integer(x, "the input", err));
    return fv_yield(node, unary->kind >= FV_NOT ? FV_BOOL : x->dtype, x->shape);
}

/* Doubles cannot hold every 64-bit integer, so the functions that are used on them are exact. */
static int64_t apply_to_integer(const fv_unary *unary, int64_t x, double real)
{
    const double result = fv_unary_apply(unary, real);
    if (unary->kind == FV_BITWISE_NOT)
        return ~x;
    if (result == real || result == -real)
        return result == real ? x : (int64_t)(0 - (uint64_t)x);
    return fv_load_int(&result, FV_F64, 0);
}

int64_t fv_unary_apply_int(const fv_unary *unary, int64_t x)
{
    return apply_to_integer(unary, x, (double)x);
}

static fv_status unary_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_value *x = node->inputs[0], *y = node->outputs[0];
    const bool real = fv_dtype_is_float(x->dtype);
    for (int64_t i = 0, count = fv_count(x); i < count; i++) {
        if (real)
            fv_set(y, i, fv_unary_apply(node->attrs, fv_get(x, i)));
        else
            fv_set_int(y, i, apply_to_integer(node->attrs, fv_get_int(x, i), fv_get(x, i)));
    }
    return FV_OK;
}

/* clang-format off */
const char *const fv_unary_names[] = {
    "identity", "clip", "leaky_relu", "hard_sigmoid", "hard_swish", "sigmoid", "silu", "tanh",
    "gelu", "gelu_tanh", "affine", "abs", "exp", "log", "sqrt", "reciprocal", "erf", "softplus",
    "elu", "floor", "ceil", "round", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh",
    "asinh", "acosh", "atanh", "expm1", "log1p", "sign", "threshold", "shrink", "bitwise_not",
    "not", "is_nan", "is_inf", NULL,
};
static const char *const binary_kinds[] = {
    "add", "sub", "mul", "div", "min", "max", "pow", "prelu", "mod", "fmod", "and", "or", "xor",
    "shift_left", "shift_right", "equal", "less", "less_or_equal", "greater", "greater_or_equal",
    NULL,
};
/* clang-format on */
_Static_assert(FV_COUNT(fv_unary_names) == FV_IS_INF + 2, "every kind has a name");
_Static_assert(FV_COUNT(binary_kinds) == FV_GREATER_OR_EQUAL + 2, "every kind has a name");

const fv_op_def fv_op_unary = {
    .name = "Unary",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_unary, FV_ENUM_FIELD(fv_unary, kind, fv_unary_names), FV_FIELD(fv_unary, alpha),
             FV_FIELD(fv_unary, beta)),
    .layout = FV_LAYOUT_ANY,
    .shape = unary_shape,
    .reference = unary_reference,
};

static fv_status binary_shape(const fv_node *node, fv_error *err)
{
    const fv_binary_kind kind = ((const fv_binary_attrs *)node->attrs)->kind;
    /* An exponent may be of another type than its base. */
    if (kind != FV_POW)
        FV_TRY(fv_check_same_type(node, 0, 2, err));
    if (kind >= FV_AND && kind <= FV_SHIFT_RIGHT)
        FV_TRY(fv_check_integer(node->inputs[0], "each input", err));
    return yield_broadcast(node, kind >= FV_EQUAL ? FV_BOOL : node->inputs[0]->dtype, err);
}

void fv_binary_store(fv_binary_kind kind, fv_element to, fv_element a, fv_element b)
{
    if (fv_dtype_is_float(a.value->dtype) || fv_dtype_is_float(b.value->dtype))
        fv_set(to.value, to.index,
               fv_binary_apply(kind, fv_get(a.value, a.index), fv_get(b.value, b.index)));
    else
        fv_set_int(to.value, to.index,
                   fv_binary_apply_int(kind, a.value->dtype, fv_get_int(a.value, a.index),
                                       fv_get_int(b.value, b.index)));
}

static fv_status binary_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_binary_attrs *attrs = node->attrs;
    EACH_OUTPUT(walk, node)
        fv_binary_store(attrs->kind, (fv_element){node->outputs[0], walk.element},
                        (fv_element){node->inputs[0], walk.at[0]},
                        (fv_element){node->inputs[1], walk.at[1]});
    return FV_OK;
}

const fv_op_def fv_op_binary = {
    .name = "Binary",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_binary_attrs, FV_ENUM_FIELD(fv_binary_attrs, kind, binary_kinds)),
    .layout = FV_LAYOUT_ANY,
    .shape = binary_shape,
    .reference = binary_reference,
};

static fv_status where_shape(const fv_node *node, fv_error *err)
{
    FV_TRY(fv_check_integer(node->inputs[0], "the condition", err));
    FV_TRY(fv_check_same_type(node, 1, 3, err));
    return yield_broadcast(node, node->inputs[1]->dtype, err);
}

static fv_status where_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    EACH_OUTPUT(walk, node) {
        const int chosen = fv_get_int(node->inputs[0], walk.at[0]) ? 1 : 2;
        fv_move(node->outputs[0], walk.element, node->inputs[chosen], walk.at[chosen], 1);
    }
    return FV_OK;
}

const fv_op_def fv_op_where = {
    .name = "Where",
    .min_inputs = 3,
    .max_inputs = 3,
    .shape = where_shape,
    .reference = where_reference,
};

static fv_status convert_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_value *x = node->inputs[0], *y = node->outputs[0];
    const fv_view from = fv_dense_view(x), to = fv_dense_view(y);
    fv_view_copy(&x->shape, y->data, &to, x->data, &from);
    return FV_OK;
}

static fv_status cast_shape(const fv_node *node, fv_error *err)
{
    const fv_cast_attrs *attrs = node->attrs;
    FV_TRY(fv_check_dtype(attrs->to, err));
    return fv_yield(node, (fv_dtype)attrs->to, node->inputs[0]->shape);
}

const fv_op_def fv_op_cast = {
    .name = "Cast",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_cast_attrs, FV_FIELD(fv_cast_attrs, to)),
    .layout = FV_LAYOUT_ANY,
    .shape = cast_shape,
    .reference = convert_reference,
};

static fv_status cast_like_shape(const fv_node *node, fv_error *err)
{
    (void)err;
    return fv_yield(node, node->inputs[1]->dtype, node->inputs[0]->shape);
}

const fv_op_def fv_op_cast_like = {
    .name = "CastLike",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape = cast_like_shape,
    .reference = convert_reference,
};

const fv_op_def fv_op_copy = {
    .name = "Copy",
    .min_inputs = 1,
    .max_inputs = 1,
    .layout = FV_LAYOUT_ANY,
    .shape = fv_shape_as_input,
    .reference = convert_reference,
};

static fv_status map_shape(const fv_node *node, fv_error *err)
{
    const fv_map_program *program = node->attrs;
    FV_TRY(fv_check_range(program->step_count, 0, FV_MAP_MAX_STEPS, "the count of steps", err));
    for (int i = 0; i < program->step_count; i++) {
        const fv_map_step *step = &program->steps[i];
        const bool has_operand = step->opcode != FV_MAP_UNARY && step->opcode != FV_MAP_SAVE;
        if (has_operand && step->operand != FV_MAP_SAVED)
            FV_TRY(fv_check_range(step->operand, 0, node->input_count - 1, "an operand", err));
    }
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *x = node->inputs[i];
        if (x && x->dtype != FV_F32 && x->dtype != FV_U8)
            return fv_misfit(err, "input %d is %s, not float32 or uint8", i,
                             fv_dtype_name(x->dtype));
    }
    return yield_broadcast(node, program->gives_bytes ? FV_U8 : FV_F32, err);
}

/* Each step rounds to float, as the nodes that it stands for do. */
static float run_program(const fv_map_program *program, float *operands)
{
    float x = operands[0];
    for (int i = 0; i < program->step_count; i++) {
        const fv_map_step *step = &program->steps[i];
        switch (step->opcode) {
        case FV_MAP_UNARY:
            x = (float)fv_unary_apply(&step->unary, x);
            break;
        case FV_MAP_BINARY:
            x = (float)fv_binary_apply(step->binary, x, operands[step->operand]);
            break;
        case FV_MAP_REVERSED:
            x = (float)fv_binary_apply(step->binary, operands[step->operand], x);
            break;
        case FV_MAP_SAVE:
            operands[FV_MAP_SAVED] = x;
            break;
        case FV_MAP_LOAD:
            x = operands[step->operand];
            break;
        }
    }
    return x;
}

static fv_status map_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    EACH_OUTPUT(walk, node) {
        float operands[FV_MAP_SAVED + 1] = {0};
        for (int i = 0; i < node->input_count; i++)
            operands[i] = (float)fv_get(node->inputs[i], walk.at[i]);
        fv_set_nearest(node->outputs[0], walk.element, run_program(node->attrs, operands));
    }
    return FV_OK;
}

const fv_op_def fv_op_map = {
    .name = "Map",
    .min_inputs = 1,
    .max_inputs = FV_MAP_MAX_INPUTS,
    .attrs_size = sizeof(fv_map_program),
    .layout = FV_LAYOUT_ANY,
    .shape = map_shape,
    .reference = map_reference,
};
