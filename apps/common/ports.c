#include "common/ports.h"

#include <stdio.h>
#include <string.h>

fv_status find_input(const fv_model *model, const char *name, size_t length, size_t *index,
                     fv_error *err)
{
    char names[sizeof err->message / 2] = "";
    for (*index = 0; *index < fv_model_input_count(model); ++*index) {
        const char *real = fv_model_input(model, *index)->name;
        if (strlen(real) == length && strncmp(real, name, length) == 0)
            return FV_OK;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s'%s'", used ? ", " : "", real);
    }
    return FAIL(err, FV_ERR_SHAPE, "the model has no input '%.*s'; it has %s", (int)length, name,
                *names ? names : "none");
}

int first_free_axis(const fv_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == FV_FREE_DIM)
            return axis;
    return shape->rank < 0 ? 0 : -1;
}
