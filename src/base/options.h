#ifndef FV_BASE_OPTIONS_H
#define FV_BASE_OPTIONS_H

#include "base/error.h"

/*
 * Copies a caller's option struct, which starts with its own size, into ours. Fields that an
 * older caller lacks become zero; a newer caller's are refused unless they are zero.
 */
fv_status fv_options_read(const void *given, void *ours, size_t our_size, fv_error *err);

/* The other way: fills as much of a caller's struct as its size says that it has. */
void fv_options_write(const void *ours, size_t our_size, void *theirs);

#endif
