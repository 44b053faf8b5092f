#include "media/page/feeds.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/*
 * No part can hold a line break and then this: JSON has no line breaks, and a JPEG would have to
 * hit upon some 30 bytes.
 */
#define BOUNDARY "fovea-7d1c9e52b08f4a63-c5e0a9d4"

/* Leaves `*out` alone if the request lacks the argument. */
static bool read_number(const fv_request *request, const char *name, int64_t most, int64_t *out,
                        fv_reply *reply)
{
    const char *text = fv_request_argument(request, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *out >= 0 && *out <= most)
        return true;
    fv_reply_refuse(reply, FV_HTTP_BAD_REQUEST,
                    "%s needs a whole number from 0 to %" PRId64 ", got '%s'", name, most, text);
    return false;
}

static bool read_width(const fv_request *request, int *out, fv_reply *reply)
{
    int64_t width = INT_MAX;
    if (!read_number(request, "width", INT_MAX, &width, reply))
        return false;
    *out = width ? (int)width : 1;
    return true;
}

/* A client of one stream's pictures. */
typedef struct watcher {
    fv_viewer viewer;
    int stream, width;
} watcher;

static bool read_watcher(fv_board *board, const fv_request *request, watcher *out, fv_reply *reply)
{
    int64_t stream = 0;
    if (!read_number(request, "stream", INT_MAX, &stream, reply) ||
        !read_width(request, &out->width, reply))
        return false;
    if (!fv_board_has_stream(board, (int)stream)) {
        fv_reply_refuse(reply, FV_HTTP_NOT_FOUND, "There is no stream %d.", (int)stream);
        return false;
    }
    out->stream = (int)stream;
    out->viewer.streams[stream] = true;
    return true;
}

/* A new picture; if none comes in time, the last; and if there is none at all, NULL. */
static fv_shot *next_shot(fv_board *board, watcher *self, bool *is_open)
{
    fv_shot *shots[FV_LIMIT_PAGE_STREAMS];
    *is_open = fv_board_take_pictures(board, &self->viewer, shots);
    if (!shots[self->stream]) {
        self->viewer.seen = 0;
        fv_board_take_pictures(board, &self->viewer, shots);
    }
    return shots[self->stream];
}

void fv_serve_snapshot(fv_board *board, const fv_request *request, fv_reply *reply)
{
    watcher client = {.viewer.seen = fv_board_serial(board)};
    if (!read_watcher(board, request, &client, reply))
        return;
    bool is_open;
    fv_shot *shot = next_shot(board, &client, &is_open);
    const fv_bytes *jpeg = shot ? fv_shot_jpeg(shot, client.width) : NULL;
    if (jpeg) {
        reply->type = "image/jpeg";
        fwrite(jpeg->data, 1, jpeg->size, reply->body);
    } else {
        fv_reply_refuse(reply, FV_HTTP_UNAVAILABLE, "Stream %d has no picture yet.", client.stream);
    }
    fv_shot_release(shot);
}

static void write_jpeg_part(const fv_bytes *jpeg, FILE *body)
{
    fprintf(body, "Content-Type: image/jpeg\r\nContent-Length: %zu\r\n\r\n", jpeg->size);
    fwrite(jpeg->data, 1, jpeg->size, body);
    fputs("\r\n", body);
}

/*
 * A client that stays. Only a write shows that it has gone, so each turn of a feed writes
 * something.
 */
typedef struct subscriber {
    fv_board *board;
    fv_member member;
    watcher pictures;
} subscriber;

static void unsubscribe(void *user)
{
    subscriber *self = user;
    fv_board_leave(self->board, &self->member);
    free(self);
}

static bool subscribe(const subscriber *client, bool (*next)(void *, FILE *), fv_reply *reply)
{
    subscriber *self = malloc(sizeof *self);
    if (self)
        *self = *client;
    fv_error err;
    if ((self ? fv_board_join(self->board, &self->member, &err) : fv_out_of_memory(&err)) !=
        FV_OK) {
        free(self);
        fv_reply_refuse(reply, FV_HTTP_UNAVAILABLE, "%s.", err.message);
        return false;
    }
    reply->feed = (fv_feed){next, unsubscribe, self};
    return true;
}

