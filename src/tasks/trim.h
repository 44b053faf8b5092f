/* Rewrites of a specialised graph's outputs, into the form that decoders take. */
#ifndef FV_TASKS_TRIM_H
#define FV_TASKS_TRIM_H

#include "tasks/outputs.h"

/* Makes quantised outputs real. */
fv_status fv_dequantise_outputs(fv_graph *graph, fv_error *err);

/* For segmentation. Beyond the above, it makes class ids float32. */
fv_status fv_make_maps_real(fv_graph *graph, fv_error *err);

/*
 * Beyond that, it cuts off a last Resize to the input's size: the kernel that picks classes
 * enlarges scores as it goes.
 */
fv_status fv_trim_maps(fv_graph *graph, fv_error *err);

/* How the cells of an output will lie after fv_trim_maps(). */
fv_alignment fv_alignment_after_trim(const fv_graph *graph, const fv_value *output);

#endif
