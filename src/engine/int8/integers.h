/* Which convolutions of an INT8 plan are integer ones. */
#ifndef FV_ENGINE_INT8_INTEGERS_H
#define FV_ENGINE_INT8_INTEGERS_H

#include "engine/engine.h"

bool fv_has_integer_kernels(const fv_device *device);

/* Whether the model itself rounds tensors to 8 bits, with fixed scales, on their way through it. */
bool fv_is_quantised(const fv_graph *graph);

/* Whether it has 8-bit weights with a zero point off the middle, which seldom fit int8. */
bool fv_has_lopsided_weights(const fv_graph *graph);

/*
 * fv_optimise() for an INT8 engine, or for a survey, which needs the same names. `misfits` gets the
 * layers that stay in float for their weights' sake.
 */
fv_status fv_optimise_for_int8(const fv_builder *builder, fv_graph *graph, fv_names *misfits,
                               fv_error *err);

#endif
