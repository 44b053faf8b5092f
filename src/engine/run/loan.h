/* Host memory that runs put an output in, and that a caller may then keep without a copy. */
#ifndef FV_ENGINE_RUN_LOAN_H
#define FV_ENGINE_RUN_LOAN_H

#include "backend/device.h"

typedef struct fv_loan fv_loan;

/* Enough for one result that is kept for good, the last run's, and the next run's. */
#define FV_POOL_LOANS 3

/* The memory of one output. Zero it to start. */
typedef struct fv_loan_pool {
    fv_loan *loans[FV_POOL_LOANS];
} fv_loan_pool;

/*
 * Room for `size` bytes that no caller holds; it belongs to the pool. NULL if memory is short, or
 * if callers hold all the pinned memory that the pool may have.
 */
fv_loan *fv_loan_find(fv_loan_pool *pool, fv_device *device, size_t size);
void fv_loan_pool_free(fv_loan_pool *pool);

/* The pool's loan that starts at `data`, or NULL. */
fv_loan *fv_loan_at(const fv_loan_pool *pool, const void *data);

/* Whether `data` lies in a loan that no caller holds, which the next run may write or free. */
bool fv_loan_pool_may_reuse(const fv_loan_pool *pool, const void *data);

/* Aligned and padded as a device's buffer is. */
void *fv_loan_data(const fv_loan *loan);

/* Gives it to a caller, unless one has it. It then outlasts the pool, the engine and a fork. */
bool fv_loan_lend(fv_loan *loan);
/* Any thread may call it. NULL is allowed. */
void fv_loan_release(fv_loan *loan);

#endif
