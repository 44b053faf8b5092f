/* Putting a pipeline together, and what other threads may ask of it. */
#include "media/pipeline.h"

#include <stdlib.h>

#include "base/arith.h"
#include "base/float_state.h"
#include "base/limits.h"
#include "base/options.h"

#define DEFAULT_WAIT_MS 10

static fv_status read_options(const fv_pipeline_options *given, fv_pipeline_options *out,
                              fv_error *err)
{
    FV_TRY(fv_options_read(given, out, sizeof *out, err));
    if (out->batch < 0 || out->workers < 0 || out->workers > FV_LIMIT_WORKERS ||
        !(out->wait_ms >= 0))
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "a pipeline cannot have a batch of %d, a wait of %g ms or %d workers (at "
                       "most %d)",
                       out->batch, out->wait_ms, out->workers, FV_LIMIT_WORKERS);
    if (out->wait_ms == 0)
        out->wait_ms = DEFAULT_WAIT_MS;
    return FV_OK;
}

static fv_status add_crews(fv_pipeline *self, fv_task *const *tasks, size_t count, fv_error *err)
{
    self->crews = FV_ARENA_NEW(&self->arena, fv_crew, count);
    self->lanes = FV_ARENA_NEW(&self->arena, fv_lane *, FV_LIMIT_STREAMS);
    if (!self->crews || !self->lanes)
        return fv_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        fv_crew *crew = &self->crews[self->crew_count++];
        crew->pipeline = self;
        fv_cond_init(&crew->changed);
        FV_TRY(fv_task_clone(tasks[i], &crew->task, err));
        const fv_description *description = &crew->task->description;
        crew->has_memory = description->track || description->smoothing > 0 ||
                           crew->task->recipe->input.frame_axis;
    }
    return FV_OK;
}

fv_status fv_pipeline_create(fv_task *const *tasks, size_t task_count,
                             const fv_pipeline_options *given, fv_pipeline **out, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    *out = NULL;
    fv_pipeline_options options;
    FV_TRY(read_options(given, &options, err));
    if (task_count == 0 || task_count > FV_LIMIT_STREAMS)
        return fv_fail(err, FV_ERR_ARGUMENT, "a pipeline cannot have %zu tasks", task_count);
    fv_pipeline *self = calloc(1, sizeof *self);
    if (!self)
        return fv_out_of_memory(err);
    self->options = options;
    pthread_mutex_init(&self->lock, NULL);
    fv_cond_init(&self->changed);

    const fv_status status = add_crews(self, tasks, task_count, err);
    if (status == FV_OK)
        *out = self;
    else
        fv_pipeline_destroy(self);
    return status;
}

static void wake(void *user)
{
    fv_lane *lane = user;
    pthread_mutex_t *lock = &lane->crew->pipeline->lock;
    pthread_mutex_lock(lock);
    const bool has_ended = fv_source_stock(lane->source).has_ended;
    pthread_mutex_unlock(lock);
    pthread_cond_signal(&lane->crew->changed);
    if (has_ended)
        pthread_cond_signal(&lane->changed);
}

static fv_source_state state_of(fv_source *source)
{
    fv_source_state state = {.size = sizeof state};
    fv_source_get_state(source, &state);
    return state;
}

fv_status fv_pipeline_check_size(size_t streams, fv_error *err)
{
    if (streams > FV_LIMIT_STREAMS)
        return fv_fail(err, FV_ERR_LIMIT,
                       "the pipeline is past the limit of %d streams, which cannot be raised",
                       FV_LIMIT_STREAMS);
    return FV_OK;
}

