#include "media/page/board.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "engine/json.h"
#include "media/pipeline.h"

/* In seconds. A picture now and then while nobody watches gives a new client one at once. */
#define WATCHED_INTERVAL 0.015
#define UNWATCHED_INTERVAL 1.0
#define WATCH_LASTS 2.0
#define RATE_WINDOW 1.0
#define LONGEST_WAIT 1.0

typedef struct channel {
    bool exists;
    bool declined; /* the next frame's picture. That is then not drawn, so the answer must stand. */
    fv_shot *shot;
    int64_t serial;
    double shot_at, watched_at;

    /* For frames that come without a pipeline and its statistics. */
    char *name;
    int64_t frames, window_frames;
    double window_start, fps;
} channel;

struct fv_board {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_closed;
    char *title;
    channel channels[FV_LIMIT_PAGE_STREAMS];
    int64_t serial;
    char *events[FV_LIMIT_PAGE_EVENTS];
    int64_t event_count;
    int members, listeners;

    /* Keeps the pipeline alive while a client uses it. It is taken before `lock`. */
    pthread_mutex_t pipeline_lock;
    fv_pipeline *pipeline;
};

fv_board *fv_board_create(void)
{
    fv_board *board = calloc(1, sizeof *board);
    if (!board)
        return NULL;
    pthread_mutex_init(&board->lock, NULL);
    pthread_mutex_init(&board->pipeline_lock, NULL);
    fv_cond_init(&board->changed);
    return board;
}

/* False once the time is up. */
static bool await_change(fv_board *board, double deadline)
{
    return fv_cond_wait_until(&board->changed, &board->lock, deadline);
}

void fv_board_close(fv_board *board)
{
    const double deadline = fv_deadline(LONGEST_WAIT);
    pthread_mutex_lock(&board->lock);
    board->is_closed = true;
    pthread_cond_broadcast(&board->changed);
    while (board->members && await_change(board, deadline))
        continue;
    pthread_mutex_unlock(&board->lock);
}

void fv_board_destroy(fv_board *board)
{
    if (!board)
        return;
    for (int stream = 0; stream < FV_LIMIT_PAGE_STREAMS; stream++) {
        fv_shot_release(board->channels[stream].shot);
        free(board->channels[stream].name);
    }
    for (int i = 0; i < FV_LIMIT_PAGE_EVENTS; i++)
        free(board->events[i]);
    free(board->title);
    pthread_cond_destroy(&board->changed);
    pthread_mutex_destroy(&board->pipeline_lock);
    pthread_mutex_destroy(&board->lock);
    free(board);
}

static bool is_in_range(int stream)
{
    return stream >= 0 && stream < FV_LIMIT_PAGE_STREAMS;
}

fv_status fv_board_check_stream(int stream, fv_error *err)
{
    if (!is_in_range(stream))
        return fv_fail(
            err, FV_ERR_LIMIT,
            "stream %d is past the live page's limit of %d streams, which cannot be raised", stream,
            FV_LIMIT_PAGE_STREAMS);
    return FV_OK;
}

static bool is_picture_due(const channel *self)
{
    const double now = fv_now();
    const bool is_watched = now - self->watched_at < WATCH_LASTS;
    return !self->shot ||
           now - self->shot_at >= (is_watched ? WATCHED_INTERVAL : UNWATCHED_INTERVAL);
}

bool fv_board_wants_picture(fv_board *board, int stream)
{
    if (!is_in_range(stream))
        return false;
    pthread_mutex_lock(&board->lock);
    channel *own = &board->channels[stream];
    const bool is_wanted = !own->declined && is_picture_due(own);
    own->declined = !is_wanted;
    pthread_mutex_unlock(&board->lock);
    return is_wanted;
}

static char *without_passwords(const char *text)
{
    char *copy = strdup(text);
    if (copy)
        fv_uri_hide_passwords(copy);
    return copy;
}

static void count_frame(channel *self)
{
    const double now = fv_now(), span = now - self->window_start;
    if (!self->frames++ || span >= RATE_WINDOW) {
        self->fps = (double)self->window_frames / span;
        self->window_frames = 0;
        self->window_start = now;
    }
    self->window_frames++;
}

/* What a frame leaves on the board. Any part may be NULL. */
typedef struct posting {
    char *name, *json;
    fv_shot *shot;
} posting;

