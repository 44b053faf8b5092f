/* What the fuzz targets share. scripts/fuzz runs them, from what seeds/NAME.py generates. */
#ifndef FV_TESTS_FUZZ_SUPPORT_H
#define FV_TESTS_FUZZ_SUPPORT_H

#include "base/error.h"

/* Each target defines it, and returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * Called by libFuzzer. It silences the log, lowers the limits so that every input is quick, and
 * makes an empty folder, which is also the tuning cache's.
 */
int LLVMFuzzerInitialize(int *argc, char ***argv);

/* The absolute path of `name` in that folder. It holds for the life of the process. */
const char *fuzz_path(const char *name);

/* Writes the file `name` there, and returns fuzz_path(name). */
const char *fuzz_file(const char *name, const void *data, size_t size);

/* `data` with a NUL after it. The caller frees it. */
char *fuzz_text(const uint8_t *data, size_t size);

/* Whether `status` is FV_OK. It aborts on a failure that `err` does not explain. */
bool fuzz_ok(fv_status status, const fv_error *err);

#endif
