#include "media/page/http.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory_stream.h"

enum {
    IDLE_SECONDS = 30, /* without a byte taken or given, before a connection is cut */
    FEED_BLOCK_BYTES = 64 << 10,
    PASSING_CONNECTIONS = 32,
    STACK_BYTES = 1 << 20, /* of each connection; at the usual 8 MB, all would take a gigabyte */
};

#define MHD_FUNCTIONS(X)             \
    X(start_daemon)                  \
    X(stop_daemon)                   \
    X(get_connection_info)           \
    X(lookup_connection_value)       \
    X(create_response_from_callback) \
    X(add_response_header)           \
    X(queue_response)                \
    X(destroy_response)

/* libmicrohttpd brings GnuTLS and its libraries, so only a run that serves pays for them. */
static struct {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    MHD_FUNCTIONS(DECLARE)
} mhd;

/* An int before libmicrohttpd 0.9.71, and an enum since. */
typedef __typeof__(MHD_queue_response(NULL, 0, NULL)) mhd_result;

static char load_failure[256];

static void load_library(void)
{
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW | RTLD_LOCAL);
#define LOAD(name) &&(mhd.name = dlsym(library, "MHD_" #name))
    if (!(library MHD_FUNCTIONS(LOAD)))
        snprintf(load_failure, sizeof load_failure, "%s", dlerror());
}

struct fv_http {
    struct MHD_Daemon *daemon;
    fv_http_options options;
};

