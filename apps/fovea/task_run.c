#include "task_run.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"
#include "destinations.h"
#include "task_flags.h"

enum {
    PICTURE,
    MAP,
    DESTINATIONS,
};

enum {
    MAX_BATCH = 256
};

typedef struct job {
    const task_request *request;
    fv_task_kind kind;
    fv_task *task;
    fv_history *history; /* of the sequence in hand */
    photo_list photos;
    destination destinations[DESTINATIONS];
    size_t failures;
    fv_error failure; /* the latest, which is not yet printed */
} job;

/* The photos of a batch that could be read. */
typedef struct batch {
    size_t count;
    size_t indices[MAX_BATCH];
    fv_image *images[MAX_BATCH];
    fv_history *histories[MAX_BATCH];
    fv_result *results[MAX_BATCH];
} batch;

/* With one input its failure is the command's, and is printed as that. */
static void note_failure(job *self, const fv_error *err, bool is_only_input)
{
    self->failures++;
    if (is_only_input)
        self->failure = *err;
    else
        console_error(err);
}

static void print_finding(const fv_finding *finding, fv_task_kind kind)
{
    const float *box = finding->box;
    printf("  %5.1f%%  ", 100 * finding->score);
    /* A label comes from a model's author, and must not drive the terminal. */
    for (const char *c = finding->label; *c; c++)
        putchar((unsigned char)*c < ' ' ? ' ' : *c);
    if (finding->track_id)
        printf(" #%d", finding->track_id);
    if (kind == FV_TASK_DETECT || kind == FV_TASK_POSE)
        printf("  (%.0f, %.0f) to (%.0f, %.0f)", box[0], box[1], box[2], box[3]);
    putchar('\n');
}

/* The JSON has the figures of a map. */
static fv_status print_map(char *json, fv_task_kind kind, fv_error *err)
{
    json_t *report = NULL;
    TRY(report_parse(json, &report, err));
    const json_t *depth = json_object_get(report, "depth");
    if (kind == FV_TASK_DEPTH)
        printf("  depth from %g to %g\n", report_number(depth, "min"), report_number(depth, "max"));
    else
        printf("  %5.1f%%  foreground\n", 100 * report_number(report, "foreground"));
    json_decref(report);
    return FV_OK;
}

static fv_status print_result(const job *self, const photo *source, const fv_result *result,
                              fv_error *err)
{
    const bool has_findings = self->kind != FV_TASK_DEPTH && self->kind != FV_TASK_MATTE;
    char *json = NULL;
    if (self->request->as_json || !has_findings)
        TRY(fv_result_json(result, source->path, source->frame, &json, err));

    console_clear();
    puts(self->request->as_json ? json : source->path);
    if (self->request->as_json)
        fv_free(json);
    else if (!has_findings)
        TRY(print_map(json, self->kind, err));
    else if (fv_result_count(result) == 0)
        puts("  nothing found");
    for (size_t i = 0; !self->request->as_json && i < fv_result_count(result); i++)
        print_finding(fv_result_finding(result, i), self->kind);
    return console_flush(err);
}

static fv_status save_and_destroy(fv_image *image, const char *path, fv_error *err)
{
    const fv_status status = fv_image_save(image, path, err);
    fv_image_destroy(image);
    return status;
}

static fv_status save_map(const fv_tensor *map, const char *path, fv_error *err)
{
    if (map->dtype != FV_U8)
        return fv_tensor_save(path, map, err);
    const fv_frame frame = {
        .size = sizeof frame,
        .format = FV_PIXEL_GREY,
        .width = (int)map->shape.dims[1],
        .height = (int)map->shape.dims[0],
        .planes = {map->data},
    };
    fv_image *grey = NULL;
    TRY(fv_image_wrap(&frame, &grey, err));
    return save_and_destroy(grey, path, err);
}

