/* Single elements of any type, and reports of bad ones. */
#ifndef FV_CUDA_KERNELS_ELEMENT_H
#define FV_CUDA_KERNELS_ELEMENT_H

#include "fovea/core.h"

typedef struct fv_typed {
    void *data; /* NULL for an absent operand */
    fv_dtype dtype;
} fv_typed;

/* With up to four axes. One of size 1 has stride 0, so that it broadcasts. */
typedef struct fv_strided {
    fv_typed elements;
    int strides[4];
} fv_strided;

typedef enum fv_fault_kind {
    FV_FAULT_INDEX,
    FV_FAULT_LENGTH,
    FV_FAULT_SAMPLES,
} fv_fault_kind;

/* A number in the data that a node cannot take. It lies in host memory, one for each stream. */
typedef struct fv_fault {
    const struct fv_node *node; /* NULL if there is none */
    fv_fault_kind kind;
    int bound;
    int64_t value;
} fv_fault;

/* What a kernel needs to report one. */
typedef struct fv_alarm {
    fv_fault *fault;
    const struct fv_node *node;
} fv_alarm;

#endif
