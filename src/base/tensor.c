#include "base/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/half.h"
#include "base/limits.h"

/* clang-format off */
#define INTEGER_TYPES(X) \
    X(FV_U8, uint8_t) X(FV_I8, int8_t) X(FV_U16, uint16_t) X(FV_I16, int16_t) \
    X(FV_U32, uint32_t) X(FV_I32, int32_t) X(FV_U64, uint64_t) X(FV_I64, int64_t)
/* clang-format on */

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [FV_F32] = {"float32", 4}, [FV_F16] = {"float16", 2}, [FV_F64] = {"float64", 8},
    [FV_U8] = {"uint8", 1},    [FV_I8] = {"int8", 1},     [FV_U16] = {"uint16", 2},
    [FV_I16] = {"int16", 2},   [FV_U32] = {"uint32", 4},  [FV_I32] = {"int32", 4},
    [FV_U64] = {"uint64", 8},  [FV_I64] = {"int64", 8},   [FV_BOOL] = {"bool", 1},
};

size_t fv_dtype_size(fv_dtype dtype)
{
    return (size_t)dtype < FV_COUNT(dtypes) ? dtypes[dtype].size : 0;
}

const char *fv_dtype_name(fv_dtype dtype)
{
    return fv_dtype_size(dtype) ? dtypes[dtype].name : "unknown";
}

bool fv_dtype_is_float(fv_dtype dtype)
{
    return dtype == FV_F32 || dtype == FV_F16 || dtype == FV_F64;
}

fv_status fv_shape_check(const fv_shape *shape, fv_error *err)
{
    if (shape->rank < 0 || shape->rank > FV_MAX_RANK)
        return fv_fail(err, FV_ERR_LIMIT, "rank %d is outside 0 to %d", shape->rank, FV_MAX_RANK);

    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0)
            return fv_fail(err, FV_ERR_SHAPE, "shape %s has a dimension that is not a size",
                           fv_shape_text(shape));
        /* Zeros count as one, so that partial products are safe too. */
        if (!fv_checked_mul(count, fv_max(shape->dims[axis], 1), &count) ||
            count > FV_LIMIT_TENSOR_ELEMENTS)
            return fv_fail(err, FV_ERR_LIMIT,
                           "shape %s is past the limit of %d elements, which cannot be raised",
                           fv_shape_text(shape), FV_LIMIT_TENSOR_ELEMENTS);
    }
    return FV_OK;
}

int64_t fv_shape_span(const fv_shape *shape, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= shape->dims[axis];
    return count;
}

int64_t fv_shape_count(const fv_shape *shape)
{
    return fv_shape_span(shape, 0, shape->rank);
}

size_t fv_shape_bytes(const fv_shape *shape, fv_dtype dtype)
{
    return (size_t)fv_shape_count(shape) * fv_dtype_size(dtype);
}

bool fv_shape_equal(const fv_shape *a, const fv_shape *b)
{
    return a->rank == b->rank &&
           memcmp(a->dims, b->dims, (size_t)fv_max(a->rank, 0) * sizeof a->dims[0]) == 0;
}

bool fv_shape_broadcast(const fv_shape *a, const fv_shape *b, fv_shape *out)
{
    fv_shape both = {.rank = (int)fv_max(a->rank, b->rank)};
    for (int back = 1; back <= both.rank; back++) {
        const int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1;
        const int64_t y = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (x != y && x != 1 && y != 1)
            return false;
        both.dims[both.rank - back] = x == 1 ? y : x;
    }
    *out = both;
    return true;
}

bool fv_shape_next(const fv_shape *shape, int64_t *index)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape->dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

fv_shape_string fv_shape_to_string(const fv_shape *shape)
{
    fv_shape_string out;
    snprintf(out.text, sizeof out.text, "%s", shape->rank < 0 ? "unknown" : "scalar");
    size_t length = 0;
    for (int axis = 0; axis < shape->rank && axis < FV_MAX_RANK; axis++) {
        char dim[24] = "?";
        if (shape->dims[axis] != FV_FREE_DIM)
            snprintf(dim, sizeof dim, "%" PRId64, shape->dims[axis]);
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%s",
                                   axis ? "x" : "", dim);
    }
    return out;
}

/* C leaves out-of-range conversions undefined; this saturates, and takes NaN to zero. */
static int64_t truncate_real(double value)
{
    if (isnan(value))
        return 0;
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

double fv_load_real(const void *data, fv_dtype dtype, int64_t index)
{
    switch (dtype) {
    case FV_F32:
        return ((const float *)data)[index];
    case FV_F16:
        return fv_half_to_float(((const fv_half *)data)[index]);
    case FV_F64:
        return ((const double *)data)[index];
    case FV_U64:
        return (double)((const uint64_t *)data)[index];
    default:
        return (double)fv_load_int(data, dtype, index);
    }
}

int64_t fv_load_int(const void *data, fv_dtype dtype, int64_t index)
{
#define LOAD(id, type) \
    case id:           \
        return (int64_t)((const type *)data)[index];
    switch (dtype) {
        INTEGER_TYPES(LOAD)
    case FV_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case FV_F32:
    case FV_F16:
    case FV_F64:
        return truncate_real(fv_load_real(data, dtype, index));
    default:
        return 0;
    }
}

void fv_store_real(void *data, fv_dtype dtype, int64_t index, double value)
{
    if (dtype == FV_F32)
        ((float *)data)[index] = (float)value;
    else if (dtype == FV_F16)
        ((fv_half *)data)[index] = fv_half_from_float((float)value);
    else if (dtype == FV_F64)
        ((double *)data)[index] = value;
    else
        fv_store_int(data, dtype, index, dtype == FV_BOOL ? value != 0 : truncate_real(value));
}

void fv_store_int(void *data, fv_dtype dtype, int64_t index, int64_t value)
{
#define STORE(id, type)                      \
    case id:                                 \
        ((type *)data)[index] = (type)value; \
        break;
    switch (dtype) {
        INTEGER_TYPES(STORE)
    case FV_BOOL:
        ((uint8_t *)data)[index] = value != 0;
        break;
    case FV_F32:
    case FV_F16:
    case FV_F64:
        fv_store_real(data, dtype, index, (double)value);
        break;
    default:
        break;
    }
}
