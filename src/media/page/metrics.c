#include "media/page/metrics.h"

#include <string.h>

typedef struct metric {
    const char *name, *type;
    const char *key; /* in the status; one that ends in _ms is given in seconds */
    const char *help;
} metric;

static const metric page_metrics[] = {
    {"threshold", "gauge", "threshold", "The least score of a result."},
    {"feeds", "gauge", "feeds", "Clients of /events and of MJPEG streams."},
};

static const metric stream_metrics[] = {
    {"stream_up", "gauge", "state", "1 while it runs; 0 while it is away, or has ended."},
    {"frames_total", "counter", "frames", "Frames delivered."},
    {"dropped_frames_total", "counter", "dropped", "Frames that a live source dropped."},
    {"failures_total", "counter", "failures", "Frames that could not be read."},
    {"frames_per_second", "gauge", "fps", "The rate of the latest frames."},
    {"batch_frames", "gauge", "batch", "Frames in a run of the task."},
    {"wait_seconds", "gauge", "wait_ms", "From a frame's arrival to the start of its run."},
    {"infer_seconds", "gauge", "infer_ms", "A run of the task: pixels in, results out."},
    {"draw_seconds", "gauge", "draw_ms", "Drawing a frame's results."},
    {"write_seconds", "gauge", "write_ms", "Writing a frame to its outputs."},
    {"delay_seconds", "gauge", "delay_ms", "From a frame's arrival to its delivery."},
};

static void write_heading(const metric *self, FILE *out)
{
    fprintf(out, "# HELP fovea_%s %s\n", self->name, self->help);
    fprintf(out, "# TYPE fovea_%s %s\n", self->name, self->type);
}

static void write_labels(const json_t *stream, FILE *out)
{
    fprintf(out, "{stream=\"%d\",source=\"",
            (int)json_integer_value(json_object_get(stream, "stream")));
    for (const char *c = json_string_value(json_object_get(stream, "name")); *c; c++) {
        if (*c == '\n' || *c == '\\' || *c == '"')
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    fputs("\"}", out);
}

/* NULL if `owner` lacks the figure. */
static json_t *value_of(const metric *self, const json_t *owner)
{
    json_t *value = json_object_get(owner, self->key);
    if (json_is_string(value))
        return json_integer(strcmp(json_string_value(value), "running") == 0);
    if (!json_is_number(value))
        return NULL;
    return strstr(self->key, "_ms") ? json_real(json_number_value(value) / 1000)
                                    : json_incref(value);
}

static void write_sample(const metric *self, const json_t *owner, FILE *out)
{
    json_t *value = value_of(self, owner);
    if (!value)
        return;
    fprintf(out, "fovea_%s", self->name);
    if (json_object_get(owner, "stream"))
        write_labels(owner, out);
    fputc(' ', out);
    /* Unlike printf, Jansson writes a decimal point in every locale. */
    json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    fputc('\n', out);
    json_decref(value);
}

static void write_for_streams(const metric *self, const json_t *streams, FILE *out)
{
    write_heading(self, out);
    for (size_t i = 0; i < json_array_size(streams); i++)
        write_sample(self, json_array_get(streams, i), out);
}

void fv_metrics_write(const json_t *status, FILE *out)
{
    for (size_t i = 0; i < sizeof page_metrics / sizeof *page_metrics; i++) {
        write_heading(&page_metrics[i], out);
        write_sample(&page_metrics[i], status, out);
    }
    for (size_t i = 0; i < sizeof stream_metrics / sizeof *stream_metrics; i++)
        write_for_streams(&stream_metrics[i], json_object_get(status, "streams"), out);
}
