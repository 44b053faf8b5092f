/* A frame, or a failure in its place, on its way from a source to its sinks. */
#ifndef FV_MEDIA_PARCEL_H
#define FV_MEDIA_PARCEL_H

#include "base/error.h"
#include "fovea/media.h"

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

/* Empties the queue. */
void fv_parcels_destroy(fv_parcel_queue *queue);

#endif
