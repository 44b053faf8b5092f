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

typedef struct matching {
    bool takes_confirmed, takes_lost; /* tracks */
    bool takes_strong;                /* or else weak boxes; a strong one's score weighs in */
    float least_similarity;
} matching;

typedef struct pairings {
    fv_pairing *at;
    size_t count, capacity;
} pairings;

static fv_status add_pairing(pairings *list, fv_pairing pairing, fv_error *err)
{
    if (list->count == list->capacity) {
        fv_pairing *grown = reallocarray(list->at, 2 * list->count + 64, sizeof *grown);
        if (!grown)
            return fv_out_of_memory(err);
        *list = (pairings){grown, list->count, 2 * list->count + 64};
    }
    list->at[list->count++] = pairing;
    return FV_OK;
}

/* Lists the entries that suit a track, with what each pair gains over leaving both alone. */
static fv_status list_pairings(const matching *pass, const fv_track *track, int row,
                               const fv_sightings *frame, pairings *list, fv_error *err)
{
    if (track->entry >= 0 || (track->id != 0) != pass->takes_confirmed ||
        (track->frames_lost && !pass->takes_lost))
        return FV_OK;
    const fv_filter *f = track->filters;
    const float down = f[HEIGHT].value / 2, across = down * f[ASPECT].value;
    const float expected[4] = {f[X].value - across, f[Y].value - down, f[X].value + across,
                               f[Y].value + down};

    const int count = fv_box_index_search(&frame->index, expected);
    for (int i = 0; i < count; i++) {
        const int entry = frame->index.found[i];
        const fv_finding *finding = &frame->result->entries[entry].finding;
        if (frame->is_taken[entry] || finding->class_id != track->class_id ||
            (finding->score > frame->threshold) != pass->takes_strong)
            continue;
        const float weight = pass->takes_strong ? fminf(finding->score, 1) : 1;
        const float gain = fv_box_iou(expected, finding->box) * weight - pass->least_similarity;
        if (gain > 0 && isfinite(gain))
            FV_TRY(add_pairing(list, (fv_pairing){row, entry, gain}, err));
    }
    return FV_OK;
}

static fv_status match_pass(const matching *pass, fv_tracker *tracker, fv_sightings *frame,
                            pairings *list, fv_error *err)
{
    list->count = 0;
    for (int t = 0; t < tracker->count; t++)
        FV_TRY(list_pairings(pass, &tracker->tracks[t], t, frame, list, err));
    if (!list->count)
        return FV_OK;
    int *entry_of = FV_ARENA_NEW(&frame->arena, int, (size_t)tracker->count);
    if (!entry_of)
        return fv_out_of_memory(err);
    FV_TRY(fv_assign_sparse(list->at, list->count, tracker->count, (int)frame->result->count,
                            entry_of, err));

    for (int t = 0; t < tracker->count; t++) {
        if (entry_of[t] < 0)
            continue;
        fv_track_see(&tracker->tracks[t], frame, entry_of[t]);
        correct(&tracker->tracks[t]);
        fv_track_confirm(tracker, &tracker->tracks[t]);
    }
    return FV_OK;
}

static fv_status match(fv_tracker *tracker, fv_sightings *frame, fv_error *err)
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

    pairings list = {0};
    fv_status status = FV_OK;
    for (size_t i = 0; i < sizeof passes / sizeof *passes && status == FV_OK; i++)
        status = match_pass(&passes[i], tracker, frame, &list, err);
    free(list.at);

    for (int i = 0; i < (int)frame->result->count && status == FV_OK; i++) {
        if (frame->is_taken[i] || frame->result->entries[i].finding.score <= frame->threshold)
            continue;
        fv_track *track = fv_track_start(tracker, frame, i);
        start_filters(track);
        /* Later ones must be seen twice; here nothing could have been. */
        if (!tracker->has_begun)
            fv_track_confirm(tracker, track);
    }
    return status;
}

const fv_tracking_method fv_bytetrack = {.match = match, .patience = 30};
