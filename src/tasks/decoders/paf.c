/*
 * Part affinity fields (Cao et al., 2017), as trt_pose gives them: a heat map for each keypoint,
 * and for each link a field, y then x, that points along it. Peaks are paired link by link, and
 * each connected group is a pose. The maps are coarse, so the host does it.
 */
#include "tasks/assign.h"
#include "tasks/batch.h"

enum {
    HEAT,
    FIELDS,
};

enum {
    MOST_PEAKS = 100, /* of one keypoint */
    PEAK_RADIUS = 2,
    LINK_SAMPLES = 7,
};

typedef struct peak {
    float x, y; /* in cells */
    float score;
    bool is_used;
} peak;

/* Which peak at the other end each peak of a link's two keypoints is paired with, or -1. */
typedef int pairing[2][MOST_PEAKS];

typedef struct scene {
    const fv_recipe *recipe;
    fv_grid heat, fields;
    float least;
    peak (*peaks)[MOST_PEAKS]; /* for each keypoint */
    int *peak_counts;
    pairing *pairings; /* for each link */
    float *gains;
    int *queue; /* of peaks, as keypoint * MOST_PEAKS + index */
    fv_keypoint *points;
} scene;

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    for (int first = 0; outputs->count == 2 && first < 2; first++) {
        match->roles[HEAT] = &outputs->at[first];
        match->roles[FIELDS] = &outputs->at[1 - first];
        const fv_grid heat = fv_output_grid(outputs, match->roles[HEAT], 0);
        const fv_grid fields = fv_output_grid(outputs, match->roles[FIELDS], 0);
        match->classes = 1;
        match->keypoints = heat.channels;
        if (heat.channels > 1 && heat.width == fields.width && heat.height == fields.height &&
            fields.channels == 2 * fv_link_count(outputs->description, heat.channels))
            return FV_LIKELY;
    }
    return FV_NO_FIT;
}

static int mirror(int index, int size)
{
    const int inside = index < 0 ? -index : index >= size ? 2 * size - 2 - index : index;
    return inside >= 0 && inside < size ? inside : 0;
}

/* The centroid of the window around a cell. */
static peak refine(const fv_grid *heat, int point, int x, int y)
{
    float sum = 0, sum_x = 0, sum_y = 0;
    for (int v = y - PEAK_RADIUS; v <= y + PEAK_RADIUS; v++) {
        for (int u = x - PEAK_RADIUS; u <= x + PEAK_RADIUS; u++) {
            const float weight =
                fv_grid_at(heat, point, mirror(u, heat->width), mirror(v, heat->height));
            sum += weight;
            sum_x += weight * (float)u;
            sum_y += weight * (float)v;
        }
    }
    const peak found = {sum_x / sum + 0.5f, sum_y / sum + 0.5f, fv_grid_at(heat, point, x, y)};
    return isfinite(found.x + found.y) ? found
                                       : (peak){(float)x + 0.5f, (float)y + 0.5f, found.score};
}

static void find_peaks(scene *self, int point)
{
    const fv_grid *heat = &self->heat;
    int count = 0;
    for (int y = 0; y < heat->height; y++)
        for (int x = 0; x < heat->width && count < MOST_PEAKS; x++)
            if (fv_grid_at(heat, point, x, y) >= self->least &&
                fv_grid_is_peak(heat, point, x, y, PEAK_RADIUS))
                self->peaks[point][count++] = refine(heat, point, x, y);
    self->peak_counts[point] = count;
}

/* How well the link's field points from `a` to `b`. */
static float affinity(const fv_grid *fields, int link, const peak *a, const peak *b)
{
    const float dx = b->x - a->x, dy = b->y - a->y;
    float sum = 0;
    for (int i = 0; i < LINK_SAMPLES; i++) {
        const float along = (float)i / (LINK_SAMPLES - 1);
        const float x = a->x + dx * along, y = a->y + dy * along;
        if (x >= 0 && x < (float)fields->width && y >= 0 && y < (float)fields->height)
            sum += dy * fv_grid_at(fields, 2 * link, (int)x, (int)y) +
                   dx * fv_grid_at(fields, 2 * link + 1, (int)x, (int)y);
    }
    const float mean = sum / (hypotf(dx, dy) + 1e-5f) / LINK_SAMPLES;
    return isfinite(mean) ? mean : 0;
}

