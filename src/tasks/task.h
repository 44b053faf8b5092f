#ifndef FV_TASKS_TASK_H
#define FV_TASKS_TASK_H

#include "tasks/batch.h"

struct fv_task {
    fv_recipe *recipe;
    fv_description description; /* a shallow copy of the recipe's, for fv_task_set() to change */
    fv_context *context;
    fv_workspace workspace;
    bool takes_batches; /* until the network has shown otherwise */
};

/* Runs `image`, and gives a copy on the host of each input that the network got. */
fv_status fv_task_inputs_for(fv_task *task, const fv_image *image, fv_arena *arena, fv_tensor **out,
                             fv_error *err);

#endif
