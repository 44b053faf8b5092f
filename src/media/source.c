#include "media/source.h"

#include <stdlib.h>

#include "base/arith.h"
#include "base/float_state.h"
#include "base/log.h"
#include "base/options.h"
#include "image/image.h"
#include "media/module.h"
#include "media/thread.h"

#define DEFAULT_BUFFERS 4
/* Less than a camera's period, but enough for the frames that a network delivers in a burst. */
#define PATIENCE_SECONDS 0.025

struct fv_source {
    fv_uri uri;
    fv_reader *reader; /* NULL if the caller pushes */
    fv_sink *copy;
    fv_parcel *spare; /* the thread's, to say that there was no memory for another */

    pthread_mutex_t listener_lock; /* held during calls, so that the listener can leave safely */
    fv_listener listener;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    fv_parcel_queue queue;
    int buffers;
    double patience;
    fv_source_state state;
    int64_t pushed, dropped; /* into the queue and from it */
    fv_thread thread;
    bool has_ended;
};

static void unlock_and_tell(fv_source *self)
{
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_lock(&self->listener_lock);
    if (self->listener.wake)
        self->listener.wake(self->listener.user);
    pthread_mutex_unlock(&self->listener_lock);
}

static bool must_drop_oldest(const fv_source *self, double now)
{
    const fv_parcel *oldest = self->queue.first;
    return self->state.is_live && oldest && oldest->sample.image &&
           (self->queue.count >= self->buffers || now - oldest->arrived > self->patience);
}

/* Takes over `parcel`. False if the source has ended. */
static bool put(fv_source *self, fv_parcel *parcel)
{
    fv_parcel_queue dropped = {0};
    pthread_mutex_lock(&self->lock);
    for (const double now = fv_now(); !self->has_ended && must_drop_oldest(self, now);) {
        fv_parcels_append(&dropped, fv_parcels_take(&self->queue));
        self->dropped++;
    }
    while (self->queue.count >= self->buffers && !self->has_ended)
        pthread_cond_wait(&self->changed, &self->lock);

    const bool is_open = !self->has_ended;
    parcel->arrived = fv_now();
    if (parcel->sample.image) {
        self->state.width = parcel->sample.image->frame.width;
        self->state.height = parcel->sample.image->frame.height;
    }
    fv_parcels_append(is_open ? &self->queue : &dropped, parcel);
    unlock_and_tell(self);
    /* Only now, since this may call the user. */
    fv_parcels_destroy(&dropped);
    return is_open;
}

void fv_source_end(fv_source *source)
{
    pthread_mutex_lock(&source->lock);
    source->has_ended = true;
    unlock_and_tell(source);
}

static fv_parcel *new_parcel(const fv_source *self)
{
    fv_parcel *parcel = calloc(1, sizeof *parcel);
    if (parcel)
        parcel->sample = (fv_sample){.size = sizeof(fv_sample), .source = self->uri.name};
    return parcel;
}

/* Makes the reader's state public. False if the source has ended. */
static bool follow_reader(fv_source *self)
{
    pthread_mutex_lock(&self->lock);
    self->state = self->reader->state;
    const bool is_open = !self->has_ended;
    pthread_mutex_unlock(&self->lock);
    return is_open;
}

/* Of a failure that stands for no frame. */
static void report(fv_source *self, const fv_error *problem)
{
    fv_parcel *parcel = new_parcel(self);
    if (!parcel) {
        parcel = self->spare;
        self->spare = NULL;
    }
    if (parcel) {
        parcel->sample.frame = -1;
        parcel->problem = *problem;
    }
    if (!parcel || !put(self, parcel))
        fv_log(FV_LOG_WARNING, "%s", problem->message);
}

/* A recording that fails is reported like a bad frame, and the stream goes on without it. */
static void record(fv_source *self, const fv_sample *sample)
{
    fv_error problem;
    if (sample && fv_sink_write(self->copy, sample, &problem) == FV_OK)
        return;
    const bool has_failed = fv_sink_close(self->copy, sample ? NULL : &problem) != FV_OK || sample;
    self->copy = NULL;
    if (has_failed)
        report(self, &problem);
}

static void *read_all(void *user)
{
    fv_source *self = user;
    for (bool goes_on = true; goes_on;) {
        fv_parcel *parcel = new_parcel(self);
        if (!parcel) {
            fv_error problem;
            fv_error_set(&problem, FV_ERR_MEMORY, "%s ends early: out of memory", self->uri.name);
            report(self, &problem);
            break;
        }
        const fv_status status =
            self->reader->read(self->reader, &parcel->sample, &parcel->problem);
        goes_on = follow_reader(self) && status != FV_ERR_END;
        if (status == FV_OK && self->copy)
            record(self, &parcel->sample);
        if (status == FV_ERR_TIMEOUT || status == FV_ERR_END)
            fv_parcel_destroy(parcel);
        else
            goes_on = put(self, parcel);
    }
    record(self, NULL);
    fv_source_end(self);
    return NULL;
}

