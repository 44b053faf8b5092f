#include "media/module.h"

#include <pthread.h>

#include "base/log.h"
#include "base/module.h"
#include "image/image.h"

/* GLib leaks a table as it loads. A suppression would also hide every leak of ours through GLib. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define CHECK_LEAKS(is_on) ((is_on) ? __lsan_enable() : __lsan_disable())
#else
#define CHECK_LEAKS(is_on) ((void)0)
#endif

static const fv_module_host host = {fv_log, fv_frame_check_size, fv_image_copy_frame, fv_frame_copy,
                                    fv_uri_hide_passwords};

static const fv_module *module;
static fv_error failure;

static void load(void)
{
    void *symbol = NULL;
    CHECK_LEAKS(false);
    const fv_status status = fv_module_symbol("gstreamer", "fv_gstreamer", &symbol, &failure);
    CHECK_LEAKS(true);
    if (status != FV_OK)
        fv_error_prefix(&failure, "video needs GStreamer (packages gstreamer1.0-plugins-good and "
                                  "libgstrtspserver-1.0-0), and a Fovea that was built with it");
    else if (((const fv_module *)symbol)->start(&host, &failure) == FV_OK)
        module = symbol;
}

static fv_status require_module(const fv_uri *uri, fv_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return module ? FV_OK : fv_fail(err, failure.status, "%s: %s", uri->name, failure.message);
}

fv_status fv_module_open_reader(const fv_uri *uri, const fv_stream_options *options,
                                fv_reader **out, fv_error *err)
{
    FV_TRY(require_module(uri, err));
    return module->open_reader(uri, options, out, err);
}

fv_status fv_module_open_sink(const fv_uri *uri, const fv_stream_options *options, fv_sink **out,
                              fv_error *err)
{
    FV_TRY(require_module(uri, err));
    return module->open_sink(uri, options, out, err);
}
