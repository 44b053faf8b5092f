/* A source is a bounded queue, which its reader's thread or the caller fills. */
#ifndef FV_MEDIA_SOURCE_H
#define FV_MEDIA_SOURCE_H

#include "media/parcel.h"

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

/* The frames that wait to be taken, and whether more may come. */
typedef struct fv_stock {
    int count;
    double oldest; /* when the first arrived */
    bool has_ended, is_away;
} fv_stock;

fv_stock fv_source_stock(fv_source *source);

/* The oldest frame, or NULL. It does not wait. */
fv_parcel *fv_source_take(fv_source *source);

#endif
