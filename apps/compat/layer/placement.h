/* Where and how a network runs: --device, --precision and their kin. */
#ifndef COMPAT_PLACEMENT_H
#define COMPAT_PLACEMENT_H

#include "fovea/compat/args.h"
#include "fovea/task.h"

typedef struct placement {
    fv_engine_options options;
    char device[32]; /* which they point to */
    bool may_fall_back;
} placement;

fv_status placement_read(const fvc_args *args, placement *self, fv_error *err);

/* fv_task_create(), on another device if that is needed and allowed. `options` point to its own. */
fv_status placement_create_task(placement *self, const fv_model *model,
                                const fv_task_options *options, fv_task **out, fv_error *err);

#endif
