/* From an imported graph to one that back ends can run well. */
#ifndef FV_PASSES_PASSES_H
#define FV_PASSES_PASSES_H

#include "graph/graph.h"
#include "graph/ranges.h"

/*
 * Copies `graph` for inputs of these shapes, inferring shapes and folding constants on the way.
 * Values after a data-dependent shape are left without one. The caller releases `*out`.
 *
 * The shapes must fit the graph's ports, except that an input declared with a batch of 1 may have
 * any batch. Each row of the outputs is then what the graph gives for that row alone; a graph for
 * which that cannot be arranged is refused.
 */
fv_status fv_specialise(const fv_graph *graph, const fv_shape *input_shapes, fv_graph **out,
                        fv_error *err);

/*
 * Lowers and fuses a specialised graph in place. Its outputs change only by rounding, but one may
 * become a constant, an input, or the same value as another.
 */
fv_status fv_optimise(fv_graph *graph, fv_error *err);

/* Which convolutions become integer ones. */
typedef struct fv_integers {
    fv_ranges ranges; /* with none, only what the model itself quantises is rounded */

    /* Whether this Conv may. The answer must depend only on its name, attributes and shapes. */
    bool (*admits)(void *user, const fv_node *conv);
    /* Hears of one that may, but whose weights are not levels that int8 holds. */
    void (*note_misfit)(void *user, const fv_node *conv);
    void *user;
} fv_integers;

/* As fv_optimise(), with IntegerConvs. A quantised model is still rounded just as it says. */
fv_status fv_optimise_to_integers(fv_graph *graph, const fv_integers *integers, fv_error *err);

#endif
