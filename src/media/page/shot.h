/* A picture with its result, shared by the clients that are sending it. Thread-safe. */
#ifndef FV_MEDIA_PAGE_SHOT_H
#define FV_MEDIA_PAGE_SHOT_H

#include "base/file.h"
#include "fovea/media.h"

typedef struct fv_shot fv_shot;

/* Copies the sample's image and `json`, which may be NULL. The caller has the one reference. */
fv_status fv_shot_create(const fv_sample *sample, const char *json, fv_shot **out, fv_error *err);
fv_shot *fv_shot_retain(fv_shot *shot);
/* NULL is allowed. */
void fv_shot_release(fv_shot *shot);

/* NULL for a frame without a result. */
const char *fv_shot_json(const fv_shot *shot);

/*
 * The picture, halved while that leaves it `least_width` or more. The first client to ask for a
 * size encodes it, so the streams never do. It lives as long as `shot`. NULL when out of memory.
 */
const fv_bytes *fv_shot_jpeg(fv_shot *shot, int least_width);

#endif
