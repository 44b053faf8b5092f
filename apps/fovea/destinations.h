/* Where each photo's picture or map is written. All is settled before the first one is. */
#ifndef APPS_DESTINATIONS_H
#define APPS_DESTINATIONS_H

#include "common/photos.h"

typedef struct destination {
    const char *flag;      /* for messages */
    const char *given;     /* a file, a file name with %i or %04d in it, a folder, or NULL */
    const char *extension; /* of the files in a folder; NULL keeps each photo's own */
    bool takes_any_photo;  /* a file may be a PNG or a JPEG, whatever `extension` is */
    char **paths;          /* one for each photo, or NULL if nothing was given */
} destination;

/*
 * Fills in the `paths` of each, and makes their folders. No path is a photo's or another's.
 * Call destination_free() on each even after a failure.
 */
fv_status destinations_plan(destination *all, size_t count, const photo_list *photos,
                            fv_error *err);

void destination_free(destination *self);

#endif
