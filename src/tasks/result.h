#ifndef FV_TASKS_RESULT_H
#define FV_TASKS_RESULT_H

#include "tasks/blocks.h"

/* A finding, with what only its picture shows. */
typedef struct fv_entry {
    fv_finding finding;
    const fv_point *trail; /* where its track has been, oldest first */
    int trail_length;
    size_t serial; /* keeps the order of equal scores */
} fv_entry;

struct fv_result {
    fv_recipe *recipe;
    int width, height;
    fv_entry *entries;
    size_t count, capacity;

    fv_tensor map;
    fv_block *map_block;
    fv_block *painted; /* the image under its mask as dense RGB, if the device made that */

    /* Counting a mask's classes takes the host longer than a GPU took to make it, so it waits. */
    pthread_mutex_t lock;
    bool has_shares;

    fv_arena arena;
};

/* NULL when out of memory, as for all that follow. */
fv_result *fv_result_create(const fv_recipe *recipe, int width, int height);

/* The finding has its label and zeros. It moves when another is added. */
fv_finding *fv_result_add(fv_result *result, int class_id, float score);

/* Gives `finding` the recipe's keypoints, named but not found. */
fv_keypoint *fv_result_add_keypoints(fv_result *result, fv_finding *finding);

/* A finding of class 0 with these keypoints, in a box that spans those that were found. */
fv_finding *fv_result_add_pose(fv_result *result, float score, const fv_keypoint *points);

/* Best first, and no more than `top` unless that is 0. */
void fv_result_rank(fv_result *result, int top);

/*
 * Moves boxes and keypoints from the network's input to the image. Unless they are to stay
 * raw, boxes are clipped, and those outside it go. So do findings that are not finite. `unit` is
 * as in fv_batch.
 */
void fv_result_unplace(fv_result *result, const fv_placement *placement, fv_size unit);

/* Makes room to list the classes of a mask. */
bool fv_result_expect_shares(fv_result *result);

/* fv_result_json(), with the frame's `time` unless that is NULL. */
fv_status fv_result_json_at(const fv_result *result, const char *source, int64_t frame,
                            const double *time, char **json, fv_error *err);

typedef struct fv_map_summary {
    float low, high, mean;
} fv_map_summary;

/* Of the finite values of a depth map, or of a matte as fractions. */
fv_map_summary fv_result_summarise(const fv_result *result);

#endif