fv_status fv_pipeline_add(fv_pipeline *pipeline, fv_source *source, fv_sink *const *sinks,
                          size_t sink_count, fv_error *err)
{
    const fv_source_state state = state_of(source);
    if (pipeline->has_started)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s: the pipeline has started", state.name);
    FV_TRY(fv_pipeline_check_size((size_t)pipeline->lane_count + 1, err));
    for (size_t i = 0; i < sink_count; i++) {
        if (sinks[i]->is_taken && (!sinks[i]->ops->is_shared || sinks[i]->copy))
            return fv_fail(err, FV_ERR_ARGUMENT, "%s needs an output of its own", state.name);
        if (sinks[i]->ops->check_stream)
            FV_TRY(sinks[i]->ops->check_stream(pipeline->lane_count, err));
    }

    fv_lane *lane = FV_ARENA_NEW(&pipeline->arena, fv_lane, 1);
    if (!lane || !(lane->sinks = FV_ARENA_NEW(&pipeline->arena, fv_sink *, sink_count + 1)))
        return fv_out_of_memory(err);
    lane->crew = &pipeline->crews[pipeline->lane_count % pipeline->crew_count];
    lane->index = pipeline->lane_count;
    lane->source = source;
    fv_cond_init(&lane->changed);
    if (!fv_source_listen(source, &(fv_listener){wake, lane}))
        return fv_fail(err, FV_ERR_ARGUMENT, "%s is in a pipeline already", state.name);

    for (; lane->sink_count < sink_count; lane->sink_count++) {
        fv_sink *sink = lane->sinks[lane->sink_count] = sinks[lane->sink_count];
        sink->is_taken = true;
        lane->is_paced |= sink->is_watched && fv_source_is_file(source);
    }
    lane->crew->lane_count++;
    lane->crew->has_live_lane |= state.is_live;
    pipeline->lanes[pipeline->lane_count++] = lane;
    return FV_OK;
}

/* On a GPU one batch uploads, one runs, and one is read back. Shared memory needs no upload. */
static int default_workers(const fv_device *device)
{
    return device->is_host ? 1 : device->is_integrated ? 2 : 3;
}

static fv_status plan_crew(fv_pipeline *self, int index, fv_error *err)
{
    const fv_pipeline_options *options = &self->options;
    fv_crew *crew = &self->crews[index];
    const int workers =
        options->workers ? options->workers : default_workers(crew->task->recipe->device);
    /* A stream with a memory is in one batch at a time, so each worker needs streams of its own. */
    const int64_t usual = fv_div_up(crew->lane_count, crew->has_memory ? workers : 1);
    crew->batch = (int)fv_min(options->batch ? options->batch : usual, FV_LIMIT_BATCH);
    crew->lanes = FV_ARENA_NEW(&self->arena, fv_lane *, (size_t)crew->lane_count);
    crew->workers = FV_ARENA_NEW(&self->arena, fv_thread, (size_t)workers);
    if (!crew->lanes || !crew->workers)
        return fv_out_of_memory(err);
    crew->worker_count = workers;

    /* A stream's share of each batch that runs, and of the one that is being delivered. */
    const int share = (int)fv_div_up(crew->batch, crew->lane_count);
    crew->room = share * (workers + 1);
    const double patience = crew->batch > 1 ? 2e-3 * options->wait_ms : 0;
    for (int i = 0; i < crew->lane_count; i++) {
        fv_lane *lane = crew->lanes[i] = self->lanes[i * self->crew_count + index];
        fv_source_listen(lane->source, &(fv_listener){wake, lane, share, patience});
    }
    return FV_OK;
}

static void attach_sinks(const fv_pipeline *self, fv_pipeline *to)
{
    for (int i = 0; i < self->lane_count; i++)
        for (fv_sink **sink = self->lanes[i]->sinks; *sink; sink++)
            if ((*sink)->ops->attach)
                (*sink)->ops->attach(*sink, to, i);
}

static fv_status start_all(fv_pipeline *self, fv_error *err)
{
    const int busy_crews = (int)fv_min(self->crew_count, self->lane_count);
    for (int i = 0; i < busy_crews; i++)
        FV_TRY(plan_crew(self, i, err));
    for (int i = 0; i < self->lane_count; i++) {
        fv_lane *lane = self->lanes[i];
        FV_TRY(fv_source_start(lane->source, err));
        pthread_mutex_lock(&self->lock);
        const fv_status status = fv_thread_start(&lane->thread, fv_lane_deliver, lane, err);
        self->open_lanes += status == FV_OK;
        pthread_mutex_unlock(&self->lock);
        FV_TRY(status);
    }
    for (fv_crew *crew = self->crews; crew < self->crews + busy_crews; crew++)
        for (int i = 0; i < crew->worker_count; i++)
            FV_TRY(fv_thread_start(&crew->workers[i], fv_crew_work, crew, err));
    return FV_OK;
}

fv_status fv_pipeline_start(fv_pipeline *pipeline, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    if (pipeline->has_started)
        return fv_fail(err, FV_ERR_ARGUMENT, "the pipeline has started already");
    pipeline->has_started = true;
    attach_sinks(pipeline, pipeline);
    fv_error failure;
    if (start_all(pipeline, &failure) == FV_OK)
        return FV_OK;
    fv_pipeline_fail(pipeline, &failure);
    return fv_fail(err, failure.status, "%s", failure.message);
}

