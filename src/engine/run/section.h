/* Runs a Section on the device, in pieces of a fixed number of rows. */
#ifndef FV_ENGINE_RUN_SECTION_H
#define FV_ENGINE_RUN_SECTION_H

#include "engine/run/runner.h"

/*
 * `inputs` are on the host where the node's have no shape; the rest are read where they lie.
 * Fills `outputs` as fv_node_evaluate() does, unless `*is_done` is false: then the Section cannot
 * be planned for such inputs, and is left to its reference.
 */
fv_status fv_run_section(fv_runner *runner, const fv_node *node, fv_value *const *inputs,
                         fv_value *outputs, bool *is_done, fv_error *err);

/* Lets go of all that the runner has made for its Sections. */
void fv_free_sections(fv_runner *runner);

#endif
