/*
 * A device whose tactics cost what a test says, and compute by the references. It is as awkward as
 * the contract allows: the host cannot follow its addresses, fresh memory is all NaNs, and steps
 * run in any order that `after` permits.
 */
#ifndef ENGINE_MOCK_H
#define ENGINE_MOCK_H

#include "backend/device.h"

typedef struct mock_row {
    double cost;
    double seconds;                       /* what timing it gives; 0 is `cost` */
    double (*price)(const fv_step *step); /* optional; replaces `cost` */
    double in_company;                    /* added in a program of a whole network */
    size_t workspace;
    bool fails_to_prepare, fails_to_run;
    float skew; /* added to every result */
} mock_row;

double mock_cost(const fv_step *step);
fv_status mock_prepare(fv_step *step, fv_error *err);
fv_status mock_run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err);

/* TACTIC("name", OPS(&fv_op_conv), .cost = 1) */
#define OPS(...)    \
    {               \
        __VA_ARGS__ \
    }
#define TACTIC(name, ops, ...) \
    (&(fv_tactic){name, ops, &(mock_row){__VA_ARGS__}, 0, false, mock_cost, mock_prepare, mock_run})

/* TACTICS(a, b): a list that ends with NULL. */
#define TACTICS(...) ((const fv_tactic *const[]){__VA_ARGS__, NULL})

/*
 * A GPU's traits: branches, float16 and pixels of 16 bytes. `tactics` must outlive it. NULL when
 * out of memory.
 */
fv_device *mock_open(const fv_tactic *const *tactics);

/* Over all mock devices. */
typedef struct mock_counters {
    _Atomic int allocations, live_allocations, recordings, timings, prepares;
    _Atomic int lucky_timing;        /* the timing of this number comes out at half */
    _Atomic size_t allocation_limit; /* larger requests fail; 0 is no limit */
} mock_counters;

extern mock_counters mock;

#endif
