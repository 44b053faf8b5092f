#include "cpu/kernels/move.h"

FV_INLINE void copy_short_rows(fv_matrix to, fv_matrix from, int64_t rows, size_t columns)
{
    for (; rows > 0; rows--, to.data += to.row_stride, from.data += from.row_stride)
        memcpy(to.data, from.data, columns * sizeof(float));
}

static void copy_rows(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    /* Points, colours and boxes. */
    switch (columns) {
    case 2:
        copy_short_rows(to, from, rows, 2);
        return;
    case 3:
        copy_short_rows(to, from, rows, 3);
        return;
    case 4:
        copy_short_rows(to, from, rows, 4);
        return;
    default:
        break;
    }
    const int64_t last = columns - FV_LANES;
    for (; rows > 0; rows--, to.data += to.row_stride, from.data += from.row_stride) {
        if (last < 0) {
            fv_vstore_few(to.data, fv_vload_few(from.data, (int)columns), (int)columns);
            continue;
        }
        for (int64_t i = 0; i < last; i += FV_LANES)
            fv_vstore(to.data + i, fv_vload(from.data + i));
        fv_vstore(to.data + last, fv_vload(from.data + last));
    }
}

static void repeat_along_rows(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    for (; rows > 0; rows--, to.data += to.row_stride, from.data += from.row_stride) {
        float x;
        memcpy(&x, from.data, sizeof x);
        fv_vec v;
        for (int i = 0; i < FV_LANES; i++)
            v[i] = x;
        for (int64_t i = 0; i < columns; i += FV_LANES)
            fv_vstore_part(to.data + i, v, columns - i);
    }
}

FV_INLINE void transpose_square(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    fv_vec square[FV_LANES];
    FV_UNROLL
    for (int i = 0; i < FV_LANES; i++)
        square[i] =
            i < columns ? fv_vload_part(from.data + i * from.column_stride, rows) : fv_vzero();
    fv_vtranspose(square);
    FV_UNROLL
    for (int i = 0; i < FV_LANES; i++)
        if (i < rows)
            fv_vstore_part(to.data + i * to.row_stride, square[i], columns);
}

static void transpose(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    for (int64_t r = 0; r < rows; r += FV_LANES) {
        for (int64_t c = 0; c < columns; c += FV_LANES) {
            const fv_matrix target = fv_matrix_from(to, r, c), source = fv_matrix_from(from, r, c);
            if (rows - r >= FV_LANES && columns - c >= FV_LANES)
                transpose_square(target, source, FV_LANES, FV_LANES);
            else
                transpose_square(target, source, rows - r, columns - c);
        }
    }
}

/* Whether so many rows, this far apart, would fight over the same few cache sets. */
static bool aliases(int64_t stride, int64_t count)
{
    return stride % 256 == 0 && count > 4;
}

/* Lets each side that aliases be walked a whole row at a time, by way of a buffer. */
static void transpose_staged(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    float before[FV_STAGED_SIZE], after[FV_STAGED_SIZE];
    if (aliases(from.column_stride, columns)) {
        copy_rows((fv_matrix){before, rows, 1}, fv_matrix_transposed(from), columns, rows);
        from = (fv_matrix){before, 1, rows};
    }
    const bool stages_target = aliases(to.row_stride, rows);
    transpose(stages_target ? (fv_matrix){after, columns, 1} : to, from, rows, columns);
    if (stages_target)
        copy_rows(to, (fv_matrix){after, columns, 1}, rows, columns);
}

static void copy_elements(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    enum {
        UNROLLED = 4
    };
    for (; rows > 0; rows--, to.data += to.row_stride, from.data += from.row_stride) {
        float *y = to.data;
        const float *x = from.data;
        int64_t left = columns;
        for (; left >= UNROLLED; left -= UNROLLED) {
            FV_UNROLL
            for (int i = 0; i < UNROLLED; i++, y += to.column_stride, x += from.column_stride)
                memcpy(y, x, sizeof(float));
        }
        for (; left > 0; left--, y += to.column_stride, x += from.column_stride)
            memcpy(y, x, sizeof(float));
    }
}

/* With the target's rows contiguous, if either its rows or its columns are. */
static void move_oriented(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    const bool is_contiguous = to.column_stride == 1;
    if (is_contiguous && from.column_stride == 1)
        copy_rows(to, from, rows, columns);
    else if (is_contiguous && from.column_stride == 0)
        repeat_along_rows(to, from, rows, columns);
    else if (is_contiguous && from.row_stride == 1 && fv_min(rows, columns) > FV_LANES / 4 + 1)
        (rows * columns <= FV_STAGED_SIZE ? transpose_staged : transpose)(to, from, rows, columns);
    else if (columns >= fv_min(rows, FV_LANES))
        copy_elements(to, from, rows, columns);
    else
        copy_elements(fv_matrix_transposed(to), fv_matrix_transposed(from), columns, rows);
}

void fv_cpu_move(fv_matrix to, fv_matrix from, int64_t rows, int64_t columns)
{
    if (columns == 1 || (to.column_stride != 1 && to.row_stride == 1 && rows > 1))
        move_oriented(fv_matrix_transposed(to), fv_matrix_transposed(from), columns, rows);
    else
        move_oriented(to, from, rows, columns);
}

static void widen_rows(float *to, fv_byte_matrix from, int64_t rows, int64_t columns)
{
    if (from.row_stride == columns * from.column_stride)
        columns *= rows, rows = 1;
    for (; rows > 0; rows--, to += columns, from.data += from.row_stride) {
        int64_t i = 0;
        for (; from.column_stride == 1 && i + FV_LANES <= columns; i += FV_LANES)
            fv_vstore(to + i, fv_vload_u8(from.data + i));
        for (; i < columns; i++)
            to[i] = from.data[i * from.column_stride];
    }
}

void fv_cpu_widen(float *to, fv_byte_matrix from, int64_t rows, int64_t columns)
{
    if (from.column_stride == 1 || from.row_stride != 1) {
        widen_rows(to, from, rows, columns);
        return;
    }
    float transposed[FV_STAGED_SIZE];
    widen_rows(transposed, (fv_byte_matrix){from.data, from.column_stride, 1}, columns, rows);
    fv_cpu_move((fv_matrix){to, columns, 1}, (fv_matrix){transposed, 1, rows}, rows, columns);
}

FV_INLINE void store_bytes(uint8_t *to, fv_vec v)
{
    fv_vstore_u8(to, fv_vmin(fv_vmax_number(v, fv_vzero()), fv_vset(255)));
}

void fv_cpu_narrow(fv_byte_matrix to, const float *from, int64_t rows, int64_t columns)
{
    if (to.row_stride == columns * to.column_stride)
        columns *= rows, rows = 1;
    for (; rows > 0; rows--, to.data += to.row_stride, from += columns) {
        int64_t i = 0;
        for (; to.column_stride == 1 && i + FV_LANES <= columns; i += FV_LANES)
            store_bytes(to.data + i, fv_vload(from + i));
        for (; i < columns; i += FV_LANES) {
            uint8_t bytes[FV_LANES];
            store_bytes(bytes, fv_vload_part(from + i, columns - i));
            for (int64_t lane = 0; lane < fv_min(FV_LANES, columns - i); lane++)
                to.data[(i + lane) * to.column_stride] = bytes[lane];
        }
    }
}
