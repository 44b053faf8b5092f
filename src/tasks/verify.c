#include "engine/context.h"
#include "fovea/report.h"
#include "tasks/task.h"

/* Copies to the host what the last run fed the network. */
static fv_status fetch_inputs(fv_context *context, fv_tensor *inputs, size_t count, fv_arena *arena,
                              fv_error *err)
{
    fv_stream *stream = fv_context_stream(context);
    for (size_t i = 0; i < count; i++) {
        const fv_tensor fed = fv_context_input(context, i);
        const size_t size = fv_shape_bytes(&fed.shape, fed.dtype);
        inputs[i] =
            (fv_tensor){fed.dtype, FV_MEMORY_HOST, fed.shape, fv_arena_alloc(arena, size, 1)};
        if (!inputs[i].data)
            return fv_out_of_memory(err);
        FV_TRY(stream->ops->copy(stream, FV_TO_HOST, inputs[i].data, fed.data, size, err));
        FV_TRY(stream->ops->wait(stream, err));
    }
    return FV_OK;
}

fv_status fv_task_verify(fv_task *task, const fv_image *image, char **json, fv_error *err)
{
    *json = NULL;
    fv_result *result;
    FV_TRY(fv_task_run(task, &image, NULL, 1, &result, err));
    fv_result_destroy(result);

    fv_arena arena = {0};
    const size_t count = fv_model_input_count(task->recipe->model);
    fv_tensor *inputs = FV_ARENA_NEW(&arena, fv_tensor, count);
    fv_status status =
        inputs ? fetch_inputs(task->context, inputs, count, &arena, err) : fv_out_of_memory(err);
    if (status == FV_OK)
        status = fv_context_verify(task->context, inputs, count, json, err);
    fv_arena_free(&arena);
    return status;
}
