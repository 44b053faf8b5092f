/* The flags that describe a model. Each is a key of the description, which checks its value. */
#ifndef APPS_TASK_FLAGS_H
#define APPS_TASK_FLAGS_H

#include "common/flags.h"
#include "fovea/task.h"

extern const flag_group input_flags;   /* how photos are fed */
extern const flag_group decoder_flags; /* how any task reads the outputs */

/* For each task. */
extern const flag_group class_flags, clip_flags, object_flags, mask_flags, depth_flags, matte_flags;

/* As if the flag for `key` were given. Both strings must last as long as the program. */
void set_task_setting(const char *key, const char *value);

/* Likewise, unless it was given. */
void set_task_default(const char *key, const char *value);

/* What those flags say. It lasts as long as the program; `engine` is left to the caller. */
fv_task_options task_options(fv_task_kind kind);

/* Opens the model at `path` for a task, as those flags and the model's and engine's say. */
fv_status load_task(const char *path, fv_task_kind kind, fv_task **out, fv_error *err);

typedef struct task_list {
    fv_task *items[16];
    size_t count;
} task_list;

/* Likewise, for each device of a list such as "cuda:0,cuda:1". Free them even after a failure. */
fv_status load_tasks(const char *path, fv_task_kind kind, bool will_draw, task_list *out,
                     fv_error *err);
void free_tasks(task_list *tasks);

/* The first dimension of --shape, or 0. */
int shaped_batch(void);

#endif
