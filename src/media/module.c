#include "media/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "image/image.h"

#define MODULE_NAME "libfovea-gstreamer.so"

static const fv_module_host host = {fv_log, fv_image_copy_frame, fv_frame_copy,
                                    fv_uri_hide_passwords};

static const fv_module *module;
static fv_error failure;

/* It lies beside the library, or failing that where the loader looks. */
static void *open_library(void)
{
    Dl_info self;
    char path[PATH_MAX] = "";
    const char *slash = dladdr(&host, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (slash)
        snprintf(path, sizeof path, "%.*s/" MODULE_NAME, (int)(slash - self.dli_fname),
                 self.dli_fname);
    return dlopen(access(path, F_OK) == 0 ? path : MODULE_NAME, RTLD_NOW);
}

/* GStreamer cannot be unloaded, so the module stays. */
static void load(void)
{
    void *library = open_library();
    const fv_module *found = library ? dlsym(library, "fv_gstreamer") : NULL;
    if (!found)
        fv_error_set(&failure, FV_ERR_UNSUPPORTED,
                     "video needs GStreamer (packages gstreamer1.0-plugins-good and "
                     "libgstrtspserver-1.0-0), and a Fovea that was built with it: %s",
                     dlerror());
    else if (strcmp(found->version, fv_version()) != 0)
        fv_error_set(&failure, FV_ERR_VERSION, MODULE_NAME " is of Fovea %s, but this is %s",
                     found->version, fv_version());
    else if (found->start(&host, &failure) == FV_OK)
        module = found;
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
