/* The scalar functions of elementwise operators and epilogues. GPU kernels include this too. */
#ifndef FV_OPS_FUNCTIONS_H
#define FV_OPS_FUNCTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fv_unary_kind {
    /* Activations: any of these may be a convolution's epilogue. */
    FV_IDENTITY,
    FV_CLIP,         /* to [alpha, beta]; ReLU is [0, inf]; NaN stays NaN */
    FV_LEAKY_RELU,   /* x < 0 ? alpha x : x */
    FV_HARD_SIGMOID, /* clip(alpha x + beta, 0, 1) */
    FV_HARD_SWISH,   /* x clip(alpha x + beta, 0, 1) */
    FV_SIGMOID,
    FV_SILU,
    FV_TANH,
    FV_GELU,
    FV_GELU_TANH,
    FV_LAST_ACTIVATION = FV_GELU_TANH,

    /* These and the activations may be part of a Map. */
    FV_AFFINE, /* alpha x + beta */
    FV_ABS,
    FV_EXP,
    FV_LOG,
    FV_SQRT,
    FV_RECIPROCAL,
    FV_ERF,
    FV_SOFTPLUS,
    FV_ELU, /* beta (x < 0 ? alpha (e^x - 1) : x) */
    FV_FLOOR,
    FV_CEIL,
    FV_ROUND, /* ties to even */
    FV_SIN,
    FV_COS,
    FV_LAST_MAP_UNARY = FV_COS,

    /* These may not. */
    FV_TAN,
    FV_ASIN,
    FV_ACOS,
    FV_ATAN,
    FV_SINH,
    FV_COSH,
    FV_ASINH,
    FV_ACOSH,
    FV_ATANH,
    FV_EXPM1,
    FV_LOG1P,
    FV_SIGN,
    FV_THRESHOLD, /* x > alpha ? x : 0 */
    FV_SHRINK,    /* x moved towards zero by beta if |x| > alpha, else 0 */
    FV_BITWISE_NOT,

    /* These give bool. */
    FV_NOT,
    FV_IS_NAN,
    FV_IS_INF, /* +inf counts if alpha is not 0, and -inf if beta is not */
} fv_unary_kind;

typedef struct fv_unary {
    fv_unary_kind kind;
    float alpha, beta;
} fv_unary;

typedef enum fv_binary_kind {
    /* These may be part of a Map. */
    FV_ADD,
    FV_SUB,
    FV_MUL,
    FV_DIV,
    FV_MIN,
    FV_MAX,
    FV_POW,
    FV_PRELU, /* a < 0 ? a b : a */
    FV_LAST_MAP_BINARY = FV_PRELU,

    /* These may not. */
    FV_MOD,  /* with the divisor's sign */
    FV_FMOD, /* with the dividend's */
    FV_AND,  /* bit by bit, so also the logical one on bool */
    FV_OR,
    FV_XOR,
    FV_SHIFT_LEFT,
    FV_SHIFT_RIGHT,

    /* These give bool. */
    FV_EQUAL,
    FV_LESS,
    FV_LESS_OR_EQUAL,
    FV_GREATER,
    FV_GREATER_OR_EQUAL,
} fv_binary_kind;

enum {
    FV_MAP_MAX_INPUTS = 8,
    FV_MAP_MAX_STEPS = 16,
    FV_MAP_SAVED = FV_MAP_MAX_INPUTS, /* as an operand: the saved value, and not an input */
};

typedef enum fv_map_opcode {
    FV_MAP_UNARY,    /* x = unary(x) */
    FV_MAP_BINARY,   /* x = binary(x, operand) */
    FV_MAP_REVERSED, /* x = binary(operand, x) */
    FV_MAP_SAVE,     /* saved = x */
    FV_MAP_LOAD,     /* x = operand */
} fv_map_opcode;

typedef struct fv_map_step {
    fv_map_opcode opcode;
    int operand; /* an input's index, or FV_MAP_SAVED */
    fv_binary_kind binary;
    fv_unary unary;
} fv_map_step;

/*
 * An accumulator machine: x starts as input 0, the steps run in order, and x is the result.
 * Having just one accumulator and one saved value lets a kernel keep both in registers.
 * Any input may be uint8, and is then read as the numbers 0 to 255.
 */
typedef struct fv_map_program {
    int step_count;
    fv_map_step steps[FV_MAP_MAX_STEPS];
    bool gives_bytes; /* the result is the nearest uint8: ties to even, saturated, 0 for NaN */
} fv_map_program;

#endif
