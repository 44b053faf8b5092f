/* ONNX's elementwise operators and reductions. */
#include <float.h>

#include "formats/onnx/emit.h"

static void lower_function(onnx_node *node)
{
    node->out[0] = apply(node, *(const fv_unary *)node->rule->attrs, node->in[0]);
}

static void lower_with_alpha(onnx_node *node)
{
    fv_unary function = *(const fv_unary *)node->rule->attrs;
    function.alpha = fv_onnx_float(node, "alpha", function.alpha);
    node->out[0] = apply(node, function, node->in[0]);
}

static void lower_hard_sigmoid(onnx_node *node)
{
    const fv_unary function = {FV_HARD_SIGMOID, fv_onnx_float(node, "alpha", 0.2f),
                               fv_onnx_float(node, "beta", 0.5f)};
    node->out[0] = apply(node, function, node->in[0]);
}

static void lower_selu(onnx_node *node)
{
    const fv_unary selu = {FV_ELU, fv_onnx_float(node, "alpha", 1.67326319f),
                           fv_onnx_float(node, "gamma", 1.05070102f)};
    node->out[0] = apply(node, selu, node->in[0]);
}

static void lower_celu(onnx_node *node)
{
    const float alpha = fv_onnx_float(node, "alpha", 1);
    if (!(alpha > 0))
        fv_onnx_refuse(node, "with alpha %g", alpha);
    node->out[0] =
        apply(node, (fv_unary){FV_ELU, 1, alpha}, affine(node, node->in[0], 1 / alpha, 0));
}

static void lower_gelu(onnx_node *node)
{
    static const char *const forms[] = {"none", "tanh", NULL};
    const bool by_tanh = fv_onnx_choice(node, "approximate", forms, 0);
    node->out[0] = unary(node, by_tanh ? FV_GELU_TANH : FV_GELU, node->in[0]);
}

static void lower_swish(onnx_node *node)
{
    fv_value *x = node->in[0];
    fv_value *gate = unary(node, FV_SIGMOID, affine(node, x, fv_onnx_float(node, "alpha", 1), 0));
    node->out[0] = binary(node, FV_MUL, x, gate);
}

static void lower_mish(onnx_node *node)
{
    fv_value *x = node->in[0];
    node->out[0] = binary(node, FV_MUL, x, unary(node, FV_TANH, unary(node, FV_SOFTPLUS, x)));
}

static void lower_softsign(onnx_node *node)
{
    fv_value *x = node->in[0];
    node->out[0] = binary(node, FV_DIV, x, affine(node, unary(node, FV_ABS, x), 1, 1));
}

static void lower_shrink(onnx_node *node)
{
    const fv_unary shrink = {FV_SHRINK, fv_onnx_float(node, "lambd", 0.5f),
                             fv_onnx_float(node, "bias", 0)};
    node->out[0] = apply(node, shrink, node->in[0]);
}

static void lower_is_inf(onnx_node *node)
{
    const fv_unary test = {FV_IS_INF, fv_onnx_int(node, "detect_positive", 1) != 0,
                           fv_onnx_int(node, "detect_negative", 1) != 0};
    node->out[0] = apply(node, test, node->in[0]);
}

/* Whether a bound is absent, or a constant that a float holds exactly. */
static bool read_bound(const fv_value *value, float *bound)
{
    double number;
    if (!value)
        return true;
    if (!is_number(value, &number) || (float)number != number)
        return false;
    /* From here on, `number` may itself be an integer rounded. */
    if (!fv_dtype_is_float(value->dtype) && fabs(number) >= 0x1p53)
        return false;
    *bound = (float)number;
    return true;
}

static void lower_clip(onnx_node *node)
{
    fv_unary clip = {FV_CLIP, fv_onnx_float(node, "min", -INFINITY),
                     fv_onnx_float(node, "max", INFINITY)};
    fv_value *x = node->in[0], *low = node->in[1], *high = node->in[2];
    if (read_bound(low, &clip.alpha) && read_bound(high, &clip.beta)) {
        node->out[0] = apply(node, clip, x);
        return;
    }
    x = low ? binary(node, FV_MAX, x, low) : x;
    node->out[0] = high ? binary(node, FV_MIN, x, high) : x;
}

static void lower_prelu(onnx_node *node)
{
    /* Before opset 7 the slopes went with the channels, and did not broadcast from the end. */
    if (node->opset < 7)
        fv_onnx_refuse(node, "before opset 7");
    node->out[0] = binary(node, FV_PRELU, node->in[0], node->in[1]);
}

static void lower_mod(onnx_node *node)
{
    const fv_binary_kind kind = fv_onnx_int(node, "fmod", 0) ? FV_FMOD : FV_MOD;
    node->out[0] = binary(node, kind, node->in[0], node->in[1]);
}

