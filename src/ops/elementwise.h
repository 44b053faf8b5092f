/* Operators that work on each element alone, with NumPy's broadcasting. */
#ifndef FV_OPS_ELEMENTWISE_H
#define FV_OPS_ELEMENTWISE_H

#include "graph/graph.h"
#include "ops/functions.h"

/* Attributes: fv_unary. */
extern const fv_op_def fv_op_unary;
extern const char *const fv_unary_names[];

typedef struct fv_binary_attrs {
    fv_binary_kind kind;
} fv_binary_attrs;

extern const fv_op_def fv_op_binary;

/* Inputs: a bool condition, the value where it holds, and the value where it does not. */
extern const fv_op_def fv_op_where;

typedef struct fv_cast_attrs {
    int64_t to; /* an fv_dtype */
} fv_cast_attrs;

extern const fv_op_def fv_op_cast;

/* A Cast of input 0 to the type of input 1, for importers, which know no types yet. */
extern const fv_op_def fv_op_cast_like;

/*
 * The identity, made by the planner to move a value to another view; it converts if the two
 * views' dtypes differ. Back ends treat Cast as the same thing.
 */
extern const fv_op_def fv_op_copy;

/*
 * A chain of float32 Unary and Binary nodes as one pass, which may start or end with 8-bit levels.
 * Attributes: fv_map_program.
 */
extern const fv_op_def fv_op_map;

double fv_unary_apply(const fv_unary *unary, double x);
int64_t fv_unary_apply_int(const fv_unary *unary, int64_t x);
double fv_binary_apply(fv_binary_kind kind, double a, double b);
/* For integers of `dtype`, widened. Results wrap, and dividing by zero gives zero. */
int64_t fv_binary_apply_int(fv_binary_kind kind, fv_dtype dtype, int64_t a, int64_t b);

typedef struct fv_element {
    const fv_value *value;
    int64_t index;
} fv_element;

/* to = kind(a, b), by whichever of the two functions above suits their types. */
void fv_binary_store(fv_binary_kind kind, fv_element to, fv_element a, fv_element b);

#endif
