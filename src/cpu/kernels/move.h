/* Moves a small matrix between any two layouts. Most kernels meet odd strides through this. */
#ifndef FV_CPU_KERNELS_MOVE_H
#define FV_CPU_KERNELS_MOVE_H

#include "cpu/kernels/kernel.h"

/* Transposes of up to this many elements are the fastest. */
enum {
    FV_STAGED_SIZE = 4096
};

/* Strides count elements. In a source they may be zero. */
typedef struct fv_matrix {
    float *data;
    int64_t row_stride, column_stride;
} fv_matrix;

static inline fv_matrix fv_matrix_from(fv_matrix m, int64_t row, int64_t column)
{
    m.data += row * m.row_stride + column * m.column_stride;
    return m;
}

static inline fv_matrix fv_matrix_transposed(fv_matrix m)
{
    return (fv_matrix){m.data, m.column_stride, m.row_stride};
}

/* Keeps every bit, so it serves any four-byte type. The two do not overlap. */
#define fv_cpu_move FV_PER_ISA(fv_cpu_move)
void fv_cpu_move(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns);

typedef struct fv_byte_matrix {
    uint8_t *data;
    int64_t row_stride, column_stride;
} fv_byte_matrix;

/* Bytes to dense floats. At most FV_STAGED_SIZE of them. */
#define fv_cpu_widen FV_PER_ISA(fv_cpu_widen)
void fv_cpu_widen(float *to, fv_byte_matrix from, int64_t rows, int64_t columns);

/* Dense floats to the nearest bytes: ties to even, saturated, and 0 for NaN. */
#define fv_cpu_narrow FV_PER_ISA(fv_cpu_narrow)
void fv_cpu_narrow(fv_byte_matrix to, const float *from, int64_t rows, int64_t columns);

#endif
