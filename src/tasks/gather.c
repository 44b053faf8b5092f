/* Where a description comes from. */
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "tasks/description.h"
#include "tasks/text.h"

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* "" or the path up to and including its last slash. NULL when out of memory. */
static const char *folder_of(fv_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return fv_arena_printf(arena, "%.*s", slash ? (int)(slash + 1 - path) : 0, path);
}

static const char *description_beside(fv_arena *arena, const char *model_path)
{
    const char *dot = strrchr(model_path, '.');
    const size_t stem = dot && !strchr(dot, '/') ? (size_t)(dot - model_path) : strlen(model_path);
    return fv_arena_printf(arena, "%.*s.fovea.json", (int)stem, model_path);
}

static fv_status read_file(fv_description *self, const char *path, fv_arena *arena, fv_error *err)
{
    const char *folder = folder_of(arena, path);
    if (!folder)
        return fv_out_of_memory(err);
    char *text = NULL;
    FV_TRY(fv_text_read(path, &text, err));
    const fv_status status = fv_description_parse(self, text, path, folder, err);
    fv_free(text);
    return status;
}

/* Nobody asked for this file, so one that cannot be used is no reason to stop. */
static fv_status adopt_file(fv_description *self, const char *key, const char *folder,
                            const char *name, fv_arena *arena, fv_error *err)
{
    const char *path = fv_arena_printf(arena, "%s%s", folder, name);
    if (!path)
        return fv_out_of_memory(err);
    fv_error problem;
    if (fv_description_has(self, key) || !exists(path) ||
        fv_description_set(self, key, path, &problem) == FV_OK)
        return FV_OK;
    if (problem.status == FV_ERR_MEMORY)
        return fv_out_of_memory(err);
    fv_log(FV_LOG_WARNING, "%s; going on without it", problem.message);
    return FV_OK;
}

static fv_status adopt_files(fv_description *self, const char *folder, fv_arena *arena,
                             fv_error *err)
{
    const bool had_labels = fv_description_has(self, "labels");
    FV_TRY(adopt_file(self, "labels", folder, "labels.txt", arena, err));
    FV_TRY(adopt_file(self, "labels", folder, "classes.txt", arena, err));
    self->labels_were_found = !had_labels && fv_description_has(self, "labels");
    return adopt_file(self, "colors", folder, "colors.txt", arena, err);
}

static fv_status gather(fv_description *self, const fv_model *model, const fv_task_options *options,
                        fv_arena *arena, fv_error *err)
{
    const char *folder = NULL, *config = options->config;
    if (model->path) {
        const char *beside = description_beside(arena, model->path);
        if (!(folder = folder_of(arena, model->path)) || !beside)
            return fv_out_of_memory(err);
        if (!config && exists(beside))
            config = beside;
        FV_TRY(fv_read_hugging_face(self, folder, err));
    }

    FV_TRY(fv_read_ultralytics(self, model, err));
    const char *embedded = fv_model_metadata(model, "fovea");
    if (embedded)
        FV_TRY(fv_description_parse(self, embedded, "the model's own description", NULL, err));
    if (config)
        FV_TRY(read_file(self, config, arena, err));
    for (size_t i = 0; i < options->setting_count; i++)
        FV_TRY(fv_description_set(self, options->settings[i].key, options->settings[i].value, err));

    return folder ? adopt_files(self, folder, arena, err) : FV_OK;
}

fv_status fv_description_gather(fv_description *self, const fv_model *model,
                                const fv_task_options *options, fv_error *err)
{
    fv_arena arena = {0};
    const fv_status status = gather(self, model, options, &arena, err);
    fv_arena_free(&arena);
    return status;
}
