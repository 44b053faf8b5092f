/*
 * PoseNet and BodyPix (Papandreou et al., 2018): heat maps, offsets from each cell to a keypoint,
 * and steps along a tree of limbs. A pose grows from a peak. The maps are coarse, and the walk is
 * serial, so the host does it. Planes of offsets and steps hold all y values, then all x values.
 */
#include <stdlib.h>

#include "tasks/batch.h"

/* Two keypoints of a kind this close, in pixels of the input, are the same one. */
#define SAME_RADIUS 20.0f

enum {
    HEAT,
    OFFSETS,
    FORWARD,
    BACKWARD,
    MAPS,
};

enum {
    POINTS = 17,
    LIMBS = POINTS - 1,
    REFINEMENTS = 2,
    MOST_POSES = 1000, /* each peak is compared with all of them */
};

/* Parent and child. */
static const int limbs[LIMBS][2] = {{0, 1},  {1, 3},  {0, 2},   {2, 4},   {0, 5}, {5, 7},
                                    {7, 9},  {5, 11}, {11, 13}, {13, 15}, {0, 6}, {6, 8},
                                    {8, 10}, {6, 12}, {12, 14}, {14, 16}};

typedef struct scene {
    fv_grid maps[MAPS];
    float stride[2];
    bool has_logits;
} scene;

typedef struct root {
    float score;
    int point, x, y;
} root;

static int role_of(const fv_output *output, int channels, const fv_match *match)
{
    if (channels == POINTS)
        return HEAT;
    if (channels == 2 * POINTS && !fv_is_named(output, "long"))
        return OFFSETS;
    if (channels != 2 * LIMBS)
        return -1;
    const bool is_backward = fv_is_named(output, "bwd") || fv_is_named(output, "backward");
    return is_backward || match->roles[FORWARD] ? BACKWARD : FORWARD;
}

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    fv_grid first = {0};
    for (int i = 0; i < outputs->count; i++) {
        const fv_grid grid = fv_output_grid(outputs, &outputs->at[i], 0);
        const int role = role_of(&outputs->at[i], grid.channels, match);
        if (role < 0 || match->roles[role])
            continue;
        first = first.channels ? first : grid;
        if (grid.width == first.width && grid.height == first.height)
            match->roles[role] = &outputs->at[i];
    }
    for (int role = HEAT; role < MAPS; role++)
        if (!match->roles[role])
            return FV_NO_FIT;
    match->classes = 1;
    match->keypoints = POINTS;
    match->activation = match->roles[HEAT]->origin == FV_ORIGIN_PROBABILITY ? "none" : "sigmoid";
    return FV_LIKELY;
}

static float score_at(const scene *self, int point, int x, int y)
{
    const float heat = fv_grid_at(&self->maps[HEAT], point, x, y);
    return self->has_logits ? fv_sigmoid(heat) : heat;
}

static fv_keypoint point_of_cell(const scene *self, int point, int x, int y)
{
    const fv_grid *offsets = &self->maps[OFFSETS];
    return (fv_keypoint){
        .x = (float)x * self->stride[0] + fv_grid_at(offsets, POINTS + point, x, y),
        .y = (float)y * self->stride[1] + fv_grid_at(offsets, point, x, y),
        .score = score_at(self, point, x, y),
    };
}

static void find_cell(const scene *self, const fv_keypoint *at, int *x, int *y)
{
    const fv_grid *heat = &self->maps[HEAT];
    *x = (int)fminf(fmaxf(roundf(at->x / self->stride[0]), 0), (float)(heat->width - 1));
    *y = (int)fminf(fmaxf(roundf(at->y / self->stride[1]), 0), (float)(heat->height - 1));
}

static void walk(const scene *self, int limb, int map, fv_keypoint *points)
{
    const int from = limbs[limb][map == BACKWARD], to = limbs[limb][map == FORWARD];
    if (!points[from].score || points[to].score)
        return;
    int x, y;
    fv_keypoint at = points[from];
    find_cell(self, &at, &x, &y);
    at.x += fv_grid_at(&self->maps[map], LIMBS + limb, x, y);
    at.y += fv_grid_at(&self->maps[map], limb, x, y);
    for (int i = 0; i < REFINEMENTS; i++) {
        find_cell(self, &at, &x, &y);
        at = point_of_cell(self, to, x, y);
    }
    find_cell(self, &at, &x, &y);
    at.score = score_at(self, to, x, y);
    points[to] = at;
}

