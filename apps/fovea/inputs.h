/* A model's inputs as the command line gives them: `[NAME=]VALUE`, unnamed ones in order. */
#ifndef APPS_INPUTS_H
#define APPS_INPUTS_H

#include "common/flags.h"
#include "fovea/engine.h"

extern const flag_group shape_flags; /* --shape, --batch */

/* Whether the user gave any of `shape_flags`, or the model needs none. */
bool shapes_are_known(const fv_model *model);

/* The dimensions in the first --shape, or NULL. */
const char *first_given_shape(void);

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
