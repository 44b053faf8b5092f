/* What shape functions and references share. */
#ifndef FV_OPS_SUPPORT_H
#define FV_OPS_SUPPORT_H

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "ops/axes.h"

/* Rows of an operator's `fields`, named after the struct's members. */
/* clang-format off */
#define FV_KIND_OF(member) _Generic((member), \
    int64_t: FV_ATTR_INT, bool: FV_ATTR_BOOL, float: FV_ATTR_FLOAT, fv_ints: FV_ATTR_INTS, \
    const char *: FV_ATTR_STRING, fv_graph *: FV_ATTR_GRAPH)
#define FV_FIELD(type, member) {#member, FV_KIND_OF(((type *)0)->member), offsetof(type, member), NULL}
#define FV_ENUM_FIELD(type, member, choices) {#member, FV_ATTR_ENUM, offsetof(type, member), choices}
/* clang-format on */

/* In an operator's row: its attribute struct, and the rows that describe it. */
#define FV_ATTRS(type, ...) \
    .attrs_size = sizeof(type), .fields = ((const fv_attr_def[]){__VA_ARGS__, {0}})

#define FV_BIT(index) (1u << (index))

#define fv_misfit(err, ...) fv_fail(err, FV_ERR_SHAPE, __VA_ARGS__)

/* Checks. `what` names the value for the message, and an absent (NULL) value passes. */
fv_status fv_check_rank(const fv_value *value, int min, int max, const char *what, fv_error *err);
fv_status fv_check_shape(const fv_value *value, fv_shape shape, const char *what, fv_error *err);
fv_status fv_check_broadcast(const fv_value *value, const fv_shape *to, const char *what,
                             fv_error *err);
fv_status fv_check_single(const fv_value *value, const char *what, fv_error *err);
fv_status fv_check_float(const fv_value *value, const char *what, fv_error *err);
fv_status fv_check_integer(const fv_value *value, const char *what, fv_error *err);
/* That inputs `first` to `end` - 1 have one type. */
fv_status fv_check_same_type(const fv_node *node, int first, int end, fv_error *err);
/* For operators with several outputs, which make them all. */
fv_status fv_check_output_count(const fv_node *node, int count, fv_error *err);
/* That an attribute holds an fv_dtype. */
fv_status fv_check_dtype(int64_t dtype, fv_error *err);
fv_status fv_check_axis(int64_t axis, int rank, fv_error *err);
fv_status fv_check_range(int64_t number, int64_t min, int64_t max, const char *what, fv_error *err);

/* Broadcasts `shape` with `other`, in place. */
fv_status fv_broadcast_with(fv_shape *shape, const fv_shape *other, fv_error *err);

/* A short list of integers; empty if `value` is absent. */
fv_status fv_read_ints(const fv_value *value, const char *what, fv_ints *out, fv_error *err);
/* As fv_read_ints(), for a list that is to be a shape. Its sizes are not checked. */
fv_status fv_read_shape(const fv_value *value, const char *what, fv_shape *out, fv_error *err);
/* Makes every axis count from the start, and sets its bit in `mask`. Repeats are refused. */
fv_status fv_resolve_axes(fv_ints *axes, int rank, uint32_t *mask, fv_error *err);
/* 0, 1, ... `rank` - 1. */
fv_ints fv_all_axes(int rank);

/* The bits of axes `first` to `end` - 1. */
static inline uint32_t fv_axes_between(int first, int end)
{
    return first < end ? FV_BIT(end) - FV_BIT(first) : 0;
}

void fv_set_output(const fv_node *node, int index, fv_dtype dtype, fv_shape shape);
/* Sets output 0, and yields FV_OK. */
fv_status fv_yield(const fv_node *node, fv_dtype dtype, fv_shape shape);
/* Output 0 gets the type and shape of input 0. */
fv_status fv_shape_as_input(const fv_node *node, fv_error *err);
/* For data-dependent operators: gives `value` a type, a shape and zeroed data. */
fv_status fv_make_result(fv_value *value, fv_dtype dtype, fv_shape shape, fv_error *err);

static inline int64_t fv_count(const fv_value *value)
{
    return fv_shape_count(&value->shape);
}

static inline double fv_get(const fv_value *value, int64_t index)
{
    return value->dtype == FV_F32 ? ((const float *)value->data)[index]
                                  : fv_load_real(value->data, value->dtype, index);
}

/* `otherwise` if `value` is absent. */
static inline double fv_get_or(const fv_value *value, int64_t index, double otherwise)
{
    return value ? fv_get(value, index) : otherwise;
}

static inline int64_t fv_get_int(const fv_value *value, int64_t index)
{
    return fv_load_int(value->data, value->dtype, index);
}

static inline void fv_set(const fv_value *value, int64_t index, double number)
{
    fv_store_real(value->data, value->dtype, index, number);
}

static inline void fv_set_int(const fv_value *value, int64_t index, int64_t number)
{
    fv_store_int(value->data, value->dtype, index, number);
}

/* As fv_set(), but an integer type gets the nearest number that it has, ties to even. */
void fv_set_nearest(const fv_value *value, int64_t index, double number);

/* Copies `count` adjacent elements between values of one type. */
static inline void fv_move(const fv_value *to, int64_t to_index, const fv_value *from,
                           int64_t from_index, int64_t count)
{
    const size_t size = fv_dtype_size(to->dtype);
    memcpy((char *)to->data + (size_t)to_index * size,
           (const char *)from->data + (size_t)from_index * size, (size_t)count * size);
}

static inline void fv_zero(const fv_value *value)
{
    memset(value->data, 0, fv_shape_bytes(&value->shape, value->dtype));
}

static inline fv_view fv_dense_view(const fv_value *value)
{
    return fv_view_dense(&value->shape, value->dtype);
}

/* `count` zeros, for the caller to free. NULL when out of memory. */
static inline double *fv_new_reals(int64_t count)
{
    return calloc((size_t)count + 1, sizeof(double));
}

/* The larger or smaller, or NaN if either is. */
static inline double fv_larger(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static inline double fv_smaller(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

#endif
