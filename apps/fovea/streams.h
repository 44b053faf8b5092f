/* The streams of a command line: which inputs make one, and which outputs each gets. */
#ifndef APPS_STREAMS_H
#define APPS_STREAMS_H

#include "destinations.h"
#include "task_run.h"

enum {
    PICTURE,
    MAP,
    DESTINATIONS,
};

/* A video or a camera, or else all the photos of the command line. */
typedef struct stream {
    const char *operand; /* its first */
    int number;          /* which an output's %i stands for */
    bool is_photos;
    fv_source *source; /* NULL if it could not be opened */
    fv_sink **sinks;
    size_t sink_count;
    destination destinations[DESTINATIONS];

    size_t photo_count;
    size_t seen, failures; /* frames and failures so far, and the failures alone */
} stream;

typedef struct opened_sink {
    char *uri;
    fv_sink *sink;
} opened_sink;

typedef struct stream_list {
    stream *items;
    size_t count;
    opened_sink *sinks; /* each once, though streams may share it */
    size_t sink_count;

    size_t inputs, failures; /* a photo is an input, and so is a video */
    fv_error failure;        /* of the only input, which is the command's and is printed as that */
} stream_list;

/* Call streams_close() even after a failure. An input that does not open is named and left out. */
fv_status streams_open(stream_list *list, fv_task_kind kind, const task_request *request,
                       const char *const *operands, size_t count, fv_error *err);

/* Prints or keeps the failure of an input. Calls must not overlap. */
void streams_report(stream_list *list, const fv_error *problem);

/* Finishes the outputs, all of them even if one fails. */
fv_status streams_close(stream_list *list, fv_error *err);

#endif
