/* Outputs that become the caller's own: lent where they lie if that can be, and else copied. */
#include <stdlib.h>
#include <string.h>

#include "engine/run/state.h"

/* Less than this is copied in no time. */
#define LEAST_BYTES_TO_LEND 4096

typedef struct taken {
    fv_taken_output output;
    fv_loan *loan;
    fv_blob *blob;
} taken;

/* The tail makes its results anew in each run, though one may be a constant or another result. */
static fv_blob *unshared_blob(const fv_runner *runner, size_t index)
{
    const fv_value *value = runner->plan->graph->outputs[index].value;
    fv_blob *blob = fv_value_has_shape(value) ? NULL : runner->on_host[value->id].blob;
    return blob && !fv_blob_is_shared(blob) ? blob : NULL;
}

static bool lend(fv_context *context, size_t index, taken *to)
{
    fv_mirror *mirror = &context->mirrors[index];
    fv_blob *blob = unshared_blob(&context->runner, index);
    mirror->gets_taken = true;
    if (blob)
        to->blob = fv_blob_retain(blob);
    else if (mirror->loan && fv_loan_lend(mirror->loan))
        to->loan = mirror->loan;
    return to->blob || to->loan;
}

fv_status fv_context_take_output(fv_context *context, size_t index, fv_taken_output **out,
                                 fv_error *err)
{
    *out = NULL;
    fv_tensor tensor;
    FV_TRY(fv_context_output(context, index, FV_MEMORY_HOST, &tensor, err));
    taken *made = malloc(sizeof *made);
    if (!made)
        return fv_out_of_memory(err);
    *made = (taken){{tensor}};

    const size_t size = fv_shape_bytes(&tensor.shape, tensor.dtype);
    if (size < LEAST_BYTES_TO_LEND || !lend(context, index, made)) {
        if (!(made->blob = fv_blob_create(size))) {
            free(made);
            return fv_out_of_memory(err);
        }
        made->output.tensor.data = fv_blob_data(made->blob);
        if (size > 0)
            memcpy(made->output.tensor.data, tensor.data, size);
    }
    *out = &made->output;
    return FV_OK;
}

void fv_taken_output_destroy(fv_taken_output *output)
{
    taken *held = (taken *)output;
    if (!held)
        return;
    fv_loan_release(held->loan);
    fv_blob_release(held->blob);
    free(held);
}
