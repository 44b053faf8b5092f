/* A model's inputs as the command line gives them: `[NAME=]VALUE`, unnamed ones in order. */
#ifndef APPS_INPUTS_H
#define APPS_INPUTS_H

#include "common/flags.h"
#include "fovea/task.h"

extern const flag_group shape_flags; /* --shape, --batch */

/* Whether the user gave any of `shape_flags`, or the model needs none. */
bool shapes_are_known(const fv_model *model);

/* What the description flags say, for a command whose --shape is that of `shape_flags`. */
fv_task_options shaped_task_options(const fv_model *model);

/* Prepares `context` for the declared shapes, as amended by `shape_flags`. */
fv_status prepare_shapes(const fv_model *model, fv_context *context, fv_error *err);

typedef struct tensor_list {
    fv_tensor *items;
    size_t count;
} tensor_list;

/* Reads a .npy file for each input. Call free_tensors() even after a failure. */
fv_status load_inputs(const fv_model *model, const text_list *arguments, tensor_list *out,
                      fv_error *err);
void free_tensors(tensor_list *tensors);

#endif
