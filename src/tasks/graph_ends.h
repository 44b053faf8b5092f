/* What the two ends of a specialised graph give away, and how tasks trim its outputs. */
#ifndef FV_TASKS_GRAPH_ENDS_H
#define FV_TASKS_GRAPH_ENDS_H

#include "tasks/outputs.h"

/* Whether the first thing done to `input` only makes sense for pixels from 0 to 255. */
bool fv_normalises_itself(const fv_value *input);

fv_origin fv_origin_of(const fv_value *value);

/* A rewrite that makes quantised outputs real. */
fv_status fv_dequantise_outputs(fv_graph *graph, fv_error *err);

/* A rewrite for segmentation. Beyond the above, it makes class ids float32. */
fv_status fv_make_maps_real(fv_graph *graph, fv_error *err);

/*
 * Beyond that, it cuts off a last Resize to the input's size: the kernel that picks classes
 * enlarges scores as it goes.
 */
fv_status fv_trim_maps(fv_graph *graph, fv_error *err);

/* How the cells of an output will lie after fv_trim_maps(). */
fv_alignment fv_alignment_after_trim(const fv_graph *graph, const fv_value *output);

#endif
