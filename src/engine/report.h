/* The parts that reports share. Each gives a new JSON value, or NULL when out of memory. */
#ifndef FV_ENGINE_REPORT_H
#define FV_ENGINE_REPORT_H

#include "engine/json.h"
#include "engine/state.h"

/* The device, the inputs and the totals of a prepared context. */
json_t *fv_describe_plan(const fv_context *context);
json_t *fv_describe_step(const fv_step *step);
/* The model's layers behind a step, joined by " + ". */
json_t *fv_describe_layers(const fv_step *step);

const char *fv_tactic_name(const fv_step *step);

#endif
