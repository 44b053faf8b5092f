#include "graph/op.h"

#include <string.h>

const fv_attr_def *fv_op_field(const fv_op_def *op, const char *name)
{
    FV_EACH_ATTR(field, op)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}
