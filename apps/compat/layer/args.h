#ifndef COMPAT_ARGS_H
#define COMPAT_ARGS_H

#include "common/console.h"
#include "fovea/compat/args.h"

/* Fails if a flag of `sets` lacks its value. */
fv_status args_check(const fvc_args *args, unsigned sets, fv_error *err);

/* As fvc_args_number(), without the fraction. */
fv_status args_whole(const fvc_args *args, const char *name, int low, int high, int *value,
                     fv_error *err);

#endif