fv_status fv_pipeline_wait(fv_pipeline *pipeline, double timeout, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    if (!pipeline->has_started)
        return fv_fail(err, FV_ERR_ARGUMENT, "the pipeline has not started");
    const double deadline = fv_deadline(timeout);
    pthread_mutex_lock(&pipeline->lock);
    while (pipeline->open_lanes &&
           fv_cond_wait_until(&pipeline->changed, &pipeline->lock, deadline))
        continue;
    fv_status status = FV_OK;
    if (pipeline->open_lanes)
        status = fv_fail(err, FV_ERR_TIMEOUT, "%d streams still run", pipeline->open_lanes);
    else if (pipeline->failure.status)
        status = fv_fail(err, pipeline->failure.status, "%s", pipeline->failure.message);
    pthread_mutex_unlock(&pipeline->lock);
    return status;
}

void fv_pipeline_stop(fv_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_stopping = true;
    pthread_mutex_unlock(&pipeline->lock);
    for (int i = 0; i < pipeline->lane_count; i++)
        fv_source_end(pipeline->lanes[i]->source);
}

void fv_pipeline_fail(fv_pipeline *pipeline, const fv_error *failure)
{
    pthread_mutex_lock(&pipeline->lock);
    if (!pipeline->failure.status)
        pipeline->failure = *failure;
    pthread_mutex_unlock(&pipeline->lock);
    fv_pipeline_stop(pipeline);
}

fv_status fv_pipeline_set(fv_pipeline *pipeline, const char *key, const char *value, fv_error *err)
{
    fv_status status = FV_OK;
    pthread_mutex_lock(&pipeline->lock);
    for (int i = 0; i < pipeline->crew_count && status == FV_OK; i++)
        status = fv_task_set(pipeline->crews[i].task, key, value, err);
    pthread_mutex_unlock(&pipeline->lock);
    return status;
}

double fv_pipeline_threshold(fv_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    const double threshold = pipeline->crews[0].task->description.threshold;
    pthread_mutex_unlock(&pipeline->lock);
    return threshold;
}

bool fv_pipeline_get_stats(fv_pipeline *pipeline, int stream, fv_stream_stats *out)
{
    FV_DEFAULT_FLOAT_STATE;
    if (stream < 0 || stream >= pipeline->lane_count)
        return false;
    const fv_lane *lane = pipeline->lanes[stream];
    pthread_mutex_lock(&pipeline->lock);
    fv_stream_stats stats = lane->stats;
    /* A stream that falls silent for over a second must not keep its old rate. */
    const double silence = stats.has_ended ? 0 : fv_now() - lane->last_delivery;
    stats.fps = lane->period > 0 ? 1 / fmax(lane->period, silence > 1 ? silence : 0) : 0;
    pthread_mutex_unlock(&pipeline->lock);

    const fv_source_state state = state_of(lane->source);
    stats.name = state.name;
    stats.length = state.length;
    stats.dropped = state.dropped;
    stats.is_live = state.is_live;
    stats.is_away = state.is_away;
    fv_options_write(&stats, sizeof stats, out);
    return true;
}

void fv_pipeline_destroy(fv_pipeline *pipeline)
{
    if (!pipeline)
        return;
    if (pipeline->has_started) {
        fv_pipeline_stop(pipeline);
        for (int i = 0; i < pipeline->lane_count; i++)
            fv_thread_join(&pipeline->lanes[i]->thread);
        for (int i = 0; i < pipeline->crew_count; i++)
            for (int j = 0; j < pipeline->crews[i].worker_count; j++)
                fv_thread_join(&pipeline->crews[i].workers[j]);
        attach_sinks(pipeline, NULL);
    }
    for (int i = 0; i < pipeline->lane_count; i++) {
        fv_lane *lane = pipeline->lanes[i];
        fv_source_listen(lane->source, NULL);
        for (fv_sink **sink = lane->sinks; *sink; sink++)
            (*sink)->is_taken = false;
        fv_history_destroy(lane->history);
        pthread_cond_destroy(&lane->changed);
    }
    for (int i = 0; i < pipeline->crew_count; i++) {
        fv_task_destroy(pipeline->crews[i].task);
        pthread_cond_destroy(&pipeline->crews[i].changed);
    }
    pthread_cond_destroy(&pipeline->changed);
    pthread_mutex_destroy(&pipeline->lock);
    fv_arena_free(&pipeline->arena);
    free(pipeline);
}