fv_status fv_source_start(fv_source *source, fv_error *err)
{
    pthread_mutex_lock(&source->lock);
    const fv_status status = source->reader && !source->thread.exists
                                 ? fv_thread_start(&source->thread, read_all, source, err)
                                 : FV_OK;
    pthread_mutex_unlock(&source->lock);
    return status;
}

static fv_status create(const fv_stream_options *given, fv_stream_options *options, fv_source **out,
                        fv_error *err)
{
    *out = NULL;
    FV_TRY(fv_stream_options_read(given, options, err));
    fv_source *self = *out = calloc(1, sizeof *self);
    if (!self)
        return fv_out_of_memory(err);
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->listener_lock, NULL);
    fv_cond_init(&self->changed);
    self->buffers = options->buffers ? options->buffers : DEFAULT_BUFFERS;
    self->patience = options->buffers ? INFINITY : PATIENCE_SECONDS;
    return FV_OK;
}

/* A shell's * takes in the .json beside the photos, which is then one that cannot be read. */
static fv_status parse_input(const char *text, fv_uri *out, fv_error *err)
{
    FV_TRY(fv_uri_parse(text, out, err));
    if (out->kind == FV_URI_JSON)
        out->kind = FV_URI_PHOTOS;
    return FV_OK;
}

static fv_status open_reader(fv_source *self, const char *text, const fv_stream_options *options,
                             fv_error *err)
{
    const fv_uri *uri = &self->uri;
    FV_TRY(parse_input(text, &self->uri, err));
    if (uri->kind == FV_URI_WINDOW || uri->kind == FV_URI_PAGE)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s can be an output, but not an input", uri->name);
    if (!(self->spare = new_parcel(self)))
        return fv_out_of_memory(err);

    fv_reader_open_fn *open = uri->kind == FV_URI_PHOTOS ? fv_photos_open : fv_module_open_reader;
    FV_TRY(open(uri, options, &self->reader, err));
    /* Photos can be huge, and come without bursts. */
    if (uri->kind == FV_URI_PHOTOS && !options->buffers)
        self->buffers = 1;
    follow_reader(self);
    return fv_sink_open_copy(options, &self->copy, err);
}

static fv_status keep_if_good(fv_status status, fv_source **source)
{
    if (status != FV_OK) {
        fv_source_destroy(*source);
        *source = NULL;
    }
    return status;
}

fv_status fv_source_open(const char *uri, const fv_stream_options *given, fv_source **out,
                         fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    fv_stream_options options;
    FV_TRY(create(given, &options, out, err));
    return keep_if_good(open_reader(*out, uri, &options, err), out);
}

fv_status fv_source_create(const char *name, bool is_live, const fv_stream_options *given,
                           fv_source **out, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    fv_stream_options options;
    FV_TRY(create(given, &options, out, err));
    (*out)->state = (fv_source_state){.rate = options.rate, .is_live = is_live};
    char *copy = fv_arena_strdup(&(*out)->uri.arena, name ? name : "");
    if (!copy)
        return keep_if_good(fv_out_of_memory(err), out);
    fv_uri_hide_passwords(copy);
    (*out)->uri.name = copy;
    return FV_OK;
}

fv_status fv_source_add_photos(fv_source *source, const char *text, fv_error *err)
{
    if (source->uri.kind != FV_URI_PHOTOS || source->thread.exists)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s is not photos, or has started", source->uri.name);
    fv_uri uri;
    fv_status status = parse_input(text, &uri, err);
    if (status == FV_OK)
        status = uri.kind == FV_URI_PHOTOS
                     ? fv_photos_add(source->reader, uri.path, err)
                     : fv_fail(err, FV_ERR_ARGUMENT, "%s is not photos", uri.name);
    fv_uri_free(&uri);
    follow_reader(source);
    return status;
}

const char *fv_source_photo(const fv_source *source, size_t index)
{
    return source->uri.kind == FV_URI_PHOTOS ? fv_photos_path(source->reader, index) : NULL;
}

/* Stands in for a pushed image, so that destroying it hands that one back. */
typedef struct loan {
    fv_image image;
    fv_image *pushed;
    fv_release_fn *release;
    void *user;
} loan;

static void hand_back(void *owner)
{
    const loan *self = owner;
    if (self->release)
        self->release(self->user, self->pushed);
    else
        fv_image_destroy(self->pushed);
}

