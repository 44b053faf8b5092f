/*
 * ByteTrack (Zhang et al., 2022): tracks are predicted, matched with the strong boxes, and then
 * with the weak ones, which are often objects that something hides in part. The noise of its
 * Kalman filter is diagonal, so that splits exactly into four filters of one quantity.
 */
#include <stdlib.h>

#include "tasks/assign.h"
#include "tasks/track.h"

enum {
    X,
    Y,
    ASPECT,
    HEIGHT,
};

/* Standard deviations. */
typedef struct noise {
    float value, speed, measurement;
} noise;

static noise noise_of(int quantity, float height)
{
    if (quantity == ASPECT)
        return (noise){1e-2f, 1e-5f, 1e-1f};
    return (noise){height / 20, height / 160, height / 20};
}

static float square(float x)
{
    return x * x;
}

static float measure(const float box[4], int quantity)
{
    const float height = fmaxf(box[3] - box[1], 1);
    return quantity == HEIGHT   ? height
           : quantity == ASPECT ? (box[2] - box[0]) / height
                                : (box[quantity] + box[quantity + 2]) / 2;
}

static void start_filters(fv_track *track)
{
    for (int q = X; q <= HEIGHT; q++) {
        const noise spread = noise_of(q, measure(track->box, HEIGHT));
        track->filters[q] = (fv_filter){
            .value = measure(track->box, q),
            .value_variance = square(spread.value * (q == ASPECT ? 1 : 2)),
            .speed_variance = square(spread.speed * (q == ASPECT ? 1 : 10)),
        };
    }
}

static void predict(fv_track *track)
{
    const float height = track->filters[HEIGHT].value;
    /* A box that shrank as its object went behind something must not go on shrinking. */
    if (track->frames_lost)
        track->filters[HEIGHT].speed = 0;
    for (int q = X; q <= HEIGHT; q++) {
        fv_filter *f = &track->filters[q];
        const noise spread = noise_of(q, height);
        f->value += f->speed;
        f->value_variance += 2 * f->covariance + f->speed_variance + square(spread.value);
        f->covariance += f->speed_variance;
        f->speed_variance += square(spread.speed);
    }
}

static void correct(fv_track *track)
{
    const float height = track->filters[HEIGHT].value;
    for (int q = X; q <= HEIGHT; q++) {
        fv_filter *f = &track->filters[q];
        const float total = f->value_variance + square(noise_of(q, height).measurement);
        const float value_gain = f->value_variance / total, speed_gain = f->covariance / total;
        const float surprise = measure(track->box, q) - f->value;
        f->value += value_gain * surprise;
        f->speed += speed_gain * surprise;
        f->speed_variance -= speed_gain * f->covariance;
        f->covariance *= 1 - value_gain;
        f->value_variance *= 1 - value_gain;
    }
}

static float expected_overlap(const fv_track *track, const fv_finding *finding)
{
    const fv_filter *f = track->filters;
    const float down = f[HEIGHT].value / 2, across = down * f[ASPECT].value;
    const float box[4] = {f[X].value - across, f[Y].value - down, f[X].value + across,
                          f[Y].value + down};
    return finding->class_id == track->class_id ? fv_box_iou(box, finding->box) : 0;
}

typedef struct matching {
    bool takes_confirmed, takes_lost; /* tracks */
    bool takes_strong;                /* or else weak boxes; a strong one's score weighs in */
    float least_similarity;
} matching;

/* What a pair gains over leaving both alone; 0 if they are not to be paired. */
static float gain(const matching *pass, const fv_track *track, const fv_finding *finding,
                  float threshold)
{
    if (track->entry >= 0 || (track->id != 0) != pass->takes_confirmed ||
        (track->frames_lost && !pass->takes_lost) ||
        (finding->score > threshold) != pass->takes_strong)
        return 0;
    const float weight = pass->takes_strong ? fminf(finding->score, 1) : 1;
    return fmaxf(expected_overlap(track, finding) * weight - pass->least_similarity, 0);
}

static fv_status match_pass(const matching *pass, fv_tracker *tracker, const fv_result *result,
                            float threshold, bool *is_taken, fv_arena *arena, fv_error *err)
{
    const size_t rows = (size_t)tracker->count, columns = result->count;
    float *gains = FV_ARENA_NEW(arena, float, rows *columns + 1);
    int *entry_of = FV_ARENA_NEW(arena, int, rows + 1);
    if (!gains || !entry_of)
        return fv_out_of_memory(err);
    for (size_t t = 0; t < rows; t++)
        for (size_t e = 0; e < columns; e++)
            if (!is_taken[e])
                gains[t * columns + e] =
                    gain(pass, &tracker->tracks[t], &result->entries[e].finding, threshold);
    FV_TRY(fv_assign(gains, (int)rows, (int)columns, entry_of, err));

    for (size_t t = 0; t < rows; t++) {
        fv_track *track = &tracker->tracks[t];
        if (entry_of[t] < 0 || gains[t * columns + (size_t)entry_of[t]] == 0)
            continue;
        fv_track_see(track, result, entry_of[t], is_taken);
        correct(track);
        if (!track->id)
            track->id = ++tracker->last_id;
    }
    return FV_OK;
}

static fv_status match(fv_tracker *tracker, const fv_result *result, float threshold,
                       bool *is_taken, fv_error *err)
{
    static const matching passes[] = {
        {.takes_confirmed = true,
         .takes_lost = true,
         .takes_strong = true,
         .least_similarity = 0.2f},
        {.takes_confirmed = true, .least_similarity = 0.5f},
        {.takes_strong = true, .least_similarity = 0.3f},
    };
    for (int i = 0; i < tracker->count; i++)
        predict(&tracker->tracks[i]);

    fv_arena arena = {0};
    fv_status status = FV_OK;
    for (size_t i = 0; i < sizeof passes / sizeof *passes && status == FV_OK; i++)
        status = match_pass(&passes[i], tracker, result, threshold, is_taken, &arena, err);
    fv_arena_free(&arena);

    for (int i = 0; i < (int)result->count && status == FV_OK; i++) {
        if (is_taken[i] || result->entries[i].finding.score <= threshold)
            continue;
        fv_track *track = fv_track_start(tracker, result, i, is_taken);
        start_filters(track);
        /* Later ones must be seen twice; here nothing could have been. */
        if (!tracker->has_begun)
            track->id = ++tracker->last_id;
    }
    return status;
}

const fv_tracking_method fv_bytetrack = {.match = match, .patience = 30};
