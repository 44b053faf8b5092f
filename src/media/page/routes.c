#include "media/page/routes.h"

#include <string.h>

#include "media/page/feeds.h"
#include "media/page/metrics.h"

#define EMBED(name, file)                                            \
    __asm__(".pushsection .rodata\n" #name ":\n"                     \
            ".incbin \"" FV_ASSETS file "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_html, "index.html");
EMBED(page_style, "page.css");
EMBED(page_script, "page.js");
EMBED(page_icon, "icon.svg");

typedef struct asset {
    const char *path, *type, *text;
} asset;

static const asset assets[] = {
    {"/", "text/html; charset=utf-8", page_html},
    {"/page.css", "text/css; charset=utf-8", page_style},
    {"/page.js", "text/javascript; charset=utf-8", page_script},
    {"/icon.svg", "image/svg+xml", page_icon},
    {0},
};

static json_t *get_status(fv_board *board, fv_reply *reply)
{
    json_t *status = fv_board_status(board);
    if (!status)
        fv_reply_refuse(reply, FV_HTTP_UNAVAILABLE, "Out of memory.");
    return status;
}

static void serve_status(fv_board *board, const fv_request *request, fv_reply *reply)
{
    (void)request;
    json_t *status = get_status(board, reply);
    if (!status)
        return;
    reply->type = "application/json";
    json_dumpf(status, reply->body, JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(10));
    fputc('\n', reply->body);
    json_decref(status);
}

static void serve_metrics(fv_board *board, const fv_request *request, fv_reply *reply)
{
    (void)request;
    json_t *status = get_status(board, reply);
    if (!status)
        return;
    reply->type = FV_METRICS_TYPE;
    fv_metrics_write(status, reply->body);
    json_decref(status);
}

static void set_threshold(fv_board *board, const fv_request *request, fv_reply *reply)
{
    const char *value = fv_request_argument(request, "value");
    fv_error err;
    if (!value)
        fv_reply_refuse(reply, FV_HTTP_BAD_REQUEST, "Give a value, as in /threshold?value=0.5.");
    else if (fv_board_set_threshold(board, value, &err) != FV_OK)
        fv_reply_refuse(reply,
                        err.status == FV_ERR_UNSUPPORTED ? FV_HTTP_CONFLICT : FV_HTTP_BAD_REQUEST,
                        "%s", err.message);
}

typedef struct route {
    const char *method, *path;
    fv_route_fn *serve;
} route;

/* A change takes PUT, which no browser sends for another site without the server's leave. */
static const route routes[] = {
    {"GET", "/status", serve_status},        {"GET", "/metrics", serve_metrics},
    {"GET", "/events", fv_serve_events},     {"GET", "/picture.jpg", fv_serve_snapshot},
    {"GET", "/video.mjpeg", fv_serve_mjpeg}, {"GET", "/pictures", fv_serve_pictures},
    {"PUT", "/threshold", set_threshold},    {0},
};

static bool has_method(const fv_request *request, const char *method, fv_reply *reply)
{
    const bool is_head = strcmp(request->method, "HEAD") == 0;
    if (strcmp(is_head ? "GET" : request->method, method) == 0)
        return true;
    reply->extra_header = "Allow";
    reply->extra_value = method;
    fv_reply_refuse(reply, FV_HTTP_WRONG_METHOD, "%s takes %s.", request->path, method);
    return false;
}

void fv_site_handle(void *site, const fv_request *request, fv_reply *reply)
{
    const fv_site *self = site;
    const asset *file = assets;
    while (file->path && strcmp(file->path, request->path) != 0)
        file++;
    const route *way = routes;
    while (way->path && strcmp(way->path, request->path) != 0)
        way++;

    if (file->path) {
        if (fv_guard_admits_visit(&self->guard, request, reply) &&
            has_method(request, "GET", reply)) {
            reply->type = file->type;
            fputs(file->text, reply->body);
        }
    } else if (!way->path) {
        fv_reply_refuse(reply, FV_HTTP_NOT_FOUND, "There is nothing here. The page is at /.");
    } else if (fv_guard_admits_use(&self->guard, request, reply) &&
               has_method(request, way->method, reply)) {
        way->serve(self->board, request, reply);
    }
}
