/* TensorRT's calibration caches: a header, and then lines of "TENSOR: SCALE". */
#ifndef FV_TASKS_CALIBRATION_CACHE_H
#define FV_TASKS_CALIBRATION_CACHE_H

#include "graph/graph.h"
#include "graph/ranges.h"

/* It is refused if it names no tensor inside `graph`. */
fv_status fv_calibration_cache_read(const char *path, const fv_graph *graph, fv_arena *arena,
                                    fv_ranges *out, fv_error *err);

#endif
