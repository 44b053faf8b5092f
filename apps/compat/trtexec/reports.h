/* trtexec's reports, in the form of TensorRT 8.6. Each prints and exports what the options ask. */
#ifndef TRTEXEC_REPORTS_H
#define TRTEXEC_REPORTS_H

#include "inference.h"

fv_status report_times(const trace *self, fv_error *err);
fv_status report_layers(const session *self, fv_error *err);
fv_status report_profile(const session *self, fv_error *err);

#endif
