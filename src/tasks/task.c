/* Making tasks. Running them is in run.c. */
#include "tasks/task.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/float_state.h"
#include "base/options.h"
#include "engine/context.h"
#include "tasks/palette.h"
#include "tasks/text.h"
#include "tasks/trim.h"

static fv_status open_background(fv_recipe *recipe, fv_error *err)
{
    const char *background = recipe->description.background;
    if (!background || recipe->decoder->kind != FV_TASK_MATTE)
        return FV_OK;
    if (recipe->description.background_is_file)
        return fv_image_load(background, &recipe->background_image, err);
    json_t *colour = fv_parse_colour(background);
    if (!colour)
        return fv_out_of_memory(err);
    recipe->background_colour = fv_colour_from_json(colour);
    json_decref(colour);
    return FV_OK;
}

static fv_status open_engine(fv_recipe *recipe, const fv_engine_options *options, fv_error *err)
{
    fv_engine *whole = NULL;
    FV_TRY(fv_engine_create(recipe->model, options, &whole, err));
    fv_rewrite_fn *rewrite = recipe->decoder->kind != FV_TASK_SEGMENT ? fv_dequantise_outputs
                             : recipe->description.raw                ? fv_make_maps_real
                                                                      : fv_trim_maps;
    const fv_status status = fv_engine_derive(whole, rewrite, &recipe->engine, err);
    fv_engine_destroy(whole);
    return status;
}

static fv_status start(const fv_recipe *recipe, const fv_description *description, fv_task **out,
                       fv_error *err)
{
    fv_context *context = NULL;
    FV_TRY(fv_context_create(recipe->engine, &context, err));
    if (!(*out = malloc(sizeof **out))) {
        fv_context_destroy(context);
        return fv_out_of_memory(err);
    }
    **out = (fv_task){
        .recipe = fv_recipe_retain(recipe),
        .description = *description,
        .context = context,
        .takes_batches = recipe->takes_batches,
    };
    return FV_OK;
}

static fv_status create(const fv_model *model, const fv_task_options *options, fv_recipe **made,
                        fv_task **out, fv_error *err)
{
    FV_TRY(fv_recipe_create(model, options, made, err));
    fv_recipe *recipe = *made;
    fv_description_log(&recipe->description);
    FV_TRY(open_background(recipe, err));
    FV_TRY(open_engine(recipe, options->engine, err));
    FV_TRY(start(recipe, &recipe->description, out, err));
    recipe->device = fv_context_stream((*out)->context)->device;
    return FV_OK;
}

fv_status fv_task_create(const fv_model *model, const fv_task_options *given, fv_task **out,
                         fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    *out = NULL;
    fv_task_options options;
    FV_TRY(fv_options_read(given, &options, sizeof options, err));
    fv_recipe *recipe = NULL;
    const fv_status status = create(model, &options, &recipe, out, err);
    fv_recipe_release(recipe);
    return status;
}

fv_status fv_task_clone(const fv_task *task, fv_task **out, fv_error *err)
{
    *out = NULL;
    return start(task->recipe, &task->description, out, err);
}

void fv_task_destroy(fv_task *task)
{
    if (!task)
        return;
    fv_workspace_free(&task->workspace, task->recipe->device);
    fv_context_destroy(task->context);
    fv_recipe_release(task->recipe);
    free(task);
}

fv_task_kind fv_task_get_kind(const fv_task *task)
{
    return task->recipe->decoder->kind;
}

const fv_engine *fv_task_engine(const fv_task *task)
{
    return task->recipe->engine;
}

const char *fv_task_label(const fv_task *task, int class_id)
{
    const fv_recipe *recipe = task->recipe;
    return class_id >= 0 && class_id < recipe->class_count ? recipe->labels[class_id] : NULL;
}

fv_status fv_task_set(fv_task *task, const char *key, const char *value, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    if (!key || !value)
        return fv_fail(err, FV_ERR_ARGUMENT, "a setting's key or value is NULL");
    if (strcasecmp(key, "ignore") == 0)
        return fv_recipe_find_ignored(task->recipe, value, &task->description.ignored_class, err);
    return fv_description_adjust(&task->description, key, value, err);
}

static void return_block(void *block)
{
    fv_block_return(block);
}

fv_status fv_task_create_image(const fv_task *task, int width, int height, fv_pixel_format format,
                               fv_image **out, fv_error *err)
{
    *out = NULL;
    fv_frame frame;
    size_t bytes = 0;
    fv_block *block = NULL;
    FV_TRY(fv_frame_describe(width, height, format, &frame, &bytes, err));
    FV_TRY(fv_block_take(task->recipe, bytes, &block, err));
    if (!(*out = malloc(sizeof **out))) {
        fv_block_return(block);
        return fv_out_of_memory(err);
    }
    fv_frame_place(&frame, memset(block->data, 0, bytes));
    **out = (fv_image){frame, return_block, block, task->recipe->device};
    return FV_OK;
}
