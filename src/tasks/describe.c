/* The description that a task would settle on, without the cost of its engine. */
#include "base/float_state.h"
#include "base/log.h"
#include "base/options.h"
#include "tasks/recipe.h"

static fv_status describe(const fv_model *model, const fv_task_options *options, fv_recipe **recipe,
                          fv_error *err)
{
    fv_error problem;
    const fv_status status = fv_recipe_create(model, options, recipe, &problem);
    /* With no task in mind, what is stated is worth keeping though no decoder stands out. */
    const bool is_open = status == FV_ERR_SHAPE && !options->kind && !(*recipe)->decoder;
    if (status != FV_OK && !is_open)
        return fv_fail(err, status, "%s", problem.message);

    fv_description *description = &(*recipe)->description;
    if (is_open)
        fv_log(FV_LOG_INFO, "no task stands out, so only what is stated is described");
    /* Nothing has shown that labels found beside the model are its own. */
    if (is_open && description->labels_were_found) {
        if (json_object_set(description->guessed, "labels", (json_t *)description->labels))
            return fv_out_of_memory(err);
        json_object_del(description->stated, "labels");
    }
    return options->kind
               ? fv_description_set(description, "task", fv_task_names[options->kind], err)
               : FV_OK;
}

fv_status fv_model_describe(const fv_model *model, const fv_task_options *given, char **json,
                            fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    *json = NULL;
    fv_task_options options;
    FV_TRY(fv_options_read(given, &options, sizeof options, err));
    fv_recipe *recipe = NULL;
    fv_status status = describe(model, &options, &recipe, err);
    if (status == FV_OK && !(*json = fv_description_dump(&recipe->description)))
        status = fv_out_of_memory(err);
    fv_recipe_release(recipe);
    return status;
}
