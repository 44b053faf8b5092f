/* Holds the passes and the engine to the reference, on float32 graphs with one input. */
#ifndef FV_TESTS_COMPARE_H
#define FV_TESTS_COMPARE_H

#include "fovea/engine.h"
#include "graph/model.h"

/* SplitMix64, so that a seed means the same everywhere. */
typedef struct dice {
    uint64_t state;
} dice;

/* From `low` to `high`, both included. */
int roll(dice *d, int low, int high);
float roll_real(dice *d, float low, float high);

/* A float32 constant of numbers between `low` and `high`. */
fv_value *random_constant(fv_graph *graph, dice *d, fv_shape shape, float low, float high);

/*
 * Checks the outputs of the optimised graph, and each of its values that claims a name. The caller
 * releases `*optimised`, which is set even if they differ.
 */
fv_status compare_passes(const fv_graph *graph, fv_graph **optimised, fv_error *err);

/* Checks that each row of a batch gives what it gives alone. The graph's batch must be 1. */
fv_status compare_batch(const fv_graph *graph, int batch, fv_error *err);

fv_status compare_engine(const fv_model *model, const fv_engine_options *options, fv_error *err);

/* One line for each node. */
void print_graph(const fv_graph *graph);

#endif
