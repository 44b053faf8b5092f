#include "ops/support.h"

#include "graph/size.h"

fv_status fv_check_rank(const fv_value *value, int min, int max, const char *what, fv_error *err)
{
    if (!value || (value->shape.rank >= min && value->shape.rank <= max))
        return FV_OK;
    if (min == max)
        return fv_misfit(err, "%s must have rank %d, but is %s", what, min,
                         fv_shape_text(&value->shape));
    return fv_misfit(err, "%s must have rank %d to %d, but is %s", what, min, max,
                     fv_shape_text(&value->shape));
}

fv_status fv_check_shape(const fv_value *value, fv_shape shape, const char *what, fv_error *err)
{
    if (!value || fv_shape_equal(&value->shape, &shape))
        return FV_OK;
    return fv_misfit(err, "%s must be %s, but is %s", what, fv_shape_text(&shape),
                     fv_shape_text(&value->shape));
}

fv_status fv_check_broadcast(const fv_value *value, const fv_shape *to, const char *what,
                             fv_error *err)
{
    fv_shape both;
    if (!value || (fv_shape_broadcast(&value->shape, to, &both) && fv_shape_equal(&both, to)))
        return FV_OK;
    return fv_misfit(err, "%s is %s, which does not broadcast to %s", what,
                     fv_shape_text(&value->shape), fv_shape_text(to));
}

fv_status fv_check_single(const fv_value *value, const char *what, fv_error *err)
{
    if (!value || fv_count(value) == 1)
        return FV_OK;
    return fv_misfit(err, "%s must be one number, but is %s", what, fv_shape_text(&value->shape));
}

fv_status fv_check_float(const fv_value *value, const char *what, fv_error *err)
{
    if (!value || fv_dtype_is_float(value->dtype))
        return FV_OK;
    return fv_misfit(err, "%s must be floating-point, but is %s", what,
                     fv_dtype_name(value->dtype));
}

fv_status fv_check_integer(const fv_value *value, const char *what, fv_error *err)
{
    if (!value || !fv_dtype_is_float(value->dtype))
        return FV_OK;
    return fv_misfit(err, "%s must be of an integer type, but is %s", what,
                     fv_dtype_name(value->dtype));
}

fv_status fv_check_same_type(const fv_node *node, int first, int end, fv_error *err)
{
    const fv_dtype dtype = node->inputs[first]->dtype;
    for (int i = first + 1; i < end && i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->dtype != dtype)
            return fv_misfit(err, "input %d is %s, but input %d is %s", first, fv_dtype_name(dtype),
                             i, fv_dtype_name(node->inputs[i]->dtype));
    return FV_OK;
}

fv_status fv_check_output_count(const fv_node *node, int count, fv_error *err)
{
    if (node->output_count == count)
        return FV_OK;
    return fv_misfit(err, "it must have %d outputs, but has %d", count, node->output_count);
}

fv_status fv_check_dtype(int64_t dtype, fv_error *err)
{
    if (dtype > 0 && dtype <= INT32_MAX && fv_dtype_size((fv_dtype)dtype))
        return FV_OK;
    return fv_fail(err, FV_ERR_UNSUPPORTED, "element type %" PRId64 " is not supported", dtype);
}

fv_status fv_check_axis(int64_t axis, int rank, fv_error *err)
{
    if (axis >= -rank && axis < rank)
        return FV_OK;
    return fv_misfit(err, "there is no axis %" PRId64 " at rank %d", axis, rank);
}

fv_status fv_check_range(int64_t number, int64_t min, int64_t max, const char *what, fv_error *err)
{
    if (number >= min && number <= max)
        return FV_OK;
    return fv_misfit(err, "%s is %" PRId64 ", outside %" PRId64 " to %" PRId64, what, number, min,
                     max);
}

fv_status fv_broadcast_with(fv_shape *shape, const fv_shape *other, fv_error *err)
{
    if (fv_shape_broadcast(shape, other, shape))
        return FV_OK;
    return fv_misfit(err, "shapes %s and %s do not broadcast", fv_shape_text(shape),
                     fv_shape_text(other));
}

fv_status fv_read_ints(const fv_value *value, const char *what, fv_ints *out, fv_error *err)
{
    *out = (fv_ints){0};
    if (!value)
        return FV_OK;
    FV_TRY(fv_check_integer(value, what, err));
    if (fv_count(value) > (int64_t)FV_COUNT(out->at))
        return fv_fail(err, FV_ERR_LIMIT,
                       "%s has %" PRId64
                       " entries, too many for the limit of %d axes, which cannot be raised",
                       what, fv_count(value), FV_MAX_RANK);
    for (; out->count < fv_count(value); out->count++)
        out->at[out->count] = fv_get_int(value, out->count);
    return FV_OK;
}

fv_status fv_read_shape(const fv_value *value, const char *what, fv_shape *out, fv_error *err)
{
    fv_ints sizes;
    FV_TRY(fv_read_ints(value, what, &sizes, err));
    FV_TRY(fv_rank_check(sizes.count, what, err));
    *out = (fv_shape){.rank = sizes.count};
    memcpy(out->dims, sizes.at, sizeof out->dims);
    return FV_OK;
}

fv_status fv_resolve_axes(fv_ints *axes, int rank, uint32_t *mask, fv_error *err)
{
    *mask = 0;
    for (int i = 0; i < axes->count; i++) {
        FV_TRY(fv_check_axis(axes->at[i], rank, err));
        const int axis = fv_axis(axes->at[i], rank);
        if (*mask & FV_BIT(axis))
            return fv_misfit(err, "axis %d is listed twice", axis);
        *mask |= FV_BIT(axis);
        axes->at[i] = axis;
    }
    return FV_OK;
}

fv_ints fv_all_axes(int rank)
{
    fv_ints axes = {.count = rank};
    for (int axis = 0; axis < rank; axis++)
        axes.at[axis] = axis;
    return axes;
}

void fv_set_output(const fv_node *node, int index, fv_dtype dtype, fv_shape shape)
{
    node->outputs[index]->dtype = dtype;
    node->outputs[index]->shape = shape;
}

fv_status fv_yield(const fv_node *node, fv_dtype dtype, fv_shape shape)
{
    fv_set_output(node, 0, dtype, shape);
    return FV_OK;
}

fv_status fv_shape_as_input(const fv_node *node, fv_error *err)
{
    (void)err;
    return fv_yield(node, node->inputs[0]->dtype, node->inputs[0]->shape);
}

fv_status fv_make_result(fv_value *value, fv_dtype dtype, fv_shape shape, fv_error *err)
{
    value->dtype = dtype;
    value->shape = shape;
    FV_TRY(fv_value_allocate(value, err));
    fv_zero(value);
    return FV_OK;
}

void fv_set_nearest(const fv_value *value, int64_t index, double number)
{
    const fv_dtype dtype = value->dtype;
    if (!fv_dtype_is_float(dtype)) {
        const bool is_signed =
            dtype == FV_I8 || dtype == FV_I16 || dtype == FV_I32 || dtype == FV_I64;
        const int bits = dtype == FV_BOOL ? 1 : 8 * (int)fv_dtype_size(dtype) - is_signed;
        const double end = ldexp(1, bits);
        number = fmin(fmax(nearbyint(number), is_signed ? -end : 0), end - 1);
    }
    fv_set(value, index, number);
}
