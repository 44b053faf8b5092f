#include "media/parcel.h"

#include <stdlib.h>

void fv_parcel_destroy(fv_parcel *parcel)
{
    fv_result_destroy((fv_result *)parcel->sample.result);
    fv_image_destroy(parcel->sample.image);
    fv_history_destroy(parcel->old_history);
    free(parcel);
}

void fv_parcels_append(fv_parcel_queue *queue, fv_parcel *parcel)
{
    parcel->next = NULL;
    *(queue->count++ ? &queue->last->next : &queue->first) = parcel;
    queue->last = parcel;
}

fv_parcel *fv_parcels_take(fv_parcel_queue *queue)
{
    fv_parcel *parcel = queue->first;
    if (parcel) {
        queue->first = parcel->next;
        queue->count--;
    }
    return parcel;
}

void fv_parcels_destroy(fv_parcel_queue *queue)
{
    for (fv_parcel *parcel; (parcel = fv_parcels_take(queue));)
        fv_parcel_destroy(parcel);
}
