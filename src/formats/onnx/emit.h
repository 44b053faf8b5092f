/* Shorthand for lowering an ONNX node to several of ours. */
#ifndef FV_FORMATS_ONNX_EMIT_H
#define FV_FORMATS_ONNX_EMIT_H

#include <math.h>

#include "formats/onnx/node.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/shorthand.h"

/* A constant int64 vector: INTS(node, 0, -1). */
#define INTS(node, ...) fv_add_list((node)->graph, FV_INTS(__VA_ARGS__))

/* Vectors end to end. */
#define JOIN(node, ...) FV_EMIT((node)->graph, &fv_op_concat, NULL, __VA_ARGS__)

#define TRANSPOSE(node, x, ...) fv_add_transpose((node)->graph, x, FV_INTS(__VA_ARGS__))

static inline fv_value *real(onnx_node *node, float number)
{
    return fv_graph_scalar(node->graph, number);
}

static inline fv_value *integer(onnx_node *node, int64_t number)
{
    return fv_graph_constant(node->graph, FV_I64, &(fv_shape){0}, &number);
}

static inline fv_value *apply(onnx_node *node, fv_unary function, fv_value *x)
{
    return fv_add_unary(node->graph, function, x);
}

static inline fv_value *unary(onnx_node *node, fv_unary_kind kind, fv_value *x)
{
    return apply(node, (fv_unary){kind}, x);
}

/* Unlike a product with a constant, this suits `x` of any type. */
static inline fv_value *affine(onnx_node *node, fv_value *x, float factor, float offset)
{
    return factor == 1 && offset == 0 ? x : apply(node, (fv_unary){FV_AFFINE, factor, offset}, x);
}

static inline fv_value *binary(onnx_node *node, fv_binary_kind kind, fv_value *a, fv_value *b)
{
    return fv_add_binary(node->graph, kind, a, b);
}

static inline fv_value *where(onnx_node *node, fv_value *condition, fv_value *yes, fv_value *no)
{
    return FV_EMIT(node->graph, &fv_op_where, NULL, condition, yes, no);
}

static inline fv_value *cast(onnx_node *node, fv_value *x, int64_t dtype)
{
    return fv_add_cast(node->graph, x, dtype);
}

static inline fv_value *cast_like(onnx_node *node, fv_value *x, fv_value *target)
{
    fv_value *zero = FV_EMIT(node->graph, &fv_op_zero_like, NULL, target);
    return FV_EMIT(node->graph, &fv_op_cast_like, NULL, x, zero);
}

/* It keeps the rank. `axes` may be NULL for all. */
static inline fv_value *reduce(onnx_node *node, fv_reduce_kind kind, fv_value *x, fv_value *axes)
{
    const fv_reduce_attrs attrs = {kind, .keepdims = true};
    return FV_EMIT(node->graph, &fv_op_reduce, &attrs, x, axes);
}

static inline fv_value *shape_of(onnx_node *node, fv_value *x)
{
    return FV_EMIT(node->graph, &fv_op_shape, NULL, x);
}

static inline fv_value *gather(onnx_node *node, fv_value *x, int64_t axis, fv_value *indices)
{
    return FV_EMIT(node->graph, &fv_op_gather, &(fv_axis_attrs){axis}, x, indices);
}

/* As a vector of one. */
static inline fv_value *size_of(onnx_node *node, fv_value *x, int64_t axis)
{
    return gather(node, shape_of(node, x), 0, INTS(node, axis));
}

static inline fv_value *reshape(onnx_node *node, fv_value *x, fv_value *shape)
{
    return FV_EMIT(node->graph, &fv_op_reshape, NULL, x, shape);
}

static inline fv_value *unsqueeze(onnx_node *node, fv_value *x, int64_t axis)
{
    return FV_EMIT(node->graph, &fv_op_unsqueeze, NULL, x, INTS(node, axis));
}

static inline fv_value *expand(onnx_node *node, fv_value *x, fv_value *shape)
{
    return FV_EMIT(node->graph, &fv_op_expand, NULL, x, shape);
}

/* `start`, `start` + 1, ... short of `end`. */
static inline fv_value *count_up(onnx_node *node, fv_value *start, fv_value *end)
{
    return FV_EMIT(node->graph, &fv_op_range, NULL, start, end, integer(node, 1));
}

/* Whether `value` is a constant of one element, and if so, that element. */
static inline bool is_number(const fv_value *value, double *number)
{
    if (!value || !fv_value_is_constant(value) || fv_shape_count(&value->shape) != 1)
        return false;
    *number = fv_load_real(value->data, value->dtype, 0);
    return true;
}

#endif
