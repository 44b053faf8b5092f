/* One run of the network, as its decoder sees it. */
#ifndef FV_TASKS_BATCH_H
#define FV_TASKS_BATCH_H

#include "tasks/result.h"

/* Device memory that a task keeps between runs, and grows as needed. */
typedef struct fv_slab {
    void *data;
    size_t size;
} fv_slab;

typedef struct fv_workspace {
    fv_slab pixels, candidates, scratch, answers, painted, anchors;
    float (*host_anchors)[4];
    fv_size anchors_for; /* the input's size when they were made */
    int anchor_count;
} fv_workspace;

struct fv_batch {
    fv_recipe *recipe;
    const fv_description *description; /* the task's own, with this run's thresholds */
    fv_context *context;
    fv_stream *stream;
    fv_workspace *workspace;
    fv_outputs outputs; /* on the device, and not ready until the stream has been waited for */
    fv_match match;

    int count; /* a model with a fixed batch may have more `outputs.images`, which are idle */
    fv_history *const *histories; /* NULL, or one or NULL for each image */
    fv_pixels *pixels;            /* on the device */
    fv_placement *placements;
    fv_result **results;
    fv_size box_unit; /* of the findings' boxes, in pixels of the input */

    fv_arena arena; /* for this run only */
};

/* Says that the decoder's boxes are fractions of the input. */
static inline void fv_batch_use_fractions(fv_batch *batch)
{
    batch->box_unit = (fv_size){batch->outputs.width, batch->outputs.height};
}

/* Growing loses the contents, and first waits for the stream. */
fv_status fv_slab_reserve(fv_slab *slab, fv_stream *stream, size_t size, fv_error *err);
void fv_slab_free(fv_slab *slab, fv_device *device);
void fv_workspace_free(fv_workspace *workspace, fv_device *device);

/* Hands the stream all that fills the prepared context's inputs from the batch's `images`. */
fv_status fv_batch_feed(fv_batch *batch, const fv_image *const *images, fv_error *err);

/* Waits for the run, and copies the output in `role` to the host, as float32. */
fv_status fv_batch_download(fv_batch *batch, int role, fv_output *out, fv_error *err);

/*
 * For a kernel whose output the host reads: takes a block of `size` bytes, and says where the
 * kernel is to write. fv_batch_bring() then fills the block, by the stream's next wait.
 */
fv_status fv_batch_target(fv_batch *batch, fv_slab *slab, size_t size, fv_block **block,
                          void **target, fv_error *err);
fv_status fv_batch_bring(fv_batch *batch, fv_block *block, const void *target, fv_error *err);

/* Fills in anchors, as in fv_collect_job, for all rows of all heads. */
typedef void fv_anchor_fn(const fv_batch *batch, float (*anchors)[4]);

/* Places a finding's keypoints from its row's extras, and its anchor if it has one. */
typedef void fv_keypoint_fn(const fv_batch *batch, const float *extras, const float *anchor,
                            fv_keypoint *keypoints);

/* A detector whose rows are scored, decoded and suppressed on the device. */
typedef struct fv_detector {
    /* Without their thresholds, anchors, row bases and lists. */
    const fv_collect_job *heads;
    int head_count;
    fv_anchor_fn *anchors; /* optional */
    int extra_count;
    fv_keypoint_fn *keypoints; /* optional */
} fv_detector;

fv_status fv_batch_detect(fv_batch *batch, const fv_detector *detector, fv_error *err);

/* Writes an anchor for each cell of a grid, at its corner and as large as it. Returns the count. */
int fv_grid_anchors(const fv_outputs *outputs, int stride, float (*anchors)[4]);

/* How the description's activation applies to a row of scores. */
fv_score_kind fv_batch_score_kind(const fv_batch *batch);

/* For boxes that need no suppression: adds one to an image's result if it scores well enough. */
fv_status fv_batch_add_box(fv_batch *batch, int image, float class_id, float score,
                           const float box[4], fv_error *err);

/* Resamples the map in role 0 to each image's size. `job` holds the mode and what goes with it. */
fv_status fv_batch_resample(fv_batch *batch, fv_resample_job job, fv_error *err);

#endif