const char *fv_request_header(const fv_request *request, const char *name)
{
    return mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *fv_request_argument(const fv_request *request, const char *name)
{
    return mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

void fv_reply_refuse(fv_reply *reply, fv_http_code code, const char *format, ...)
{
    reply->code = code;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(reply->body, format, arguments);
    va_end(arguments);
    fputc('\n', reply->body);
}

/* The part of a body that is on its way out. */
typedef struct outbox {
    FILE *stream;
    fv_bytes bytes;
    size_t sent;
    fv_feed feed;
} outbox;

static void close_outbox(void *user)
{
    outbox *self = user;
    if (self->feed.finish)
        self->feed.finish(self->feed.user);
    fclose(self->stream);
    free(self->bytes.data);
    free(self);
}

static outbox *open_outbox(void)
{
    outbox *self = calloc(1, sizeof *self);
    if (self && (self->stream = fv_memory_stream_open(&self->bytes)))
        return self;
    free(self);
    return NULL;
}

static bool is_whole(outbox *self)
{
    return fflush(self->stream) == 0 && !ferror(self->stream);
}

static ssize_t read_outbox(void *user, uint64_t position, char *block, size_t room)
{
    (void)position;
    outbox *self = user;
    while (self->sent == self->bytes.size) {
        if (!self->feed.next)
            return MHD_CONTENT_READER_END_OF_STREAM;
        self->sent = self->bytes.size = 0;
        if (!self->feed.next(self->feed.user, self->stream))
            self->feed.next = NULL;
        if (!is_whole(self))
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    const size_t left = self->bytes.size - self->sent, size = left < room ? left : room;
    memcpy(block, self->bytes.data + self->sent, size);
    self->sent += size;
    return (ssize_t)size;
}

/* Nothing is cached, read as another type, framed or embedded elsewhere, or loaded from outside. */
static const char *const fixed_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; "
                                "frame-ancestors 'none'"},
};

static bool add_headers(struct MHD_Response *response, const fv_reply *reply)
{
    for (size_t i = 0; i < sizeof fixed_headers / sizeof *fixed_headers; i++)
        if (!mhd.add_response_header(response, fixed_headers[i][0], fixed_headers[i][1]))
            return false;
    return mhd.add_response_header(response, "Content-Type", reply->type) &&
           (!reply->extra_header ||
            mhd.add_response_header(response, reply->extra_header, reply->extra_value));
}

/* Left alone, the kernel queues megabytes for a slow client, which then sees old frames. */
static void keep_queue_short(struct MHD_Connection *connection)
{
    const int bytes = FEED_BLOCK_BYTES;
    setsockopt(mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
               IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

static mhd_result answer(const fv_http *server, const fv_request *request)
{
    outbox *body = open_outbox();
    if (!body)
        return MHD_NO;
    fv_reply reply = {FV_HTTP_OK, "text/plain; charset=utf-8", body->stream};
    server->options.handle(server->options.user, request, &reply);
    body->feed = reply.feed;
    if (reply.feed.next)
        keep_queue_short(request->connection);

    struct MHD_Response *response = NULL;
    if (is_whole(body))
        response =
            mhd.create_response_from_callback(reply.feed.next ? MHD_SIZE_UNKNOWN : body->bytes.size,
                                              FEED_BLOCK_BYTES, read_outbox, body, close_outbox);
    if (!response) {
        close_outbox(body);
        return MHD_NO;
    }
    const bool is_queued = add_headers(response, &reply) &&
                           mhd.queue_response(request->connection, reply.code, response);
    mhd.destroy_response(response);
    return is_queued ? MHD_YES : MHD_NO;
}

static mhd_result on_request(void *server, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **state)
{
    (void)version, (void)upload;
    /* The first call comes with the headers; an answer to it would close the connection. */
    if (!*state) {
        *state = server;
        return MHD_YES;
    }
    /* No request of ours has a body. */
    if (*upload_size)
        return MHD_NO;
    return answer(server, &(fv_request){method, path, connection});
}

/* What the library last said on this thread. Only the thread that starts a server reads it. */
static _Thread_local char complaint[256];

FV_PRINTF(2, 0) static void keep_complaint(void *user, const char *format, va_list arguments)
{
    (void)user;
    if (!*complaint)
        vsnprintf(complaint, sizeof complaint, format, arguments);
    complaint[strcspn(complaint, "\n")] = '\0';
}

static struct MHD_Daemon *start_daemon(fv_http *server)
{
    const fv_http_options *options = &server->options;
    const bool is_v6 = options->address->socket.any.sa_family == AF_INET6;
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD |
                           MHD_USE_POLL | MHD_USE_ITC | MHD_USE_ERROR_LOG |
                           (is_v6 ? MHD_USE_DUAL_STACK : 0) | (options->key ? MHD_USE_TLS : 0);
    /* The clients that stay must leave room for others, and for their own refusal. */
    const intptr_t from_one_address = fv_limit_value(&fv_limit_page_clients) + PASSING_CONNECTIONS;
    const struct MHD_OptionItem settings[] = {
        {MHD_OPTION_SOCK_ADDR, 0, (void *)&options->address->socket},
        {MHD_OPTION_CONNECTION_LIMIT, 2 * from_one_address},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, from_one_address},
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {options->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)options->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->certificate},
        {MHD_OPTION_END},
    };
    *complaint = '\0';
    return mhd.start_daemon(flags, (uint16_t)options->address->port, NULL, NULL, on_request, server,
                            MHD_OPTION_EXTERNAL_LOGGER, keep_complaint, NULL, MHD_OPTION_ARRAY,
                            settings, MHD_OPTION_END);
}

fv_status fv_http_start(const fv_http_options *options, fv_http **out, fv_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (*load_failure)
        return fv_fail(err, FV_ERR_UNSUPPORTED,
                       "the live page needs libmicrohttpd (package libmicrohttpd12): %s",
                       load_failure);

    fv_http *server = malloc(sizeof *server);
    if (!server)
        return fv_out_of_memory(err);
    server->options = *options;
    if (!(server->daemon = start_daemon(server))) {
        free(server);
        return fv_fail(err, FV_ERR_IO, "cannot serve at %s: %s", options->address->name, complaint);
    }
    *out = server;
    return FV_OK;
}

void fv_http_stop(fv_http *server)
{
    mhd.stop_daemon(server->daemon);
    free(server);
}
