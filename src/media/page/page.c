#include "media/page/page.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "media/page/routes.h"

enum {
    DEFAULT_PORT = 8080,
    DEFAULT_WEBRTC_PORT = 8554,
    TOKEN_BYTES = 16
};

typedef struct page {
    fv_sink sink;
    fv_site site;
    fv_http *server;
    fv_bytes key, certificate;
    fv_arena arena;
} page;

static fv_board *board_of(fv_sink *sink)
{
    return ((page *)sink)->site.board;
}

static bool wants_picture(fv_sink *sink, int stream)
{
    return fv_board_wants_picture(board_of(sink), stream);
}

static fv_status write_sample(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    return fv_board_post(board_of(sink), sample, err);
}

static void set_status(fv_sink *sink, const char *text)
{
    fv_board_set_title(board_of(sink), text);
}

static void attach(fv_sink *sink, fv_pipeline *pipeline, int stream)
{
    fv_board_attach(board_of(sink), pipeline, stream);
}

static fv_status close_page(fv_sink *sink, fv_error *err)
{
    (void)err;
    page *self = (page *)sink;
    if (self->server) {
        fv_board_close(self->site.board);
        fv_http_stop(self->server);
    }
    fv_board_destroy(self->site.board);
    free(self->key.data);
    free(self->certificate.data);
    fv_arena_free(&self->arena);
    free(self);
    return FV_OK;
}

static const fv_sink_ops page_ops = {
    .is_shared = true,
    .check_stream = fv_board_check_stream,
    .wants_picture = wants_picture,
    .write = write_sample,
    .set_status = set_status,
    .attach = attach,
    .close = close_page,
};

static bool is_given(const char *text)
{
    return text && *text;
}

static fv_status read_credentials(page *self, const fv_uri *uri, const fv_stream_options *options,
                                  fv_error *err)
{
    const bool has_key = is_given(options->ssl_key), has_certificate = is_given(options->ssl_cert);
    if (!has_key && !has_certificate && strcmp(uri->scheme, "https") != 0)
        return FV_OK;
    if (!has_key || !has_certificate)
        return fv_fail(err, FV_ERR_ARGUMENT, "HTTPS needs both --ssl-key and --ssl-cert");
    FV_TRY(fv_file_read(options->ssl_key, &fv_limit_text_bytes, &self->key, err));
    return fv_file_read(options->ssl_cert, &fv_limit_text_bytes, &self->certificate, err);
}

static fv_status adopt_token(page *self, const char *token, fv_error *err)
{
    for (const char *c = token; *c; c++)
        if (!isascii(*c) || !isgraph(*c))
            return fv_fail(err, FV_ERR_ARGUMENT,
                           "a token must be ASCII without spaces, but its byte %d is 0x%02x",
                           (int)(c - token) + 1, (unsigned char)*c);
    self->site.guard.token = fv_arena_strdup(&self->arena, token);
    return self->site.guard.token ? FV_OK : fv_out_of_memory(err);
}

static fv_status make_token(page *self, fv_error *err)
{
    uint8_t noise[TOKEN_BYTES];
    if (getentropy(noise, sizeof noise) != 0)
        return fv_fail(err, FV_ERR_IO, "cannot make a token: %s", strerror(errno));
    char token[2 * TOKEN_BYTES + 1];
    for (size_t i = 0; i < TOKEN_BYTES; i++)
        snprintf(token + 2 * i, 3, "%02x", noise[i]);
    return adopt_token(self, token, err);
}

/* A token that only this message tells must get past --quiet. The user's own stays out of logs. */
static void announce(const page *self, const fv_address *address, bool made_token)
{
    const char *scheme = self->key.data ? "https" : "http", *token = self->site.guard.token;
    if (made_token)
        fv_log(FV_LOG_WARNING, "the live page is open to other machines, at %s://%s/#token=%s",
               scheme, address->name, token);
    else
        fv_log(FV_LOG_INFO, "the live page is at %s://%s/%s", scheme, address->name,
               token ? " and asks for your token" : "");
}

static fv_status serve(page *self, const fv_uri *uri, const fv_stream_options *options,
                       fv_error *err)
{
    const bool is_webrtc = strcmp(uri->scheme, "webrtc") == 0;
    const int port = uri->port ? uri->port : is_webrtc ? DEFAULT_WEBRTC_PORT : DEFAULT_PORT;
    fv_address address;
    FV_TRY(fv_address_resolve(uri->host, port, &address, err));
    FV_TRY(read_credentials(self, uri, options, err));

    const char *token = is_given(options->token) ? options->token : getenv("FOVEA_TOKEN");
    const bool makes_token = !is_given(token) && !address.is_loopback;
    if (is_given(token) || makes_token)
        FV_TRY(makes_token ? make_token(self, err) : adopt_token(self, token, err));

    self->site.guard.host = fv_arena_strdup(&self->arena, uri->host);
    self->site.board = fv_board_create();
    if (!self->site.guard.host || !self->site.board)
        return fv_out_of_memory(err);

    const fv_http_options http = {
        .address = &address,
        .key = (const char *)self->key.data,
        .certificate = (const char *)self->certificate.data,
        .handle = fv_site_handle,
        .user = &self->site,
    };
    FV_TRY(fv_http_start(&http, &self->server, err));
    if (is_webrtc)
        fv_log(FV_LOG_WARNING, "Fovea has no WebRTC; the live page serves %s instead", uri->name);
    announce(self, &address, makes_token);
    return FV_OK;
}

fv_status fv_page_open(const fv_uri *uri, const fv_stream_options *options, fv_sink **out,
                       fv_error *err)
{
    page *self = calloc(1, sizeof *self);
    if (!self)
        return fv_out_of_memory(err);
    self->sink.ops = &page_ops;
    *out = &self->sink;
    return serve(self, uri, options, err);
}
