/* What tasks need of engines and contexts, to keep a whole frame on the device. */
#ifndef FV_ENGINE_CONTEXT_H
#define FV_ENGINE_CONTEXT_H

#include "backend/device.h"
#include "fovea/engine.h"

/* The model that `engine` runs; borrowed. */
const fv_model *fv_engine_model(const fv_engine *engine);

/* Changes a specialised graph before it is optimised. Any thread may call it. */
typedef fv_status fv_rewrite_fn(fv_graph *graph, fv_error *err);

/*
 * An engine on the same device, with the same model and options, whose graphs go through
 * `rewrite` once their shapes are known. A task cuts off a final Resize this way. The rewrite
 * keeps the number of inputs and outputs.
 */
fv_status fv_engine_derive(fv_engine *engine, fv_rewrite_fn *rewrite, fv_engine **out,
                           fv_error *err);

/* The context's own stream, whose `device` is the engine's. */
fv_stream *fv_context_stream(fv_context *context);

/*
 * The context's own buffer for an input: dense, of the declared type, in device memory. Runs leave
 * it alone. It lasts until the context is prepared for other shapes, as do outputs' addresses,
 * which fv_context_output() with FV_MEMORY_DEVICE gives from then on, without waiting.
 */
fv_tensor fv_context_input(const fv_context *context, size_t index);

/* Copies all those inputs to the host. */
fv_status fv_context_fetch_inputs(fv_context *context, fv_arena *arena, fv_tensor **out,
                                  fv_error *err);

/*
 * Hands one run of a prepared context, on its own inputs, to the stream. If the plan has host
 * steps it waits for them; outputs of data-dependent shape get their shape and address only here.
 */
fv_status fv_context_launch(fv_context *context, fv_error *err);

/* Whether any of it runs in FP16. */
bool fv_context_may_overflow(const fv_context *context);

/*
 * For a caller that saw infinities or NaNs in the last launch's results. If float16 is to blame,
 * keeps the layers concerned in float32 from now on, says so, and runs again; then `*ran_again` is
 * set, the inputs have kept their contents, and all addresses may have changed.
 */
fv_status fv_context_recover(fv_context *context, bool *ran_again, fv_error *err);

/* Has the device look at the last launch now, so that fv_context_check() adds no work to wait for.
 */
fv_status fv_context_watch(fv_context *context, fv_error *err);

/*
 * Looks for overflow in the last launch, as fv_context_run() does, and recovers if there is any.
 * It waits for the stream. If `is_for_host` it fetches the network's heads, and otherwise has the
 * device look. In FP32 it does nothing.
 */
fv_status fv_context_check(fv_context *context, bool is_for_host, bool *ran_again, fv_error *err);

#endif
