/* Where each photo's picture or map is written. All is settled before the first one is. */
#ifndef APPS_DESTINATIONS_H
#define APPS_DESTINATIONS_H

#include <limits.h>

#include "common/console.h"
#include "fovea/private/media.h"

typedef struct destination {
    const char *flag;      /* for messages */
    const char *extension; /* of the files in a folder; NULL keeps each photo's own */
    bool takes_any_photo;  /* a file may be a PNG or a JPEG, whatever `extension` is */
    char *given;           /* a file, a file name with %i or %04d in it, a folder, or NULL */
    char **paths;          /* one for each photo, or NULL if there are none or nothing was given */
} destination;

/* A path that does not exist is taken for a folder if its last part has no dot. */
bool names_folder(const char *path);

/* Replaces `given` with a copy of `path`. */
fv_status destination_set(destination *self, const char *path, fv_error *err);

/*
 * Fills in the `paths` of each, and makes their folders. No path is a photo's or another's.
 * Call destination_free() on each even after a failure.
 */
fv_status destinations_plan(destination *all, size_t count, const fv_source *photos,
                            size_t photo_count, fv_error *err);

/* In place of that, for the frames of a video, which have only numbers. */
fv_status destination_plan_frames(destination *self, fv_error *err);

/* False if nothing was given. */
bool destination_path(const destination *self, size_t index, char path[PATH_MAX]);

void destination_free(destination *self);

#endif