static bool next_mjpeg(void *user, FILE *body)
{
    subscriber *self = user;
    bool is_open;
    fv_shot *shot = next_shot(self->board, &self->pictures, &is_open);
    const fv_bytes *jpeg = shot ? fv_shot_jpeg(shot, self->pictures.width) : NULL;
    if (jpeg) {
        fputs("--" BOUNDARY "\r\n", body);
        write_jpeg_part(jpeg, body);
    } else {
        fputs("\r\n", body);
    }
    fv_shot_release(shot);
    return is_open;
}

void fv_serve_mjpeg(fv_board *board, const fv_request *request, fv_reply *reply)
{
    subscriber client = {board};
    if (read_watcher(board, request, &client.pictures, reply) &&
        subscribe(&client, next_mjpeg, reply))
        reply->type = "multipart/x-mixed-replace; boundary=" BOUNDARY;
}

static bool next_event(void *user, FILE *body)
{
    subscriber *self = user;
    char *json;
    int64_t missed;
    const bool goes_on = fv_board_take_event(self->board, &self->member, &json, &missed);
    if (missed)
        fprintf(body, "event: missed\ndata: %" PRId64 "\n\n", missed);
    if (json)
        fprintf(body, "data: %s\n\n", json);
    else
        fputs(goes_on ? ":\n\n" : "event: end\ndata:\n\n", body);
    free(json);
    return goes_on;
}

void fv_serve_events(fv_board *board, const fv_request *request, fv_reply *reply)
{
    (void)request;
    if (subscribe(&(subscriber){board, {.wants_events = true}}, next_event, reply))
        reply->type = "text/event-stream";
}

static void write_field(const char *name, int stream, const char *attributes, FILE *body)
{
    fprintf(body, "--" BOUNDARY "\r\nContent-Disposition: form-data; name=\"%s-%d\"%s\r\n", name,
            stream, attributes);
}

static void write_shot(fv_shot *shot, int stream, int width, FILE *body)
{
    const fv_bytes *jpeg = fv_shot_jpeg(shot, width);
    if (jpeg) {
        write_field("picture", stream, "; filename=\"picture.jpg\"", body);
        write_jpeg_part(jpeg, body);
    }
    if (fv_shot_json(shot)) {
        write_field("result", stream, "", body);
        fprintf(body, "\r\n%s\r\n", fv_shot_json(shot));
    }
}

void fv_serve_pictures(fv_board *board, const fv_request *request, fv_reply *reply)
{
    fv_viewer viewer = {0};
    int width;
    if (!read_number(request, "after", INT64_MAX, &viewer.seen, reply) ||
        !read_width(request, &width, reply))
        return;
    /* A digit for each stream, 1 if it is in view. */
    const char *mask = fv_request_argument(request, "streams");
    for (int stream = 0; mask && stream < FV_LIMIT_PAGE_STREAMS && mask[stream]; stream++)
        viewer.streams[stream] = mask[stream] == '1';

    fv_shot *shots[FV_LIMIT_PAGE_STREAMS];
    fv_board_take_pictures(board, &viewer, shots);
    reply->type = "multipart/form-data; boundary=" BOUNDARY;
    for (int stream = 0; stream < FV_LIMIT_PAGE_STREAMS; stream++) {
        if (shots[stream])
            write_shot(shots[stream], stream, width, reply->body);
        fv_shot_release(shots[stream]);
    }
    fprintf(reply->body,
            "--" BOUNDARY "\r\nContent-Disposition: form-data; name=\"serial\"\r\n\r\n"
            "%" PRId64 "\r\n--" BOUNDARY "--\r\n",
            viewer.seen);
}
