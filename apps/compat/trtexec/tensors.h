/* What goes into the network, and what comes out. */
#ifndef TRTEXEC_TENSORS_H
#define TRTEXEC_TENSORS_H

#include "setup.h"

/* One for each input, from --loadInputs or random. Call free_inputs() even after a failure. */
fv_status make_inputs(const session *self, fv_tensor **out, fv_error *err);
void free_inputs(const session *self, fv_tensor *inputs);

/* --dumpOutput and --exportOutput. */
fv_status report_outputs(const session *self, fv_error *err);

#endif
