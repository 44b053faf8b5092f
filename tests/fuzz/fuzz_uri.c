/*
 * The URI of a stream: it is parsed, and an input's pipeline is built but never started. So nothing
 * that it names is opened. Cameras and outputs are only parsed, as building theirs would open one.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "fuzz/support.h"
#include "image/image.h"
#include "media/uri.h"

#ifdef FUZZ_GSTREAMER
#include "media/gstreamer/decoding.h"

const fv_module_host *fv_host = &(fv_module_host){fv_log, fv_frame_check_size, fv_image_copy_frame,
                                                  fv_frame_copy, fv_uri_hide_passwords};

/* GLib makes a table of this size as it loads, and leaks it on purpose when it is outgrown. */
#define QUARK_TABLE_BYTES (2048 * sizeof(char *))

FV_API void __sanitizer_malloc_hook(const volatile void *block, size_t size);

/* Keeps that one block in sight, so that the leak check still covers all else of GLib's. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size)
{
    static const volatile void *volatile quark_table;
    if (size == QUARK_TABLE_BYTES && !quark_table)
        quark_table = block;
}

static void build_input(const fv_uri *uri, size_t variant)
{
    if (uri->kind != FV_URI_NETWORK && uri->kind != FV_URI_PATTERN && uri->kind != FV_URI_VIDEO)
        return;
    gst_init(NULL, NULL);
    /* GLib only prints that it was called wrongly. */
    g_log_set_always_fatal(G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL);

    const fv_stream_options given = {sizeof given, .codec = variant % 4 ? "h264" : NULL};
    fv_stream_options options;
    fv_decoding decoding;
    fv_error err;
    assert(fv_stream_options_read(&given, &options, &err) == FV_OK);
    fuzz_ok(fv_decoding_build(&decoding, uri, &options, (int)variant, &err), &err);
    fv_decoding_stop(&decoding);
}
#else
#define build_input(uri, variant) ((void)0)
#endif

/* Whatever the password is, it must not be shown. */
static void check_hiding(const char *text)
{
    char *uri = NULL;
    if (strstr(text, "://") || strstr(text, "SECRET") ||
        asprintf(&uri, "rtsp://me:x%sSECRET@camera/main", text) < 0)
        return;
    fv_uri_hide_passwords(uri);
    assert(!strstr(uri, "SECRET"));
    free(uri);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size), numbered[64];
    fv_uri_number(text, INT64_MAX, numbered, sizeof numbered);
    check_hiding(text);

    fv_uri uri;
    fv_error err;
    if (fuzz_ok(fv_uri_parse(text, &uri, &err), &err)) {
        assert(uri.kind == fv_uri_get_kind(text) && uri.port >= 0 && uri.port <= UINT16_MAX);
        assert(uri.scheme && uri.login && uri.host && uri.path && strlen(uri.name) <= size);
        build_input(&uri, size);
    }
    fv_uri_free(&uri);
    free(text);
    return 0;
}
