#include "task_run.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "common/clock.h"
#include "feedback.h"
#include "findings.h"
#include "stream_flags.h"
#include "streams.h"
#include "task_flags.h"

#define FEEDBACK_SECONDS 0.1
/* `timeout` sends its signal twice: to the program, and then to its process group. */
#define ECHO_SECONDS 0.2

typedef struct job {
    const task_request *request;
    fv_task_kind kind;
    task_list tasks;
    stream_list streams;
    stream **running; /* by their places in the pipeline */
    size_t running_count;
    bool is_plain; /* only photos come in, and nothing that goes out needs finishing */
    fv_pipeline *pipeline;
    pthread_mutex_t report_lock;
} job;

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

static fv_status deliver(void *user, const fv_sample *sample, fv_error *err)
{
    const job *self = user;
    stream *from = self->running[sample->stream];
    const size_t index = from->is_photos ? from->seen++ % from->photo_count : from->seen++;
    char path[PATH_MAX];
    if (destination_path(&from->destinations[MAP], index, path))
        TRY(save_map(fv_result_map(sample->result), path, err));
    if (destination_path(&from->destinations[PICTURE], index, path)) {
        fv_image *picture = NULL;
        TRY(fv_result_draw(sample->result, sample->image, &picture, err));
        TRY(save_and_destroy(picture, path, err));
    }
    if (self->request->as_json)
        return print_json(sample, err);
    /* The lines of a video rush past, so they are for those who asked for nothing else. */
    const bool has_output = from->sink_count || self->request->map_path;
    return from->is_photos || !has_output ? print_findings(sample, self->kind, from->is_photos, err)
                                          : FV_OK;
}

static void note_problem(void *user, int place, const fv_error *problem)
{
    job *self = user;
    stream *from = self->running[place];
    pthread_mutex_lock(&self->report_lock);
    /* An input counts once, however often it is looped over or goes wrong. */
    if (from->is_photos ? from->seen++ < from->photo_count : !from->failures++)
        self->streams.failures++;
    streams_report(&self->streams, problem);
    pthread_mutex_unlock(&self->report_lock);
}

static _Atomic double interrupted_at; /* or 0 */

/* The first signal lets the outputs be finished, and a later one ends the program at once. */
static void interrupt(int number)
{
    const double now = clock_seconds();
    if (interrupted_at == 0) {
        interrupted_at = now;
    } else if (now > interrupted_at + ECHO_SECONDS) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static fv_status assemble(job *self, fv_error *err)
{
    if (!(self->running = calloc(self->streams.count, sizeof(stream *))))
        return OUT_OF_MEMORY(err);
    self->is_plain =
        self->streams.count == 1 && self->streams.items[0].is_photos && !self->streams.sink_count;
    const fv_pipeline_options options = {
        .size = sizeof options,
        .batch = self->request->batch,
        .wait_ms = stream_flag_values()->batch_wait_ms,
        /* Photos are read more slowly than one worker runs them. */
        .workers = self->is_plain ? 1 : 0,
        .deliver = deliver,
        .problem = note_problem,
        .user = self,
    };
    TRY(fv_pipeline_create(self->tasks.items, self->tasks.count, &options, &self->pipeline, err));
    for (stream *one = self->streams.items; one < self->streams.items + self->streams.count;
         one++) {
        if (!one->source)
            continue;
        self->running[self->running_count++] = one;
        TRY(fv_pipeline_add(self->pipeline, one->source, one->sinks, one->sink_count, err));
    }
    return FV_OK;
}

static fv_status run_pipeline(job *self, fv_error *err)
{
    if (!self->is_plain)
        catch_signals();
    const double start = clock_seconds();
    TRY(fv_pipeline_start(self->pipeline, err));
    fv_status status;
    while ((status = fv_pipeline_wait(self->pipeline, FEEDBACK_SECONDS, err)) == FV_ERR_TIMEOUT) {
        if (interrupted_at > 0)
            fv_pipeline_stop(self->pipeline);
        show_progress(self->pipeline, self->is_plain ? "photos" : "frames",
                      clock_seconds() - start);
    }
    if (!self->is_plain)
        show_summary(self->pipeline, clock_seconds() - start);
    return status;
}

static bool will_draw(const task_request *request)
{
    for (size_t i = 0; i < request->outputs.count; i++)
        if (fv_uri_get_kind(request->outputs.items[i]) != FV_URI_JSON)
            return true;
    return false;
}

static fv_status run_job(job *self, const text_list *operands, fv_error *err)
{
    const stream_list *streams = &self->streams;
    TRY(load_tasks(operands->items[0], self->kind, will_draw(self->request), &self->tasks, err));
    TRY(streams_open(&self->streams, self->kind, self->request, operands->items + 1,
                     operands->count - 1, err));
    TRY(assemble(self, err));
    TRY(run_pipeline(self, err));
    if (streams->failure.status)
        return FAIL(err, FV_ERR_IO, "%s", streams->failure.message);
    if (streams->failures)
        return FAIL(err, FV_ERR_IO, "%zu of %zu inputs could not be read", streams->failures,
                    streams->inputs);
    return FV_OK;
}

fv_status run_task(fv_task_kind kind, const task_request *request, const text_list *operands,
                   fv_error *err)
{
    job self = {.request = request, .kind = kind, .report_lock = PTHREAD_MUTEX_INITIALIZER};
    fv_status status = run_job(&self, operands, err);
    fv_pipeline_destroy(self.pipeline);
    fv_error failure;
    if (streams_close(&self.streams, &failure) != FV_OK && status == FV_OK)
        status = FAIL(err, failure.status, "%s", failure.message);
    free(self.running);
    free_tasks(&self.tasks);
    return status;
}