fv_status fv_source_push(fv_source *source, fv_image *image, double time, fv_release_fn *release,
                         void *user, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    if (!image) {
        fv_source_end(source);
        return FV_OK;
    }
    loan terms = {*image, image, release, user};
    const bool is_valid = !source->reader && isfinite(time);
    loan *lent = is_valid ? malloc(sizeof *lent) : NULL;
    fv_parcel *parcel = lent ? new_parcel(source) : NULL;
    if (!parcel) {
        free(lent);
        hand_back(&terms);
        return is_valid ? fv_out_of_memory(err)
                        : fv_fail(err, FV_ERR_ARGUMENT, "%s takes no pushed frame of time %g",
                                  source->uri.name, time);
    }
    *lent = terms;
    lent->image.release = hand_back;
    lent->image.owner = lent;
    parcel->sample.image = &lent->image;
    parcel->sample.frame = source->pushed++;
    parcel->sample.has_time = true;
    parcel->sample.time = time;
    return put(source, parcel) ? FV_OK : fv_fail(err, FV_ERR_END, "%s has ended", source->uri.name);
}

fv_parcel *fv_source_take(fv_source *source)
{
    pthread_mutex_lock(&source->lock);
    fv_parcel *parcel = fv_parcels_take(&source->queue);
    pthread_mutex_unlock(&source->lock);
    pthread_cond_broadcast(&source->changed);
    return parcel;
}

fv_status fv_source_capture(fv_source *source, double timeout, fv_sample *out, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    fv_sample sample;
    FV_TRY(fv_options_read(out, &sample, sizeof sample, err));
    out->image = NULL;
    FV_TRY(fv_source_start(source, err));

    const double deadline = fv_deadline(timeout);
    pthread_mutex_lock(&source->lock);
    while (!source->queue.count && !source->has_ended &&
           fv_cond_wait_until(&source->changed, &source->lock, deadline))
        continue;
    const bool has_ended = source->has_ended;
    pthread_mutex_unlock(&source->lock);

    fv_parcel *parcel = fv_source_take(source);
    if (!parcel && has_ended)
        return fv_fail(err, FV_ERR_END, "%s has ended", source->uri.name);
    if (!parcel)
        return fv_fail(err, FV_ERR_TIMEOUT, "%s gave no frame in %g s", source->uri.name, timeout);
    const fv_status status = parcel->problem.status;
    if (status != FV_OK && err)
        *err = parcel->problem;
    fv_options_write(&parcel->sample, sizeof sample, out);
    free(parcel);
    return status;
}

bool fv_source_listen(fv_source *source, const fv_listener *listener)
{
    pthread_mutex_lock(&source->listener_lock);
    const bool is_allowed =
        !listener || !source->listener.wake || source->listener.user == listener->user;
    if (is_allowed)
        source->listener = listener ? *listener : (fv_listener){0};
    pthread_mutex_lock(&source->lock);
    source->buffers = (int)fv_max(source->buffers, source->listener.buffers);
    source->patience = fmax(source->patience, source->listener.patience);
    pthread_mutex_unlock(&source->lock);
    pthread_mutex_unlock(&source->listener_lock);
    pthread_cond_broadcast(&source->changed);
    return is_allowed;
}

bool fv_source_is_file(const fv_source *source)
{
    return source->uri.kind == FV_URI_PHOTOS || source->uri.kind == FV_URI_VIDEO;
}

fv_stock fv_source_stock(fv_source *source)
{
    pthread_mutex_lock(&source->lock);
    const fv_parcel *oldest = source->queue.first;
    const fv_stock stock = {source->queue.count, oldest ? oldest->arrived : INFINITY,
                            source->has_ended, source->state.is_away};
    pthread_mutex_unlock(&source->lock);
    return stock;
}

void fv_source_get_state(fv_source *source, fv_source_state *out)
{
    pthread_mutex_lock(&source->lock);
    fv_source_state state = source->state;
    state.dropped += source->dropped;
    pthread_mutex_unlock(&source->lock);
    state.name = source->uri.name;
    fv_options_write(&state, sizeof state, out);
}

void fv_source_destroy(fv_source *source)
{
    if (!source)
        return;
    fv_source_end(source);
    fv_thread_join(&source->thread);
    fv_sink_close(source->copy, NULL);
    if (source->reader)
        source->reader->close(source->reader);
    fv_parcels_destroy(&source->queue);
    free(source->spare);
    fv_uri_free(&source->uri);
    pthread_cond_destroy(&source->changed);
    pthread_mutex_destroy(&source->listener_lock);
    pthread_mutex_destroy(&source->lock);
    free(source);
}
