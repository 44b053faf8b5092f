/*
 * Prints what a model finds in a photo.
 *
 *     cc examples/detect.c -Iinclude -Lbuild -lfovea -Wl,-rpath,$PWD/build -o detect
 *     ./detect model.onnx photo.jpg
 */
#include <stdio.h>

#include <fovea/fovea.h>

static void print_findings(const fv_result *result)
{
    for (size_t i = 0; i < fv_result_count(result); i++) {
        const fv_finding *found = fv_result_finding(result, i);
        printf("%s %.2f at (%.0f, %.0f) to (%.0f, %.0f)\n", found->label, found->score,
               found->box[0], found->box[1], found->box[2], found->box[3]);
    }
}

static fv_status run_photo(fv_task *task, const fv_image *photo, fv_result **result, fv_error *err)
{
    return fv_task_run(task, &photo, NULL, 1, result, err);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL PHOTO\n", argv[0]);
        return 2;
    }

    fv_error err;
    fv_model *model = NULL;
    fv_task *task = NULL;
    fv_image *photo = NULL;
    fv_result *result = NULL;
    bool ok = fv_model_load(argv[1], NULL, &model, &err) == FV_OK &&
              fv_task_create(model, NULL, &task, &err) == FV_OK &&
              fv_image_load(argv[2], &photo, &err) == FV_OK &&
              run_photo(task, photo, &result, &err) == FV_OK;
    if (ok)
        print_findings(result);
    else
        fprintf(stderr, "%s\n", err.message);

    fv_result_destroy(result);
    fv_image_destroy(photo);
    fv_task_destroy(task);
    fv_model_destroy(model);
    return ok ? 0 : 1;
}
