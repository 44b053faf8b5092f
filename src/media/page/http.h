/* An HTTP server on libmicrohttpd. Each connection has a thread, so handlers may wait. */
#ifndef FV_MEDIA_PAGE_HTTP_H
#define FV_MEDIA_PAGE_HTTP_H

#include <stdio.h>

#include "media/page/address.h"

typedef struct fv_http fv_http;

typedef enum fv_http_code {
    FV_HTTP_OK = 200,
    FV_HTTP_BAD_REQUEST = 400,
    FV_HTTP_UNAUTHORISED = 401,
    FV_HTTP_FORBIDDEN = 403,
    FV_HTTP_NOT_FOUND = 404,
    FV_HTTP_WRONG_METHOD = 405,
    FV_HTTP_CONFLICT = 409,
    FV_HTTP_UNAVAILABLE = 503
} fv_http_code;

typedef struct fv_request {
    const char *method, *path;
    struct MHD_Connection *connection;
} fv_request;

/* Both give NULL for what the request lacks. */
const char *fv_request_header(const fv_request *request, const char *name);
const char *fv_request_argument(const fv_request *request, const char *name);

/* The rest of a body that goes on. `next` is called once the client has taken all before. */
typedef struct fv_feed {
    bool (*next)(void *user, FILE *body); /* false after the last part */
    void (*finish)(void *user);           /* called in any case */
    void *user;
} fv_feed;

/* A handler gets it as an empty text with FV_HTTP_OK. */
typedef struct fv_reply {
    fv_http_code code;
    const char *type;
    FILE *body;
    const char *extra_header, *extra_value;
    fv_feed feed;
} fv_reply;

/* Makes `reply` a line of text. */
FV_PRINTF(3, 4) void fv_reply_refuse(fv_reply *reply, fv_http_code code, const char *format, ...);

typedef struct fv_http_options {
    const fv_address *address;
    const char *key, *certificate; /* PEM texts that outlive the server; NULL for plain HTTP */
    void (*handle)(void *user, const fv_request *request, fv_reply *reply);
    void *user;
} fv_http_options;

fv_status fv_http_start(const fv_http_options *options, fv_http **out, fv_error *err);

/* Cuts the connections, and waits for their handlers and feeds to return. */
void fv_http_stop(fv_http *server);

#endif
