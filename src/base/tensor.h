/* Shapes and elements of dense arrays. */
#ifndef FV_BASE_TENSOR_H
#define FV_BASE_TENSOR_H

#include "base/error.h"

/* A shape from its dimensions: FV_SHAPE(1, 3, 224, 224). */
#define FV_SHAPE(...) \
    ((fv_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

bool fv_dtype_is_float(fv_dtype dtype);

/* Refuses negative dimensions and too many elements. After it, sizes cannot overflow. */
fv_status fv_shape_check(const fv_shape *shape, fv_error *err);

/* The product of dimensions `first` to `end` - 1. */
int64_t fv_shape_span(const fv_shape *shape, int first, int end);
int64_t fv_shape_count(const fv_shape *shape);
size_t fv_shape_bytes(const fv_shape *shape, fv_dtype dtype);
bool fv_shape_equal(const fv_shape *a, const fv_shape *b);

/* NumPy's broadcasting rule. False if the shapes do not fit. `out` may be `a` or `b`. */
bool fv_shape_broadcast(const fv_shape *a, const fv_shape *b, fv_shape *out);

/* Steps `index` to the next element in row-major order. False after the last. */
bool fv_shape_next(const fv_shape *shape, int64_t *index);

typedef struct fv_shape_string {
    char text[FV_MAX_RANK * 21 + 8];
} fv_shape_string;

fv_shape_string fv_shape_to_string(const fv_shape *shape);

/* "1x3x224x224", with "?" for a free dimension. Lasts until the end of the full expression. */
#define fv_shape_text(shape) (fv_shape_to_string(shape).text)

/* Element `index` of any type. Storing a real in an integer type truncates, then wraps. */
double fv_load_real(const void *data, fv_dtype dtype, int64_t index);
int64_t fv_load_int(const void *data, fv_dtype dtype, int64_t index);
void fv_store_real(void *data, fv_dtype dtype, int64_t index, double value);
void fv_store_int(void *data, fv_dtype dtype, int64_t index, int64_t value);

#endif
