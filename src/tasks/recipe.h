/* All that a task settles once. Its clones, histories and results share it, and keep it alive. */
#ifndef FV_TASKS_RECIPE_H
#define FV_TASKS_RECIPE_H

#include <pthread.h>

#include "image/draw.h"
#include "tasks/decoder.h"
#include "tasks/input.h"

typedef struct fv_block fv_block;

typedef struct fv_recipe {
    fv_model *model;
    fv_description description;
    fv_input input;
    fv_outputs outputs; /* as found without a run */
    const fv_decoder *decoder;
    bool takes_batches;

    int class_count; /* 0 if neither the outputs nor labels tell */
    const char **labels;
    int label_count; /* no fewer than the classes */
    int keypoint_count;
    const char **keypoint_names;
    int link_count;
    int (*links)[2]; /* pairs of keypoints, from 0 */

    /* A matte's. With neither, the background is transparent. */
    fv_colour background_colour;
    fv_image *background_image;
    bool will_draw;

    fv_engine *engine;
    fv_device *device;

    pthread_mutex_t lock; /* guards `spare_blocks` */
    fv_block *spare_blocks;
    fv_arena arena;
    _Atomic int references;
} fv_recipe;

/* Without an engine, a device or a background image. Release `*out` even on failure. */
fv_status fv_recipe_create(const fv_model *model, const fv_task_options *options, fv_recipe **out,
                           fv_error *err);
fv_recipe *fv_recipe_retain(const fv_recipe *recipe);
/* NULL is allowed. */
void fv_recipe_release(fv_recipe *recipe);

/* Fills in what nobody has said about the model, once its decoder is known. */
fv_status fv_recipe_guess(fv_recipe *recipe, const fv_match *match, bool normalises_itself,
                          fv_error *err);

/* Names the classes and the keypoints, and holds the description's lists to their counts. */
fv_status fv_recipe_name(fv_recipe *recipe, const fv_match *match, fv_error *err);

/* The class that a value of the key `ignore` means, or -1 for none. */
fv_status fv_recipe_find_ignored(const fv_recipe *recipe, const char *text, int *out,
                                 fv_error *err);

/* The links of the described skeleton, or of the usual one for this many keypoints. */
int fv_link_count(const fv_description *description, int keypoints);

#endif