static bool is_taken(const fv_result *result, int point, const fv_keypoint *at)
{
    for (size_t i = 0; i < result->count; i++) {
        const fv_keypoint *other = &result->entries[i].finding.keypoints[point];
        if (hypotf(other->x - at->x, other->y - at->y) <= SAME_RADIUS)
            return true;
    }
    return false;
}

static fv_status grow_pose(const scene *self, const root *seed, float threshold, fv_result *result,
                           fv_error *err)
{
    fv_keypoint points[POINTS] = {{0}};
    points[seed->point] = point_of_cell(self, seed->point, seed->x, seed->y);
    if (is_taken(result, seed->point, &points[seed->point]))
        return FV_OK;
    for (int limb = LIMBS - 1; limb >= 0; limb--)
        walk(self, limb, BACKWARD, points);
    for (int limb = 0; limb < LIMBS; limb++)
        walk(self, limb, FORWARD, points);

    float score = 0;
    for (int i = 0; i < POINTS; i++)
        score += is_taken(result, i, &points[i]) ? 0 : points[i].score / POINTS;
    if (!(score >= threshold))
        return FV_OK;
    return fv_result_add_pose(result, score, points) ? FV_OK : fv_out_of_memory(err);
}

static int compare_roots(const void *first, const void *second)
{
    const root *a = first, *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->y != b->y ? a->y - b->y : a->x != b->x ? a->x - b->x : a->point - b->point;
}

static size_t find_roots(const scene *self, float least, root *roots)
{
    const fv_grid *heat = &self->maps[HEAT];
    size_t count = 0;
    for (int y = 0; y < heat->height; y++) {
        for (int x = 0; x < heat->width; x++) {
            for (int point = 0; point < POINTS; point++) {
                const float score = score_at(self, point, x, y);
                if (score >= least && fv_grid_is_peak(heat, point, x, y, 1))
                    roots[count++] = (root){score, point, x, y};
            }
        }
    }
    qsort(roots, count, sizeof *roots, compare_roots);
    return count;
}

/* A power of two; with an input of stride * n + 1 pixels, the map has n + 1 cells. */
static float stride_of(int side, int cells)
{
    return exp2f(roundf(log2f((float)side / (float)cells)));
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    const fv_description *description = batch->description;
    fv_output outputs[MAPS];
    for (int role = HEAT; role < MAPS; role++)
        FV_TRY(fv_batch_download(batch, role, &outputs[role], err));
    const fv_grid heat = fv_output_grid(&batch->outputs, &outputs[HEAT], 0);
    root *roots =
        FV_ARENA_NEW(&batch->arena, root, (size_t)heat.width * (size_t)heat.height * POINTS);
    if (!roots)
        return fv_out_of_memory(err);

    scene self = {
        .stride = {stride_of(batch->outputs.width, heat.width),
                   stride_of(batch->outputs.height, heat.height)},
        .has_logits = description->activation == FV_ACTIVATION_SIGMOID,
    };
    for (int image = 0; image < batch->count; image++) {
        fv_result *result = batch->results[image];
        for (int role = HEAT; role < MAPS; role++)
            self.maps[role] = fv_output_grid(&batch->outputs, &outputs[role], image);
        const size_t count = find_roots(&self, (float)description->peak_threshold, roots);
        for (size_t i = 0; i < count && result->count < MOST_POSES; i++)
            FV_TRY(grow_pose(&self, &roots[i], (float)description->threshold, result, err));
    }
    return FV_OK;
}

const fv_decoder fv_decoder_posenet = {
    .name = "posenet",
    .kind = FV_TASK_POSE,
    .expects = "maps of 17 (heat), 34 (offsets) and twice 32 (steps) channels",
    .defaults = FV_DEFAULTS(FV_NORMALISE("rgb", "1", "127.5", "127.5"), {"resize", "letterbox"},
                            {"peak_threshold", "0.5"}, {"threshold", "0.3"}),
    .default_side = 641,
    .labels_keypoints = true,
    .sole_label = "person",
    .match = match,
    .decode = decode,
};
