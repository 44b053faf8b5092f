/* Holds INT8 engines to the reference, through fv_context_verify(). */
#ifndef FV_TESTS_INTEGERS_H
#define FV_TESTS_INTEGERS_H

#include "graph/model.h"

/* These two add the plan's integer convolutions to `*formed`. */

/* Calibrates the model on one input, and compares it with the float one there. */
fv_status compare_calibrated(const fv_model *model, const fv_engine_options *options, int *formed,
                             fv_error *err);

/* Quantises the model in place, as an exporter would, and requires its every level. */
fv_status compare_quantised(fv_model *model, uint64_t seed, const fv_engine_options *options,
                            int *formed, fv_error *err);

#endif
