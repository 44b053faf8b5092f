#ifndef FV_TASKS_ASSIGN_H
#define FV_TASKS_ASSIGN_H

#include "base/error.h"

/*
 * Pairs rows with columns, one to one and as many as the fewer of them, for the highest sum of
 * `gains`, which are finite and row-major. A row that is left over gets -1.
 */
fv_status fv_assign(const float *gains, int rows, int columns, int *column_of_row, fv_error *err);

#endif
