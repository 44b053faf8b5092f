/* The two ways in which references go over tensors: element by element, and row by row. */
#ifndef FV_OPS_LOOPS_H
#define FV_OPS_LOOPS_H

#include "ops/functions.h"
#include "ops/support.h"

/* Visits the elements of a shape in order, and follows them in operands that broadcast to it. */
typedef struct fv_walk {
    int64_t element, end;
    int64_t at[FV_MAP_MAX_INPUTS]; /* the element of each operand */
    int64_t index[FV_MAX_RANK];
    fv_shape shape;
    int count;
    fv_view views[FV_MAP_MAX_INPUTS];
} fv_walk;

/* An operand may be NULL. */
fv_walk fv_walk_start(const fv_shape *shape, fv_value *const *operands, int count);
void fv_walk_step(fv_walk *walk);

#define FV_EACH_ELEMENT(walk, shape, operands, count)                                   \
    for (fv_walk walk = fv_walk_start(shape, operands, count); walk.element < walk.end; \
         fv_walk_step(&walk))

/* A tensor as a matrix of doubles, in which each row runs along some of its axes. */
typedef struct fv_rows {
    double *data;
    int64_t count, length;
} fv_rows;

/* Rows run along the axes whose bits are set in `axes`. The caller frees `rows->data`. */
fv_status fv_rows_read(const fv_value *value, uint32_t axes, fv_rows *rows, fv_error *err);
/* The same for comparing only: 64-bit integers become doubles that have just their order. */
fv_status fv_rows_read_order(const fv_value *value, uint32_t axes, fv_rows *rows, fv_error *err);

static inline double *fv_row(const fv_rows *rows, int64_t index)
{
    return rows->data + index * rows->length;
}

typedef void fv_row_fn(const fv_node *node, double *row, int64_t length);

/* Output 0 is input 0 with `change` applied to each row. */
fv_status fv_change_rows(const fv_node *node, uint32_t axes, fv_row_fn *change, fv_error *err);

#endif
