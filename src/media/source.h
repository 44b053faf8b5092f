/* A source is a bounded queue, which its reader's thread or the caller fills. */
#ifndef FV_MEDIA_SOURCE_H
#define FV_MEDIA_SOURCE_H

#include "base/error.h"
#include "fovea/media.h"

/* A frame, or a failure in its place, on its way from a source to its sinks. */
typedef struct fv_parcel {
    struct fv_parcel *next;
    fv_sample sample; /* it owns the image and the result */
    double arrived;
    fv_error problem; /* if its status is set */

    /* The pipeline's. */
    bool is_done, is_fatal;
    fv_history *history;
    fv_history *old_history; /* of the sequence that ended just before; it dies with the parcel */
    double started, finished;
    int batch;
} fv_parcel;

void fv_parcel_destroy(fv_parcel *parcel);

typedef struct fv_parcel_queue {
    fv_parcel *first, *last;
    int count;
} fv_parcel_queue;

void fv_parcels_append(fv_parcel_queue *queue, fv_parcel *parcel);
/* The oldest, or NULL. */
fv_parcel *fv_parcels_take(fv_parcel_queue *queue);

/* Who takes a source's frames without waiting for them. */
typedef struct fv_listener {
    void (*wake)(void *user); /* a frame or the end has come; no lock of the queue is held */
    void *user;
    int buffers;     /* the least that the source is to hold */
    double patience; /* the least that a live frame may wait, in seconds */
} fv_listener;

/* False if the source has one already. After NULL, the last one gets no more calls. */
bool fv_source_listen(fv_source *source, const fv_listener *listener);

/* Starts reading, unless it has. */
fv_status fv_source_start(fv_source *source, fv_error *err);

/* No more frames enter. Those that have can still be taken. */
void fv_source_end(fv_source *source);

/* Whether frames come as fast as they are taken, until the end. */
bool fv_source_is_file(const fv_source *source);

typedef struct fv_backlog {
    int count;
    double oldest; /* when the first arrived */
    bool has_ended, is_away;
} fv_backlog;

fv_backlog fv_source_backlog(fv_source *source);

/* The oldest frame, or NULL. It does not wait. */
fv_parcel *fv_source_take(fv_source *source);

#endif
