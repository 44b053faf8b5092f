#include "engine/context.h"
#include "fovea/report.h"
#include "tasks/task.h"

fv_status fv_task_inputs_for(fv_task *task, const fv_image *image, fv_arena *arena, fv_tensor **out,
                             fv_error *err)
{
    fv_result *result;
    FV_TRY(fv_task_run(task, &image, NULL, 1, &result, err));
    fv_result_destroy(result);
    return fv_context_fetch_inputs(task->context, arena, out, err);
}

fv_status fv_task_verify(fv_task *task, const fv_image *image, char **json, fv_error *err)
{
    *json = NULL;
    fv_arena arena = {0};
    const size_t count = fv_model_input_count(task->recipe->model);
    fv_tensor *inputs;
    fv_status status = fv_task_inputs_for(task, image, &arena, &inputs, err);
    if (status == FV_OK)
        status = fv_context_verify(task->context, inputs, count, json, err);
    fv_arena_free(&arena);
    return status;
}
