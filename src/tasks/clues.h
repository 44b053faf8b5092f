/* What the two ends of a specialised graph give away about how to feed it and read it. */
#ifndef FV_TASKS_CLUES_H
#define FV_TASKS_CLUES_H

#include "tasks/outputs.h"

/* Whether the first thing done to `input` only makes sense for pixels from 0 to 255. */
bool fv_normalises_itself(const fv_value *input);

fv_origin fv_origin_of(const fv_value *value);

#endif
