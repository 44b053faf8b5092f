/* Results on standard output. */
#ifndef APPS_FINDINGS_H
#define APPS_FINDINGS_H

#include "fovea/media.h"

/* Both print a frame's lines together, whichever threads call them, and flush. */
fv_status print_json(const fv_sample *sample, fv_error *err);
fv_status print_findings(const fv_sample *sample, fv_task_kind kind, bool is_photo, fv_error *err);

#endif