static fv_status prepare(fv_board *board, const fv_sample *sample, posting *out, fv_error *err)
{
    pthread_mutex_lock(&board->lock);
    channel *own = &board->channels[sample->stream];
    const bool takes_picture = !own->declined && is_picture_due(own);
    const bool has_listeners = board->listeners > 0;
    own->declined = false;
    pthread_mutex_unlock(&board->lock);

    fv_sample safe = *sample;
    if (!(safe.source = out->name = without_passwords(sample->source)))
        return fv_out_of_memory(err);
    if (sample->result && (takes_picture || has_listeners))
        FV_TRY(fv_sample_json(&safe, &out->json, err));
    return takes_picture ? fv_shot_create(sample, out->json, &out->shot, err) : FV_OK;
}

#define SWAP(a, b)                \
    do {                          \
        __typeof__(a) held = (a); \
        (a) = (b);                \
        (b) = held;               \
    } while (0)

/* Leaves in `news` what it replaces, to be freed outside the lock. */
static void publish(fv_board *board, int stream, posting *news)
{
    pthread_mutex_lock(&board->lock);
    channel *own = &board->channels[stream];
    own->exists = true;
    count_frame(own);
    SWAP(own->name, news->name);
    if (news->json || news->shot)
        pthread_cond_broadcast(&board->changed);
    if (news->json) {
        const int64_t slot = board->event_count++ % FV_LIMIT_PAGE_EVENTS;
        SWAP(board->events[slot], news->json);
    }
    if (news->shot) {
        SWAP(own->shot, news->shot);
        own->serial = ++board->serial;
        own->shot_at = fv_now();
    }
    pthread_mutex_unlock(&board->lock);
}

fv_status fv_board_post(fv_board *board, const fv_sample *sample, fv_error *err)
{
    FV_TRY(fv_board_check_stream(sample->stream, err));
    posting news = {0};
    const fv_status status = prepare(board, sample, &news, err);
    if (status == FV_OK)
        publish(board, sample->stream, &news);
    fv_shot_release(news.shot);
    free(news.json);
    free(news.name);
    return status;
}

void fv_board_set_title(fv_board *board, const char *text)
{
    char *title = without_passwords(text);
    pthread_mutex_lock(&board->lock);
    SWAP(board->title, title);
    pthread_mutex_unlock(&board->lock);
    free(title);
}

void fv_board_attach(fv_board *board, fv_pipeline *pipeline, int stream)
{
    pthread_mutex_lock(&board->pipeline_lock);
    pthread_mutex_lock(&board->lock);
    board->pipeline = pipeline;
    if (is_in_range(stream))
        board->channels[stream].exists = true;
    pthread_mutex_unlock(&board->lock);
    pthread_mutex_unlock(&board->pipeline_lock);
}

bool fv_board_has_stream(fv_board *board, int stream)
{
    pthread_mutex_lock(&board->lock);
    const bool exists = is_in_range(stream) && board->channels[stream].exists;
    pthread_mutex_unlock(&board->lock);
    return exists;
}

int64_t fv_board_serial(fv_board *board)
{
    pthread_mutex_lock(&board->lock);
    const int64_t serial = board->serial;
    pthread_mutex_unlock(&board->lock);
    return serial;
}

static bool take_unseen(fv_board *board, const fv_viewer *viewer, fv_shot **shots)
{
    const double now = fv_now();
    bool has_any = false;
    for (int stream = 0; stream < FV_LIMIT_PAGE_STREAMS; stream++) {
        channel *own = &board->channels[stream];
        const bool is_unseen = viewer->streams[stream] && own->serial > viewer->seen;
        if (viewer->streams[stream])
            own->watched_at = now;
        shots[stream] = is_unseen ? fv_shot_retain(own->shot) : NULL;
        has_any |= is_unseen;
    }
    return has_any;
}

bool fv_board_take_pictures(fv_board *board, fv_viewer *viewer,
                            fv_shot *shots[FV_LIMIT_PAGE_STREAMS])
{
    const double deadline = fv_deadline(LONGEST_WAIT);
    pthread_mutex_lock(&board->lock);
    while (!take_unseen(board, viewer, shots) && !board->is_closed && await_change(board, deadline))
        continue;
    viewer->seen = board->serial;
    const bool is_open = !board->is_closed;
    pthread_mutex_unlock(&board->lock);
    return is_open;
}

fv_status fv_board_join(fv_board *board, fv_member *member, fv_error *err)
{
    pthread_mutex_lock(&board->lock);
    const fv_status status = fv_limit_check(&fv_limit_page_clients, board->members + 1, err,
                                            "Another client of events or MJPEG");
    if (status == FV_OK) {
        board->members++;
        board->listeners += member->wants_events;
        member->next_event = board->event_count;
    }
    pthread_mutex_unlock(&board->lock);
    return status;
}

