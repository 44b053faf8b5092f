/*
 * Between reals and 8-bit levels, as passes see it: no plan and no file holds these. Their
 * attributes are an fv_levels.
 */
#ifndef FV_OPS_CONVERT_LEVELS_H
#define FV_OPS_CONVERT_LEVELS_H

#include "base/levels.h"
#include "graph/graph.h"

extern const fv_op_def fv_op_to_levels; /* float32 to uint8 */
extern const fv_op_def fv_op_to_reals;  /* uint8 to float32 */

#endif
