/* A stream's own thread: it draws and writes the frames in order, and keeps their statistics. */
#include "base/arith.h"
#include "base/log.h"
#include "media/pipeline.h"

enum {
    REMEMBERED_FRAMES = 32 /* about so many make up a mean */
};

typedef struct costs {
    double draw, write;
} costs;

static bool wants_picture(const fv_lane *lane)
{
    for (size_t i = 0; i < lane->sink_count; i++)
        if (fv_sink_wants_picture(lane->sinks[i], lane->index))
            return true;
    return false;
}

static fv_status draw_and_write(const fv_lane *lane, const fv_sample *sample, costs *spent,
                                fv_error *err)
{
    const fv_pipeline_options *options = &lane->crew->pipeline->options;
    const double start = fv_now();
    fv_image *picture = NULL;
    if (wants_picture(lane))
        FV_TRY(fv_result_draw(sample->result, sample->image, &picture, err));
    spent->draw = fv_now() - start;

    fv_sample drawn = *sample;
    drawn.image = picture ? picture : sample->image;
    fv_status status = FV_OK;
    for (size_t i = 0; i < lane->sink_count && status == FV_OK; i++)
        status = fv_sink_write(lane->sinks[i], &drawn, err);
    fv_image_destroy(picture);
    if (status == FV_OK && options->deliver)
        status = options->deliver(options->user, sample, err);
    spent->write = fv_now() - start - spent->draw;
    return status;
}

static void deliver(const fv_lane *lane, const fv_parcel *parcel, costs *spent)
{
    fv_pipeline *pipeline = lane->crew->pipeline;
    const fv_pipeline_options *options = &pipeline->options;
    if (parcel->is_fatal) {
        fv_pipeline_fail(pipeline, &parcel->problem);
    } else if (parcel->problem.status && options->problem) {
        options->problem(options->user, lane->index, &parcel->problem);
    } else if (parcel->problem.status) {
        fv_log(FV_LOG_WARNING, "%s", parcel->problem.message);
    } else {
        fv_error failure = {.message = "a frame could not be delivered"};
        failure.status = draw_and_write(lane, &parcel->sample, spent, &failure);
        if (failure.status == FV_ERR_END)
            fv_pipeline_stop(pipeline);
        else if (failure.status != FV_OK)
            fv_pipeline_fail(pipeline, &failure);
    }
}

static void blend(double *mean, double value, int64_t count)
{
    *mean += (value - *mean) / (double)fv_min(count, REMEMBERED_FRAMES);
}

static void count(fv_lane *lane, const fv_parcel *parcel, costs spent)
{
    fv_stream_stats *stats = &lane->stats;
    if (parcel->problem.status) {
        stats->failures += !parcel->is_fatal;
        return;
    }
    const double now = fv_now();
    const int64_t frames = ++stats->frames;
    if (frames > 1)
        blend(&lane->period, now - lane->last_delivery, frames - 1);
    lane->last_delivery = now;
    /* The first run also makes the plan, which would swamp the means for a long while. */
    const int64_t weight = frames > parcel->batch ? frames - parcel->batch : 1;
    blend(&stats->batch, parcel->batch, weight);
    blend(&stats->wait_ms, 1e3 * (parcel->started - parcel->arrived), weight);
    blend(&stats->infer_ms, 1e3 * (parcel->finished - parcel->started), weight);
    blend(&stats->draw_ms, 1e3 * spent.draw, weight);
    blend(&stats->write_ms, 1e3 * spent.write, weight);
    blend(&stats->delay_ms, 1e3 * (now - parcel->arrived), weight);
}

/* The next frame, which stays under way; NULL at the end. */
static fv_parcel *await_frame(fv_lane *lane)
{
    fv_pipeline *pipeline = lane->crew->pipeline;
    for (;; pthread_cond_wait(&lane->changed, &pipeline->lock)) {
        fv_parcel *next = lane->under_way.first;
        if (next && next->is_done)
            return next;
        const fv_stock stock = fv_source_stock(lane->source);
        if (!next && (pipeline->failure.status || (stock.has_ended && !stock.count)))
            return NULL;
    }
}

/* Waits for the frame's time. `*origin` is when time 0 was, and slips whenever a frame is late. */
static void keep_pace(fv_lane *lane, const fv_sample *sample, double *origin)
{
    fv_pipeline *pipeline = lane->crew->pipeline;
    const double slack = 0.05, longest_gap = 5, now = fv_now();
    const double early = *origin + sample->time - now;
    if (early < -slack || early > longest_gap)
        *origin = now - sample->time;
    while (!pipeline->is_stopping &&
           fv_cond_wait_until(&lane->changed, &pipeline->lock, *origin + sample->time))
        continue;
}

void *fv_lane_deliver(void *user)
{
    fv_lane *lane = user;
    fv_pipeline *pipeline = lane->crew->pipeline;
    double origin = -INFINITY;
    pthread_mutex_lock(&pipeline->lock);
    for (fv_parcel *parcel; (parcel = await_frame(lane));) {
        if (lane->is_paced && parcel->sample.has_time)
            keep_pace(lane, &parcel->sample, &origin);
        const bool is_wanted = !pipeline->failure.status;
        costs spent = {0};
        pthread_mutex_unlock(&pipeline->lock);
        if (is_wanted)
            deliver(lane, parcel, &spent);

        pthread_mutex_lock(&pipeline->lock);
        if (is_wanted)
            count(lane, parcel, spent);
        const bool was_full = lane->under_way.count > lane->crew->room - lane->crew->batch;
        fv_parcels_take(&lane->under_way);
        pthread_mutex_unlock(&pipeline->lock);
        if (was_full)
            pthread_cond_signal(&lane->crew->changed);
        fv_parcel_destroy(parcel);
        pthread_mutex_lock(&pipeline->lock);
    }
    lane->stats.has_ended = true;
    pipeline->open_lanes--;
    pthread_cond_broadcast(&pipeline->changed);
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}
