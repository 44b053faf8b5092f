/* Pairing rows with columns, one to one, for the highest sum of gains. Gains are finite. */
#ifndef FV_TASKS_ASSIGN_H
#define FV_TASKS_ASSIGN_H

#include "base/error.h"

/* Makes as many pairs as the fewer of rows and columns. A row that is left over gets -1. */
fv_status fv_assign(const float *gains, int rows, int columns, int *column_of_row, fv_error *err);

typedef struct fv_pairing {
    int row, column;
    float gain;
} fv_pairing;

/* Chooses among `count` pairings, in order of their rows. Any row may stay alone, and gets -1. */
fv_status fv_assign_sparse(const fv_pairing *pairings, size_t count, int rows, int columns,
                           int *column_of_row, fv_error *err);

#endif