static fv_status pair_peaks(scene *self, int link, fv_error *err)
{
    const int from = self->recipe->links[link][0], to = self->recipe->links[link][1];
    const int rows = self->peak_counts[from], columns = self->peak_counts[to];
    int *forward = self->pairings[link][0], *backward = self->pairings[link][1];
    for (int a = 0; a < rows; a++)
        for (int b = 0; b < columns; b++)
            self->gains[a * columns + b] =
                affinity(&self->fields, link, &self->peaks[from][a], &self->peaks[to][b]);
    FV_TRY(fv_assign(self->gains, rows, columns, forward, err));

    for (int b = 0; b < columns; b++)
        backward[b] = -1;
    for (int a = 0; a < rows; a++) {
        if (forward[a] >= 0 && self->gains[a * columns + forward[a]] > self->least)
            backward[forward[a]] = a;
        else
            forward[a] = -1;
    }
    return FV_OK;
}

static void enqueue(scene *self, int point, int index, int *length)
{
    if (index >= 0 && !self->peaks[point][index].is_used) {
        self->peaks[point][index].is_used = true;
        self->queue[(*length)++] = point * MOST_PEAKS + index;
    }
}

/* Fills `points` with all that is linked to one peak, in pixels of the input. */
static void gather_pose(scene *self, int first_point, int first_index, const fv_outputs *outputs)
{
    const fv_recipe *recipe = self->recipe;
    int length = 0;
    for (int point = 0; point < recipe->keypoint_count; point++)
        self->points[point] = (fv_keypoint){0};
    enqueue(self, first_point, first_index, &length);
    for (int next = 0; next < length; next++) {
        const int point = self->queue[next] / MOST_PEAKS, index = self->queue[next] % MOST_PEAKS;
        const peak *at = &self->peaks[point][index];
        self->points[point] = (fv_keypoint){
            .x = at->x * (float)outputs->width / (float)self->heat.width,
            .y = at->y * (float)outputs->height / (float)self->heat.height,
            .score = at->score,
        };
        for (int link = 0; link < recipe->link_count; link++)
            for (int end = 0; end < 2; end++)
                if (recipe->links[link][end] == point)
                    enqueue(self, recipe->links[link][1 - end], self->pairings[link][end][index],
                            &length);
    }
}

static fv_status decode_image(scene *self, const fv_outputs *outputs, fv_result *result,
                              fv_error *err)
{
    const int point_count = self->recipe->keypoint_count;
    const int fewest = self->recipe->description.raw ? 1 : 2;
    for (int point = 0; point < point_count; point++)
        find_peaks(self, point);
    for (int link = 0; link < self->recipe->link_count; link++)
        FV_TRY(pair_peaks(self, link, err));

    for (int point = 0; point < point_count; point++) {
        for (int index = 0; index < self->peak_counts[point]; index++) {
            gather_pose(self, point, index, outputs);
            int found = 0;
            float score = 0;
            for (int i = 0; i < point_count; i++) {
                found += self->points[i].score > 0;
                score += self->points[i].score / (float)point_count;
            }
            if (found >= fewest && isfinite(score) &&
                !fv_result_add_pose(result, score, self->points))
                return fv_out_of_memory(err);
        }
    }
    return FV_OK;
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    fv_output heat, fields;
    FV_TRY(fv_batch_download(batch, HEAT, &heat, err));
    FV_TRY(fv_batch_download(batch, FIELDS, &fields, err));
    const fv_recipe *recipe = batch->recipe;
    const size_t points = (size_t)recipe->keypoint_count;
    scene self = {
        .recipe = recipe,
        .least = (float)batch->description->threshold,
        .peaks = fv_arena_alloc(&batch->arena, points, sizeof *self.peaks),
        .peak_counts = FV_ARENA_NEW(&batch->arena, int, points),
        .pairings = FV_ARENA_NEW(&batch->arena, pairing, (size_t)recipe->link_count),
        .gains = FV_ARENA_NEW(&batch->arena, float, MOST_PEAKS *MOST_PEAKS),
        .queue = FV_ARENA_NEW(&batch->arena, int, points *MOST_PEAKS),
        .points = FV_ARENA_NEW(&batch->arena, fv_keypoint, points),
    };
    if (!self.peaks || !self.peak_counts || !self.pairings || !self.gains || !self.queue ||
        !self.points)
        return fv_out_of_memory(err);

    for (int image = 0; image < batch->count; image++) {
        self.heat = fv_output_grid(&batch->outputs, &heat, image);
        self.fields = fv_output_grid(&batch->outputs, &fields, image);
        FV_TRY(decode_image(&self, &batch->outputs, batch->results[image], err));
    }
    return FV_OK;
}

const fv_decoder fv_decoder_paf = {
    .name = "paf",
    .kind = FV_TASK_POSE,
    .expects = "heat maps [N,K,H,W], and fields [N,2L,H,W] for the L links of --skeleton",
    .defaults = FV_DEFAULTS(FV_NORMALISE_IMAGENET, {"threshold", "0.15"}),
    .default_side = 224,
    .labels_keypoints = true,
    .sole_label = "person",
    .match = match,
    .decode = decode,
};
