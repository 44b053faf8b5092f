#include "tasks/result.h"

#include <stdlib.h>

#include "base/float_state.h"

fv_result *fv_result_create(const fv_recipe *recipe, int width, int height)
{
    fv_result *result = calloc(1, sizeof *result);
    if (!result)
        return NULL;
    result->recipe = fv_recipe_retain(recipe);
    result->width = width;
    result->height = height;
    pthread_mutex_init(&result->lock, NULL);
    return result;
}

void fv_result_destroy(fv_result *result)
{
    if (!result)
        return;
    fv_block_return(result->map_block);
    fv_block_return(result->painted);
    fv_recipe_release(result->recipe);
    pthread_mutex_destroy(&result->lock);
    fv_arena_free(&result->arena);
    free(result->entries);
    free(result);
}

static bool reserve(fv_result *result, size_t capacity)
{
    fv_entry *entries = reallocarray(result->entries, capacity, sizeof *entries);
    if (!entries)
        return false;
    result->entries = entries;
    result->capacity = capacity;
    return true;
}

fv_finding *fv_result_add(fv_result *result, int class_id, float score)
{
    const fv_recipe *recipe = result->recipe;
    const char *label = class_id < recipe->label_count
                            ? recipe->labels[class_id]
                            : fv_arena_printf(&result->arena, "class %d", class_id);
    if (!label || (result->count == result->capacity && !reserve(result, 2 * result->count + 8)))
        return NULL;
    fv_entry *entry = &result->entries[result->count];
    *entry = (fv_entry){.finding = {.class_id = class_id, .label = label, .score = score}};
    entry->serial = result->count++;
    return &entry->finding;
}

fv_keypoint *fv_result_add_keypoints(fv_result *result, fv_finding *finding)
{
    const fv_recipe *recipe = result->recipe;
    const size_t count = (size_t)recipe->keypoint_count;
    fv_keypoint *keypoints = finding ? FV_ARENA_NEW(&result->arena, fv_keypoint, count) : NULL;
    if (!keypoints)
        return NULL;
    for (size_t i = 0; i < count; i++)
        keypoints[i].name = recipe->keypoint_names[i];
    finding->keypoints = keypoints;
    finding->keypoint_count = count;
    return keypoints;
}

fv_finding *fv_result_add_pose(fv_result *result, float score, const fv_keypoint *points)
{
    fv_finding *finding = fv_result_add(result, 0, score);
    fv_keypoint *keypoints = fv_result_add_keypoints(result, finding);
    if (!keypoints)
        return NULL;

    float *box = finding->box;
    bool is_first = true;
    for (size_t i = 0; i < finding->keypoint_count; i++) {
        keypoints[i] = (fv_keypoint){keypoints[i].name, points[i].x, points[i].y, points[i].score};
        if (points[i].score > 0) {
            box[0] = is_first ? points[i].x : fminf(box[0], points[i].x);
            box[1] = is_first ? points[i].y : fminf(box[1], points[i].y);
            is_first = false;
            box[2] = fmaxf(box[2], points[i].x);
            box[3] = fmaxf(box[3], points[i].y);
        }
    }
    return finding;
}