static void lower_bit_shift(onnx_node *node)
{
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    ONNX_REQUIRE(node, "direction");
    const bool right = fv_onnx_choice(node, "direction", directions, 0);
    node->out[0] = binary(node, right ? FV_SHIFT_RIGHT : FV_SHIFT_LEFT, node->in[0], node->in[1]);
}

static void lower_variadic(onnx_node *node)
{
    fv_value *result = node->in[0];
    for (int i = 1; i < node->input_count; i++)
        result = FV_EMIT(node->graph, &fv_op_binary, node->rule->attrs, result, node->in[i]);
    node->out[0] = result;
}

static void lower_mean(onnx_node *node)
{
    lower_variadic(node);
    fv_value *count = cast_like(node, integer(node, node->input_count), node->out[0]);
    node->out[0] = binary(node, FV_DIV, node->out[0], count);
}

/* These concern only the 8-bit floats, which we refuse. */
static void ignore_narrow_floats(onnx_node *node)
{
    fv_onnx_ignore(node, "saturate");
    fv_onnx_ignore(node, "round_mode");
}

static void lower_cast(onnx_node *node)
{
    ONNX_REQUIRE(node, "to");
    ignore_narrow_floats(node);
    node->out[0] = cast(node, node->in[0], fv_onnx_type(node, "to"));
}

static void lower_cast_like(onnx_node *node)
{
    ignore_narrow_floats(node);
    node->out[0] = cast_like(node, node->in[0], node->in[1]);
}

static void lower_reduce(onnx_node *node)
{
    fv_reduce_attrs attrs = *(const fv_reduce_attrs *)node->rule->attrs;
    attrs.keepdims = fv_onnx_int(node, "keepdims", 1);
    attrs.default_axes = fv_onnx_int(node, "noop_with_empty_axes", 0) ? FV_AXES_NONE : FV_AXES_ALL;
    node->out[0] = FV_EMIT(node->graph, &fv_op_reduce, &attrs, node->in[0],
                           fv_onnx_list(node, "axes", ONNX_INTS, node->in[1]));
}

static void lower_softmax(onnx_node *node)
{
    fv_softmax_attrs attrs = *(const fv_softmax_attrs *)node->rule->attrs;
    attrs.flatten = node->opset < 13;
    attrs.axis = attrs.flatten ? 1 : -1;
    fv_onnx_lower_with(node, node->rule->op, &attrs);
}

static void lower_lp_normalization(onnx_node *node)
{
    const int64_t p = fv_onnx_int(node, "p", 2);
    if (p != 1 && p != 2)
        fv_onnx_reject(node, "p must be 1 or 2");
    fv_value *norm = reduce(node, p == 1 ? FV_REDUCE_L1 : FV_REDUCE_L2, node->in[0],
                            INTS(node, fv_onnx_int(node, "axis", -1)));
    /* A vector of zeros stays one. */
    norm = apply(node, (fv_unary){FV_CLIP, FLT_MIN, INFINITY}, norm);
    node->out[0] = binary(node, FV_DIV, node->in[0], norm);
}

/* clang-format off */
#define UNARY(name, ...) {name, 1, lower_function, &fv_op_unary, &(fv_unary){__VA_ARGS__}}
#define WITH_ALPHA(name, ...) {name, 1, lower_with_alpha, &fv_op_unary, &(fv_unary){__VA_ARGS__}}
#define BINARY(name, kind) {name, 2, fv_onnx_lower_directly, &fv_op_binary, &(fv_binary_attrs){kind}}
#define VARIADIC(name, lower, kind) {name, FV_ANY_COUNT, lower, &fv_op_binary, &(fv_binary_attrs){kind}}
#define REDUCE(name, kind) {name, 2, lower_reduce, &fv_op_reduce, &(fv_reduce_attrs){kind}}
/* clang-format on */