static fv_status deliver(const job *self, const batch *photos, size_t slot, fv_error *err)
{
    const size_t index = photos->indices[slot];
    const fv_result *result = photos->results[slot];
    char *const *pictures = self->destinations[PICTURE].paths;
    char *const *maps = self->destinations[MAP].paths;
    if (maps)
        TRY(save_map(fv_result_map(result), maps[index], err));
    if (pictures) {
        fv_image *picture = NULL;
        TRY(fv_result_draw(result, photos->images[slot], &picture, err));
        TRY(save_and_destroy(picture, pictures[index], err));
    }
    return print_result(self, &self->photos.items[index], result, err);
}

/* Reads photos from `*next` on, up to a full batch or the end of their sequence. */
static fv_status gather(job *self, size_t *next, batch *photos, fv_error *err)
{
    if (self->photos.items[*next].frame == 0) {
        fv_history_destroy(self->history);
        TRY(fv_history_create(self->task, &self->history, err));
    }
    do {
        fv_error problem;
        const size_t slot = photos->count;
        photos->indices[slot] = *next;
        photos->histories[slot] = self->history;
        if (fv_image_load(self->photos.items[*next].path, &photos->images[slot], &problem) == FV_OK)
            photos->count++;
        else
            note_failure(self, &problem, self->photos.count == 1 && !self->failures);
        ++*next;
    } while (*next < self->photos.count && self->photos.items[*next].frame > 0 &&
             photos->count < (size_t)self->request->batch && photos->count < MAX_BATCH);
    return FV_OK;
}

static fv_status run_batch(job *self, size_t *next, batch *photos, fv_error *err)
{
    TRY(gather(self, next, photos, err));
    TRY(fv_task_run(self->task, (const fv_image *const *)photos->images, photos->histories,
                    photos->count, photos->results, err));
    for (size_t slot = 0; slot < photos->count; slot++)
        TRY(deliver(self, photos, slot, err));
    return FV_OK;
}

static fv_status run_photos(job *self, fv_error *err)
{
    fv_status status = FV_OK;
    for (size_t next = 0; next < self->photos.count && status == FV_OK;) {
        batch photos = {0};
        status = run_batch(self, &next, &photos, err);
        for (size_t slot = 0; slot < photos.count; slot++) {
            fv_result_destroy(photos.results[slot]);
            fv_image_destroy(photos.images[slot]);
        }
        if (next < self->photos.count)
            console_log(FV_LOG_PROGRESS, "%zu of %zu photos", next, self->photos.count);
    }
    return status;
}

static fv_status run_job(job *self, const text_list *operands, fv_error *err)
{
    TRY(load_task(operands->items[0], self->kind, self->request->picture_path, &self->task, err));
    for (size_t i = 1; i < operands->count; i++) {
        fv_error problem;
        if (photos_add(&self->photos, operands->items[i], &problem) != FV_OK)
            note_failure(self, &problem, operands->count == 2);
    }
    const size_t inputs = self->photos.count + self->failures;
    TRY(destinations_plan(self->destinations, DESTINATIONS, &self->photos, err));
    TRY(run_photos(self, err));

    if (self->failure.status)
        return FAIL(err, FV_ERR_IO, "%s", self->failure.message);
    if (self->failures)
        return FAIL(err, FV_ERR_IO, "%zu of %zu inputs could not be read", self->failures, inputs);
    return FV_OK;
}

fv_status run_task(fv_task_kind kind, const task_request *request, const text_list *operands,
                   fv_error *err)
{
    const bool is_depth = kind == FV_TASK_DEPTH;
    job self = {
        .request = request,
        .kind = kind,
        .destinations[PICTURE] = {"--output", request->picture_path,
                                  kind == FV_TASK_MATTE ? ".png" : NULL, true},
        .destinations[MAP] = {is_depth ? "--map" : "--mask", request->map_path,
                              is_depth ? ".npy" : ".png"},
    };
    const fv_status status = run_job(&self, operands, err);
    for (int i = 0; i < DESTINATIONS; i++)
        destination_free(&self.destinations[i]);
    photos_free(&self.photos);
    fv_history_destroy(self.history);
    fv_task_destroy(self.task);
    return status;
}
