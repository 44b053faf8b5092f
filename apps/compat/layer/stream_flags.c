#include "stream_flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "args.h"
#include "log.h"

enum {
    MOST_PIXELS_A_SIDE = 32768
};

static fv_status read_numbers(bool is_input, const fvc_args *args, fv_stream_options *out,
                              fv_error *err)
{
    /* The flags of both streams come first, so that those of one override them. */
    const char *const widths[] = {"width", is_input ? "input-width" : "output-width"};
    const char *const heights[] = {"height", is_input ? "input-height" : "output-height"};
    const char *const rates[] = {"framerate", is_input ? "input-rate" : "output-rate"};
    for (int i = 0; i < 2; i++) {
        TRY(args_whole(args, widths[i], 0, MOST_PIXELS_A_SIDE, &out->width, err));
        TRY(args_whole(args, heights[i], 0, MOST_PIXELS_A_SIDE, &out->height, err));
        TRY(fvc_args_number(args, rates[i], 0, 1e4, &out->rate, err));
    }
    TRY(args_whole(args, is_input ? "input-latency" : "output-latency", 0, 600000, &out->latency_ms,
                   err));
    TRY(args_whole(args, "num-buffers", 1, 1024, &out->buffers, err));
    return is_input ? args_whole(args, "loop", -1, INT32_MAX, &out->loop, err)
                    : args_whole(args, "bitrate", 0, INT32_MAX, &out->bitrate, err);
}

static const char *keep(char *copy, size_t size, const char *text)
{
    snprintf(copy, size, "%s", text ? text : "");
    return copy;
}

#define KEEP(array, text) keep(array, sizeof(array), text)

fv_status stream_read_flags(unsigned side, const char *uri, const fvc_args *args,
                            fv_stream_options *options, stream_state *state, fv_error *err)
{
    const bool is_input = side == FVC_FLAGS_SOURCE;
    log_adopt_library();
    TRY(args_check(args, side, err));
    *options = (fv_stream_options){
        .size = sizeof *options,
        .codec = fvc_args_text(args, is_input ? "input-codec" : "output-codec", NULL),
        .coder = fvc_args_text(args, is_input ? "input-decoder" : "output-encoder", NULL),
        .flip = is_input
                    ? fvc_args_text(args, "input-flip", fvc_args_text(args, "flip-method", NULL))
                    : fvc_args_text(args, "output-flip", NULL),
        .save = fvc_args_text(args, is_input ? "input-save" : "output-save", NULL),
        .latency_ms = 10,
        .bitrate = is_input ? 0 : 4000000,
        .fullscreen = fvc_args_has(args, "fullscreen"),
        .maximized = fvc_args_has(args, "maximized"),
        .ssl_key = fvc_args_text(args, "ssl-key", getenv("SSL_KEY")),
        .ssl_cert = fvc_args_text(args, "ssl-cert", getenv("SSL_CERT")),
    };
    TRY(read_numbers(is_input, args, options, err));

    KEEP(state->flip, options->flip ? options->flip : "none");
    char *suffix = strcasestr(state->flip, "-flip"); /* as in horizontal-flip */
    if (suffix)
        *suffix = 0;
    options->flip = strcasecmp(state->flip, "none") != 0 ? state->flip : NULL;
    state->info = (fvc_stream_info){
        .uri = KEEP(state->uri.text, uri),
        .codec = KEEP(state->codec, options->codec),
        .coder = KEEP(state->coder, options->coder),
        .flip = state->flip,
        .save = KEEP(state->save.text, options->save),
        .width = options->width,
        .height = options->height,
        .rate = options->rate,
        .bitrate = options->bitrate,
        .loop = options->loop,
        .latency = options->latency_ms,
        .buffers = options->buffers ? options->buffers : 4,
    };
    fv_uri_hide_passwords(state->uri.text);
    return FV_OK;
}

const char *stream_photo_path(const char *uri)
{
    const char *scheme = "file://";
    if (fv_uri_get_kind(uri) != FV_URI_PHOTOS && !is_folder(uri))
        return NULL;
    return strncasecmp(uri, scheme, strlen(scheme)) == 0 ? uri + strlen(scheme) : uri;
}
