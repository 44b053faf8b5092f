#include "inference.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "options.h"

typedef struct stream {
    fv_context *context;
    const fv_tensor *inputs;
    size_t input_count;
    double origin;

    pthread_t thread;
    trace trace;
    fv_error error;
} stream;

static fv_status append(trace *self, const query *added, fv_error *err)
{
    /* The list doubles whenever its length is a power of two. */
    if ((self->count & (self->count - 1)) == 0) {
        query *grown = realloc(self->queries, (2 * self->count + 1) * sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY(err);
        self->queries = grown;
    }
    self->queries[self->count++] = *added;
    return FV_OK;
}

static bool is_finished(const trace *self, double now_ms)
{
    return self->count > 0 && self->count >= (size_t)given.iterations &&
           now_ms - self->queries[0].start_ms >= given.duration * 1e3;
}

static fv_status run_stream(stream *self, fv_error *err)
{
    for (;;) {
        query run = {(clock_seconds() - self->origin) * 1e3, {.size = sizeof run.times}};
        if (is_finished(&self->trace, run.start_ms))
            return FV_OK;
        TRY(fv_context_run_timed(self->context, given.no_transfers ? NULL : self->inputs,
                                 self->input_count, &run.times, err));
        /* An endless run reports nothing, so it keeps nothing. */
        if (run.start_ms + run.times.upload_ms < given.warmup_ms || given.duration < 0)
            self->trace.warmup_count++;
        else
            TRY(append(&self->trace, &run, err));
    }
}

static void *stream_thread(void *argument)
{
    stream *self = argument;
    self->error.status = run_stream(self, &self->error);
    return NULL;
}

/* Stream 0 borrows the session's context. A first run uploads the inputs and touches all memory. */
static fv_status prepare_streams(const session *self, const fv_tensor *inputs, stream *streams,
                                 fv_error *err)
{
    size_t count = fv_model_input_count(self->model);
    for (int i = 0; i < given.streams; i++) {
        streams[i] = (stream){i ? NULL : self->context, inputs, count};
        if (i)
            TRY(fv_context_create(self->engine, &streams[i].context, err));
        TRY(fv_context_run(streams[i].context, inputs, count, err));
        TRY(fv_context_run_timed(streams[i].context, inputs, count,
                                 &(fv_run_times){.size = sizeof(fv_run_times)}, err));
    }
    return FV_OK;
}

static fv_status run_streams(stream *streams, fv_error *err)
{
    double origin = clock_seconds();
    int started = 0, problem = 0;
    while (started < given.streams && !problem) {
        streams[started].origin = origin;
        problem = pthread_create(&streams[started].thread, NULL, stream_thread, &streams[started]);
        started += !problem;
    }
    for (int i = 0; i < started; i++)
        pthread_join(streams[i].thread, NULL);
    if (problem)
        return FAIL(err, FV_ERR_MEMORY, "cannot start stream %d: %s", started, strerror(problem));
    return FV_OK;
}

static int by_start(const void *a, const void *b)
{
    double first = ((const query *)a)->start_ms, second = ((const query *)b)->start_ms;
    return (first > second) - (first < second);
}

static fv_status merge_traces(const stream *streams, trace *out, fv_error *err)
{
    for (const stream *each = streams; each < streams + given.streams; each++) {
        if (each->error.status != FV_OK)
            return FAIL(err, each->error.status, "%s", each->error.message);
        out->warmup_count += each->trace.warmup_count;
        for (size_t i = 0; i < each->trace.count; i++)
            TRY(append(out, &each->trace.queries[i], err));
    }
    qsort(out->queries, out->count, sizeof *out->queries, by_start);
    return FV_OK;
}

fv_status run_inference(const session *self, const fv_tensor *inputs, trace *out, fv_error *err)
{
    stream *streams = calloc((size_t)given.streams, sizeof *streams);
    if (!streams)
        return OUT_OF_MEMORY(err);
    fv_status status = prepare_streams(self, inputs, streams, err);
    if (status == FV_OK)
        status = run_streams(streams, err);
    if (status == FV_OK)
        status = merge_traces(streams, out, err);
    for (int i = 0; i < given.streams; i++) {
        free(streams[i].trace.queries);
        if (i)
            fv_context_destroy(streams[i].context);
    }
    free(streams);
    return status;
}
