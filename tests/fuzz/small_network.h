/* One fixed network, for the targets whose input only steers how it is built. */
#ifndef FV_TESTS_FUZZ_SMALL_NETWORK_H
#define FV_TESTS_FUZZ_SMALL_NETWORK_H

#include "engine/run/state.h"
#include "fuzz/support.h"

/* Made on first use, and kept. Its tensors are x, and a to m in the order of the layers. */
const fv_model *fuzz_small_network(void);

/* Noise for it. */
const fv_tensor *fuzz_small_input(void);

/* Takes over `device`, and builds and runs `built`, which must succeed. */
fv_context *fuzz_run_small(fv_device *device, const fv_model *built, fv_engine_options options);

/* The largest difference from what the references give, as a share of their largest result. */
double fuzz_small_error(fv_context *context);

#endif
