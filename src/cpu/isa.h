/* The files of kernels/ are compiled once for each instruction set. What each copy offers. */
#ifndef FV_CPU_ISA_H
#define FV_CPU_ISA_H

#include "backend/tactic.h"

typedef struct fv_cpu_family {
    const fv_tactic *rows;
    int count;
} fv_cpu_family;

typedef struct fv_cpu_isa {
    const char *name;
    int lanes;
    const fv_cpu_family *const *families; /* ends with NULL */
    const struct fv_frame_kernels *frame;
} fv_cpu_isa;

/* The best that this processor and this build have, no better than $FOVEA_CPU_ISA. */
fv_status fv_cpu_choose_isa(const fv_cpu_isa **out, fv_error *err);

#endif
