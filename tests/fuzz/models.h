/* What every model target does with its file. */
#ifndef FV_TESTS_FUZZ_MODELS_H
#define FV_TESTS_FUZZ_MODELS_H

#include "fovea/model.h"
#include "fuzz/support.h"
#include "fuzz/wire.h"

/*
 * Loads the model at `path`, builds it and runs it on the CPU. A hash of `input` picks what else is
 * done: a batch, other shapes, other outputs, INT8, the reports, the references, or saving it.
 */
void fuzz_model(const char *path, const fv_model_options *options, fuzz_bytes input);

/* Writes the input's outermost field `number` as the file `name`, and returns its path. */
const char *fuzz_part_file(const char *name, fuzz_bytes input, unsigned number);

#endif
