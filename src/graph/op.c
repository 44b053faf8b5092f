#include "graph/op.h"

#include <string.h>

const fv_attr_def *fv_op_field(const fv_op_def *op, const char *name)
{
    for (const fv_attr_def *field = op->fields; field && field->name; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}
