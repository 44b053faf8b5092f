#ifndef FV_CPU_OPERAND_H
#define FV_CPU_OPERAND_H

#include "backend/stored.h"
#include "backend/tactic.h"

/* An operand whose axes of size 1 have stride 0, to broadcast. `data` is NULL if it is absent. */
typedef struct fv_cpu_operand {
    void *data;
    fv_view view;
} fv_cpu_operand;

static inline fv_cpu_operand fv_cpu_operand_of(const fv_step *step, void *const *buffers,
                                               const fv_value *value)
{
    if (!value)
        return (fv_cpu_operand){0};
    fv_cpu_operand made = {fv_step_address(step, buffers, value), fv_stored_view(value)};
    for (int axis = 0; axis < value->shape.rank; axis++)
        made.view.strides[axis] *= value->shape.dims[axis] > 1;
    return made;
}

#endif