void fv_board_leave(fv_board *board, const fv_member *member)
{
    pthread_mutex_lock(&board->lock);
    board->members--;
    board->listeners -= member->wants_events;
    pthread_cond_broadcast(&board->changed);
    pthread_mutex_unlock(&board->lock);
}

bool fv_board_take_event(fv_board *board, fv_member *member, char **json, int64_t *missed)
{
    const double deadline = fv_deadline(LONGEST_WAIT);
    pthread_mutex_lock(&board->lock);
    while (member->next_event == board->event_count && !board->is_closed &&
           await_change(board, deadline))
        continue;

    const int64_t oldest = board->event_count - FV_LIMIT_PAGE_EVENTS;
    *missed = member->next_event < oldest ? oldest - member->next_event : 0;
    member->next_event += *missed;
    *json = NULL;
    if (member->next_event < board->event_count)
        *json = strdup(board->events[member->next_event % FV_LIMIT_PAGE_EVENTS]);
    member->next_event += *json != NULL;
    const bool goes_on = *json || !board->is_closed;
    pthread_mutex_unlock(&board->lock);
    return goes_on;
}

static json_t *rounded(double value)
{
    return json_real(isfinite(value) ? round(value * 1000) / 1000 : 0);
}

static json_t *piped_status(fv_pipeline *pipeline, int stream)
{
    fv_stream_stats stats = {.size = sizeof stats};
    if (!fv_pipeline_get_stats(pipeline, stream, &stats))
        return NULL;
    const char *state = stats.has_ended ? "ended" : stats.is_away ? "away" : "running";
    char *name = without_passwords(stats.name);
    json_t *status = json_pack(
        "{si so ss sb sI sI sI sI so so so so so so so}", "stream", stream, "name",
        name ? fv_json_text(name) : NULL, "state", state, "live", stats.is_live, "frames",
        (json_int_t)stats.frames, "length", (json_int_t)stats.length, "dropped",
        (json_int_t)stats.dropped, "failures", (json_int_t)stats.failures, "fps",
        rounded(stats.fps), "batch", rounded(stats.batch), "wait_ms", rounded(stats.wait_ms),
        "infer_ms", rounded(stats.infer_ms), "draw_ms", rounded(stats.draw_ms), "write_ms",
        rounded(stats.write_ms), "delay_ms", rounded(stats.delay_ms));
    free(name);
    return status;
}

static json_t *plain_status(fv_board *board, int stream)
{
    pthread_mutex_lock(&board->lock);
    const channel *own = &board->channels[stream];
    const double span = fv_now() - own->window_start;
    const double fps = span < 2 * RATE_WINDOW ? own->fps : (double)own->window_frames / span;
    json_t *status = json_pack("{si so ss sI so}", "stream", stream, "name",
                               fv_json_text(own->name ? own->name : ""), "state", "running",
                               "frames", (json_int_t)own->frames, "fps", rounded(fps));
    pthread_mutex_unlock(&board->lock);
    return status;
}

json_t *fv_board_status(fv_board *board)
{
    json_t *streams = json_array();
    pthread_mutex_lock(&board->pipeline_lock);
    fv_pipeline *pipeline = board->pipeline;
    for (int stream = 0; stream < FV_LIMIT_PAGE_STREAMS; stream++)
        if (fv_board_has_stream(board, stream))
            fv_json_append(&streams,
                           pipeline ? piped_status(pipeline, stream) : plain_status(board, stream));
    json_t *threshold = pipeline ? json_real(fv_pipeline_threshold(pipeline)) : json_null();
    pthread_mutex_unlock(&board->pipeline_lock);

    pthread_mutex_lock(&board->lock);
    json_t *title = fv_json_text(board->title ? board->title : "");
    const int feeds = board->members;
    pthread_mutex_unlock(&board->lock);
    return json_pack("{ss so so si so}", "version", fv_version(), "title", title, "threshold",
                     threshold, "feeds", feeds, "streams", streams);
}

fv_status fv_board_set_threshold(fv_board *board, const char *value, fv_error *err)
{
    pthread_mutex_lock(&board->pipeline_lock);
    const fv_status status =
        board->pipeline ? fv_pipeline_set(board->pipeline, "threshold", value, err)
                        : fv_fail(err, FV_ERR_UNSUPPORTED, "this page has no task to adjust");
    pthread_mutex_unlock(&board->pipeline_lock);
    return status;
}
