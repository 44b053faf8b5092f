/* Workers: each gathers frames from its device's streams, and runs them as one batch. */
#include "base/arith.h"
#include "base/limits.h"
#include "media/pipeline.h"

enum {
    SIZE_CLASSES = 9 /* powers of two up to FV_LIMIT_BATCH */
};

typedef struct worker {
    fv_crew *crew;
    /* One for each size of batch, as a context that changes it records its launches anew. */
    fv_task *tasks[SIZE_CLASSES];
    fv_description description; /* the crew's, as it was when the batch was gathered */
    bool is_warm;

    int count;
    fv_parcel *parcels[FV_LIMIT_BATCH];
    const fv_image *images[FV_LIMIT_BATCH];
    fv_history *histories[FV_LIMIT_BATCH];
    fv_result *results[FV_LIMIT_BATCH];
} worker;

/* What a crew's streams could put into a batch. */
typedef struct supply {
    int ready;
    double oldest;
    bool may_grow, is_exhausted;
} supply;

static int room_in(const fv_lane *lane)
{
    const fv_crew *crew = lane->crew;
    return crew->has_memory && lane->running ? 0 : crew->room - lane->under_way.count;
}

static supply survey(const fv_crew *crew)
{
    supply found = {.oldest = INFINITY, .is_exhausted = true};
    for (int i = 0; i < crew->lane_count; i++) {
        const fv_stock stock = fv_source_stock(crew->lanes[i]->source);
        const int ready = (int)fv_min(stock.count, room_in(crew->lanes[i]));
        found.ready += ready;
        found.oldest = ready ? fmin(found.oldest, stock.oldest) : found.oldest;
        found.may_grow |= stock.count > ready || !(stock.has_ended || stock.is_away);
        found.is_exhausted &= stock.has_ended && !stock.count;
    }
    return found;
}

/* Each size of batch needs a plan, and an engine keeps only a few. */
static int usual_size(const fv_crew *crew, int ready)
{
    return ready >= crew->batch ? crew->batch : 1 << (31 - __builtin_clz((unsigned)ready));
}

/* Waits for the next batch to be due, and gives its size; 0 when there will be no more. */
static int await_batch(fv_crew *crew)
{
    fv_pipeline *pipeline = crew->pipeline;
    /* No one waits for a lone file's frames, so its batches are full, and the same in every run. */
    const bool is_lone_file = crew->lane_count == 1 && fv_source_is_file(crew->lanes[0]->source);
    const double wait = is_lone_file ? INFINITY : pipeline->options.wait_ms * 1e-3;
    for (;;) {
        const supply found = survey(crew);
        if (found.is_exhausted || pipeline->failure.status)
            return 0;
        const bool is_due = found.ready >= crew->batch || (found.ready && !found.may_grow);
        if (is_due || !fv_cond_wait_until(&crew->changed, &pipeline->lock, found.oldest + wait))
            return is_lone_file ? (int)fv_min(found.ready, crew->batch)
                                : usual_size(crew, found.ready);
    }
}

static void admit(worker *self, fv_lane *lane, fv_parcel *parcel)
{
    parcel->sample.stream = lane->index;
    if (self->crew->has_memory && (!lane->history || parcel->sample.frame == 0)) {
        parcel->old_history = lane->history;
        parcel->is_fatal =
            fv_history_create(self->crew->task, &lane->history, &parcel->problem) != FV_OK;
    }
    parcel->history = lane->history;
    fv_parcels_append(&lane->under_way, parcel);
    self->parcels[self->count++] = parcel;
}

/* Streams take turns, a frame at a time, so that a fast one starves no other. */
static void gather(worker *self, int size)
{
    fv_crew *crew = self->crew;
    self->count = 0;
    for (int misses = 0; self->count < size && misses < crew->lane_count;) {
        fv_lane *lane = crew->lanes[crew->next_lane];
        crew->next_lane = (crew->next_lane + 1) % crew->lane_count;
        fv_parcel *parcel = room_in(lane) > 0 ? fv_source_take(lane->source) : NULL;
        misses = parcel ? 0 : misses + 1;
        if (parcel)
            admit(self, lane, parcel);
    }
    for (int i = 0; i < self->count; i++)
        crew->pipeline->lanes[self->parcels[i]->sample.stream]->running++;
    self->description = crew->task->description;
}

