/* Takes photos and video through a task, and prints and saves what it finds. */
#ifndef APPS_TASK_RUN_H
#define APPS_TASK_RUN_H

#include "common/flags.h"
#include "fovea/task.h"

typedef struct task_request {
    text_list outputs;
    const char *map_path; /* NULL, or as for a `destination` */
    bool as_json;
    int batch; /* 0 is a frame of each stream */
} task_request;

/* The first operand is the model. An input that fails is named, and the others still run. */
fv_status run_task(fv_task_kind kind, const task_request *request, const text_list *operands,
                   fv_error *err);

#endif