const onnx_rule fv_onnx_math_rules[] = {
    UNARY("Abs", FV_ABS),
    UNARY("Acos", FV_ACOS),
    UNARY("Acosh", FV_ACOSH),
    UNARY("Asin", FV_ASIN),
    UNARY("Asinh", FV_ASINH),
    UNARY("Atan", FV_ATAN),
    UNARY("Atanh", FV_ATANH),
    UNARY("BitwiseNot", FV_BITWISE_NOT),
    UNARY("Ceil", FV_CEIL),
    UNARY("Cos", FV_COS),
    UNARY("Cosh", FV_COSH),
    UNARY("Erf", FV_ERF),
    UNARY("Exp", FV_EXP),
    UNARY("Expm1", FV_EXPM1),
    UNARY("Floor", FV_FLOOR),
    UNARY("HardSwish", FV_HARD_SWISH, 1.0f / 6, 0.5f),
    UNARY("IsNaN", FV_IS_NAN),
    UNARY("Log", FV_LOG),
    UNARY("Log1p", FV_LOG1P),
    UNARY("Neg", FV_AFFINE, -1, -0.0f),
    UNARY("Not", FV_NOT),
    UNARY("Reciprocal", FV_RECIPROCAL),
    UNARY("Relu", FV_CLIP, 0, INFINITY),
    UNARY("Round", FV_ROUND),
    UNARY("Sigmoid", FV_SIGMOID),
    UNARY("Sign", FV_SIGN),
    UNARY("Sin", FV_SIN),
    UNARY("Sinh", FV_SINH),
    UNARY("Softplus", FV_SOFTPLUS),
    UNARY("Sqrt", FV_SQRT),
    UNARY("Tan", FV_TAN),
    UNARY("Tanh", FV_TANH),
    WITH_ALPHA("Elu", FV_ELU, 1, 1),
    WITH_ALPHA("LeakyRelu", FV_LEAKY_RELU, 0.01f),
    WITH_ALPHA("ThresholdedRelu", FV_THRESHOLD, 1),
    {"Celu", 1, lower_celu, .limits = "alpha must be positive"},
    {"Clip", 3, lower_clip},
    {"Gelu", 1, lower_gelu, .in_any_domain = true},
    {"HardSigmoid", 1, lower_hard_sigmoid},
    {"IsInf", 1, lower_is_inf},
    {"Mish", 1, lower_mish},
    {"Selu", 1, lower_selu},
    {"Shrink", 1, lower_shrink},
    {"Softsign", 1, lower_softsign},
    {"Swish", 1, lower_swish},

    BINARY("Add", FV_ADD),
    BINARY("And", FV_AND),
    BINARY("BitwiseAnd", FV_AND),
    BINARY("BitwiseOr", FV_OR),
    BINARY("BitwiseXor", FV_XOR),
    BINARY("Div", FV_DIV),
    BINARY("Equal", FV_EQUAL),
    BINARY("Greater", FV_GREATER),
    BINARY("GreaterOrEqual", FV_GREATER_OR_EQUAL),
    BINARY("Less", FV_LESS),
    BINARY("LessOrEqual", FV_LESS_OR_EQUAL),
    BINARY("Mul", FV_MUL),
    BINARY("Or", FV_OR),
    BINARY("Pow", FV_POW),
    BINARY("Sub", FV_SUB),
    BINARY("Xor", FV_XOR),
    VARIADIC("Max", lower_variadic, FV_MAX),
    VARIADIC("Mean", lower_mean, FV_ADD),
    VARIADIC("Min", lower_variadic, FV_MIN),
    VARIADIC("Sum", lower_variadic, FV_ADD),
    {"BitShift", 2, lower_bit_shift},
    {"Mod", 2, lower_mod},
    {"PRelu", 2, lower_prelu},

    {"Cast", 1, lower_cast},
    {"CastLike", 2, lower_cast_like},
    {"Where", 3, fv_onnx_lower_directly, &fv_op_where},

    REDUCE("ReduceL1", FV_REDUCE_L1),
    REDUCE("ReduceL2", FV_REDUCE_L2),
    REDUCE("ReduceLogSum", FV_REDUCE_LOG_SUM),
    REDUCE("ReduceLogSumExp", FV_REDUCE_LOG_SUM_EXP),
    REDUCE("ReduceMax", FV_REDUCE_MAX),
    REDUCE("ReduceMean", FV_REDUCE_MEAN),
    REDUCE("ReduceMin", FV_REDUCE_MIN),
    REDUCE("ReduceProd", FV_REDUCE_PROD),
    REDUCE("ReduceSum", FV_REDUCE_SUM),
    REDUCE("ReduceSumSquare", FV_REDUCE_SUM_SQUARE),
    {"ArgMax", 1, fv_onnx_lower_directly, &fv_op_arg_max},
    {"ArgMin", 1, fv_onnx_lower_directly, &fv_op_arg_max,
     &(fv_arg_max_attrs){.keepdims = true, .smallest = true}},
    {"CumProd", 2, fv_onnx_lower_directly, &fv_op_cumulate, &(fv_cumulate_attrs){.product = true}},
    {"CumSum", 2, fv_onnx_lower_directly, &fv_op_cumulate},
    {"Hardmax", 1, lower_softmax, &fv_op_hardmax, &(fv_softmax_attrs){0}},
    {"LogSoftmax", 1, lower_softmax, &fv_op_softmax, &(fv_softmax_attrs){.log = true}},
    {"LpNormalization", 1, lower_lp_normalization},
    {"Softmax", 1, lower_softmax, &fv_op_softmax, &(fv_softmax_attrs){0}},
    {0},
};