static fv_status run_task(worker *self, fv_history *const *histories, int count, fv_error *err)
{
    const fv_crew *crew = self->crew;
    int size_class = 0;
    while (!crew->task->recipe->device->is_host && 1 << size_class < count)
        size_class++;
    fv_task **task = &self->tasks[size_class];
    if (!*task)
        FV_TRY(fv_task_clone(crew->task, task, err));
    (*task)->description = self->description;
    return fv_task_run(*task, self->images, histories, (size_t)count, self->results, err);
}

/* Plans every size now. Otherwise all cameras would pause for that when the first one is lost. */
static fv_status warm_up(worker *self, const fv_image *image, fv_error *err)
{
    self->is_warm = true;
    for (int size = self->crew->batch; size > 1; size = usual_size(self->crew, size - 1)) {
        for (int i = 0; i < size; i++)
            self->images[i] = image;
        FV_TRY(run_task(self, NULL, size, err));
        for (int i = 0; i < size; i++)
            fv_result_destroy(self->results[i]);
    }
    if (self->crew->batch > 1) {
        FV_TRY(run_task(self, NULL, 1, err));
        fv_result_destroy(self->results[0]);
    }
    return FV_OK;
}

static fv_status run_frames(worker *self, fv_parcel *const *frames, int count, fv_error *err)
{
    if (self->crew->has_live_lane && !self->is_warm)
        FV_TRY(warm_up(self, frames[0]->sample.image, err));
    for (int i = 0; i < count; i++) {
        self->images[i] = frames[i]->sample.image;
        self->histories[i] = frames[i]->history;
    }
    const double started = fv_now();
    FV_TRY(run_task(self, self->crew->has_memory ? self->histories : NULL, count, err));
    const double finished = fv_now();
    for (int i = 0; i < count; i++) {
        frames[i]->started = started;
        frames[i]->finished = finished;
        frames[i]->batch = count;
        frames[i]->sample.result = self->results[i];
    }
    return FV_OK;
}

/* A photo past a limit is skipped, like one that cannot be read. A video's frames all would be. */
static void run_alone(worker *self, fv_parcel *frame)
{
    fv_error failure;
    if (run_frames(self, &frame, 1, &failure) == FV_OK)
        return;
    frame->problem = failure;
    const fv_lane *lane = self->crew->pipeline->lanes[frame->sample.stream];
    frame->is_fatal = failure.status != FV_ERR_LIMIT || !fv_source_photo(lane->source, 0);
    if (!frame->is_fatal)
        fv_error_prefix(&frame->problem, "%s", frame->sample.source);
}

static void run_batch(worker *self)
{
    fv_parcel *frames[FV_LIMIT_BATCH];
    int count = 0;
    for (int i = 0; i < self->count; i++)
        if (!self->parcels[i]->problem.status)
            frames[count++] = self->parcels[i];

    fv_error failure = {FV_OK};
    if (count > 1 && run_frames(self, frames, count, &failure) == FV_OK)
        return;
    /* One frame may be to blame, but histories must not see the others twice. */
    const bool goes_singly =
        count == 1 || (failure.status == FV_ERR_LIMIT && !self->crew->has_memory);
    for (int i = 0; i < count; i++) {
        if (goes_singly) {
            run_alone(self, frames[i]);
        } else {
            /* The failure travels with the frames, so that earlier ones still come out. */
            frames[i]->is_fatal = true;
            frames[i]->problem = failure;
        }
    }
}

static void hand_over(const worker *self)
{
    for (int i = 0; i < self->count; i++) {
        fv_lane *lane = self->crew->pipeline->lanes[self->parcels[i]->sample.stream];
        self->parcels[i]->is_done = true;
        lane->running--;
        pthread_cond_signal(&lane->changed);
    }
}

void *fv_crew_work(void *user)
{
    worker self = {.crew = user};
    pthread_mutex_t *lock = &self.crew->pipeline->lock;
    pthread_mutex_lock(lock);
    for (int size; (size = await_batch(self.crew));) {
        gather(&self, size);
        pthread_mutex_unlock(lock);
        /* What is left may be a batch for another worker, or the end. */
        pthread_cond_signal(&self.crew->changed);
        run_batch(&self);
        pthread_mutex_lock(lock);
        hand_over(&self);
    }
    pthread_mutex_unlock(lock);
    pthread_cond_broadcast(&self.crew->changed);
    for (int i = 0; i < SIZE_CLASSES; i++)
        fv_task_destroy(self.tasks[i]);
    return NULL;
}
