/* The parts that reports share. A JSON value is a new one, or NULL when out of memory. */
#ifndef FV_ENGINE_REPORT_REPORT_H
#define FV_ENGINE_REPORT_REPORT_H

#include "engine/json.h"
#include "engine/run/state.h"

/* The device, the inputs and the totals of a prepared context. */
json_t *fv_describe_plan(const fv_context *context);
json_t *fv_describe_step(const fv_step *step);
/* The model's layers behind a step, joined by " + ". */
json_t *fv_describe_layers(const fv_step *step);

const char *fv_tactic_name(const fv_step *step);
/* The index in the plan of `after[k]` of the step with this index. */
int fv_awaited_index(const fv_plan *plan, int step, int k);

/* The caller frees `*text`. */
fv_status fv_draw_plan(const fv_plan *plan, char **text, fv_error *err);

#endif
