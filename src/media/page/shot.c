#include "media/page/shot.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "image/codec.h"

enum {
    SIZES = 4,
    QUALITY = 80
};

struct fv_shot {
    atomic_int references;
    char *json;
    pthread_mutex_t lock;
    fv_image *pictures[SIZES]; /* RGB, each half the one before; all but the first on demand */
    fv_bytes jpegs[SIZES];
};

fv_status fv_shot_create(const fv_sample *sample, const char *json, fv_shot **out, fv_error *err)
{
    fv_shot *self = calloc(1, sizeof *self);
    if (!self)
        return fv_out_of_memory(err);
    atomic_init(&self->references, 1);
    pthread_mutex_init(&self->lock, NULL);
    const fv_status status =
        json && !(self->json = strdup(json))
            ? fv_out_of_memory(err)
            : fv_image_convert(sample->image, FV_PIXEL_RGB, &self->pictures[0], err);
    if (status == FV_OK)
        *out = self;
    else
        fv_shot_release(self);
    return status;
}

fv_shot *fv_shot_retain(fv_shot *shot)
{
    atomic_fetch_add(&shot->references, 1);
    return shot;
}

void fv_shot_release(fv_shot *shot)
{
    if (!shot || atomic_fetch_sub(&shot->references, 1) > 1)
        return;
    for (int size = 0; size < SIZES; size++) {
        fv_image_destroy(shot->pictures[size]);
        free(shot->jpegs[size].data);
    }
    pthread_mutex_destroy(&shot->lock);
    free(shot->json);
    free(shot);
}

const char *fv_shot_json(const fv_shot *shot)
{
    return shot->json;
}

static fv_image *halved(const fv_image *whole)
{
    const int width = whole->frame.width / 2, height = whole->frame.height / 2;
    fv_image *half = NULL;
    if (fv_image_create(width, height, FV_PIXEL_RGB, &half, NULL) != FV_OK)
        return NULL;
    for (int y = 0; y < height; y++) {
        const uint8_t *upper = fv_image_row(whole, 2 * y), *lower = fv_image_row(whole, 2 * y + 1);
        uint8_t *out = fv_image_row(half, y);
        for (int x = 0; x < width; x++, upper += 6, lower += 6)
            for (int c = 0; c < 3; c++)
                *out++ = (uint8_t)((upper[c] + upper[c + 3] + lower[c] + lower[c + 3] + 2) / 4);
    }
    return half;
}

/* The smallest size that will do and that there is memory for. */
static int make_size(fv_shot *self, int least_width)
{
    int size = 0;
    for (; size + 1 < SIZES; size++) {
        const fv_image *larger = self->pictures[size];
        if (larger->frame.width / 2 < least_width || larger->frame.height < 2)
            break;
        if (!self->pictures[size + 1] && !(self->pictures[size + 1] = halved(larger)))
            break;
    }
    return size;
}

const fv_bytes *fv_shot_jpeg(fv_shot *shot, int least_width)
{
    pthread_mutex_lock(&shot->lock);
    const int size = make_size(shot, least_width);
    fv_bytes *jpeg = &shot->jpegs[size];
    if (!jpeg->data)
        fv_image_encode_with_quality(shot->pictures[size], "jpeg", QUALITY, jpeg, NULL);
    if (!jpeg->data)
        jpeg = NULL;
    pthread_mutex_unlock(&shot->lock);
    return jpeg;
}