static int compare_entries(const void *first, const void *second)
{
    const fv_entry *a = first, *b = second;
    if (a->finding.score != b->finding.score)
        return a->finding.score > b->finding.score ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

void fv_result_rank(fv_result *result, int top)
{
    if (result->count > 1)
        qsort(result->entries, result->count, sizeof *result->entries, compare_entries);
    if (top && result->count > (size_t)top)
        result->count = (size_t)top;
}

/* It rounds once, so a fraction of a stretched photo gives just its product with the size. */
static float unplace(const fv_placement *placement, int axis, double position)
{
    return (float)((position - placement->shift[axis]) * placement->pixels[axis] /
                   placement->scaled[axis]);
}

/* Returns whether any of the box is left. */
static bool clip_box(const fv_result *result, float box[4])
{
    for (int i = 0; i < 4; i++)
        box[i] = fminf(fmaxf(box[i], 0), (float)(i % 2 ? result->height : result->width));
    return box[0] < box[2] && box[1] < box[3];
}

static bool is_finite(const fv_finding *finding)
{
    const float *box = finding->box;
    return isfinite((double)box[0] + box[1] + box[2] + box[3] + finding->score);
}

static void unplace_finding(const fv_placement *placement, fv_size unit, fv_finding *finding)
{
    for (int i = 0; i < 4; i++)
        finding->box[i] =
            unplace(placement, i % 2, (double)finding->box[i] * (i % 2 ? unit.height : unit.width));
    for (size_t i = 0; i < finding->keypoint_count; i++) {
        fv_keypoint *point = (fv_keypoint *)&finding->keypoints[i];
        const float x = unplace(placement, 0, point->x), y = unplace(placement, 1, point->y);
        const bool found = point->score > 0 && isfinite(x + y + point->score);
        *point =
            found ? (fv_keypoint){point->name, x, y, point->score} : (fv_keypoint){point->name};
    }
}

void fv_result_unplace(fv_result *result, const fv_placement *placement, fv_size unit)
{
    size_t kept = 0;
    for (size_t i = 0; i < result->count; i++) {
        fv_finding *finding = &result->entries[i].finding;
        unplace_finding(placement, unit, finding);
        const bool is_shown = result->recipe->description.raw || clip_box(result, finding->box) ||
                              result->recipe->decoder->kind == FV_TASK_POSE;
        if (is_shown && is_finite(finding))
            result->entries[kept++] = result->entries[i];
    }
    result->count = kept;
}

bool fv_result_expect_shares(fv_result *result)
{
    return reserve(result, FV_MASK_CLASSES);
}

static void count_shares(fv_result *result)
{
    FV_DEFAULT_FLOAT_STATE;
    const uint8_t *mask = result->map.data;
    const size_t pixels = (size_t)fv_shape_count(&result->map.shape);
    /* Neighbours are mostly alike, and would all wait for one counter. */
    uint32_t counts[4][FV_MASK_CLASSES] = {{0}};
    for (size_t i = 0; i < pixels; i++)
        counts[i % 4][mask[i]]++;
    for (int id = 0; id < FV_MASK_CLASSES; id++) {
        const uint32_t count = counts[0][id] + counts[1][id] + counts[2][id] + counts[3][id];
        if (count)
            fv_result_add(result, id, (float)((double)count / (double)pixels));
    }
    fv_result_rank(result, 0);
}

size_t fv_result_count(const fv_result *result)
{
    if (result->recipe->decoder->kind == FV_TASK_SEGMENT) {
        fv_result *lazy = (fv_result *)result;
        pthread_mutex_lock(&lazy->lock);
        if (!lazy->has_shares)
            count_shares(lazy);
        lazy->has_shares = true;
        pthread_mutex_unlock(&lazy->lock);
    }
    return result->count;
}

const fv_finding *fv_result_finding(const fv_result *result, size_t index)
{
    return index < fv_result_count(result) ? &result->entries[index].finding : NULL;
}

const fv_tensor *fv_result_map(const fv_result *result)
{
    return result->map_block ? &result->map : NULL;
}

fv_map_summary fv_result_summarise(const fv_result *result)
{
    const int64_t count = fv_shape_count(&result->map.shape);
    const float *depths = result->map.data;
    const uint8_t *alphas = result->map.data;
    float low = INFINITY, high = -INFINITY;
    double sum = 0;
    int64_t finite = 0;
    for (int64_t i = 0; i < count; i++) {
        const float value = result->map.dtype == FV_F32 ? depths[i] : (float)alphas[i] / 255;
        if (isfinite(value)) {
            low = value < low ? value : low;
            high = value > high ? value : high;
            sum += value;
            finite++;
        }
    }
    return finite ? (fv_map_summary){low, high, (float)(sum / (double)finite)}
                  : (fv_map_summary){0};
}
