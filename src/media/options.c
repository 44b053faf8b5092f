#include "media/options.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/limits.h"
#include "base/options.h"
#include "fovea/private/media.h"

static const char *const codecs[] = {"h264",  "h265",  "vp8", "vp9", "mpeg2",
                                     "mpeg4", "mjpeg", "raw", NULL};
static const char *const coders[] = {"cpu", "v4l2", "omx", "nvdec", "nvenc", NULL};
/* In the order of EXIF's orientations. */
static const char *const flips[] = {
    "none",      "horizontal",           "rotate-180",       "vertical", "upper-left-diagonal",
    "clockwise", "upper-right-diagonal", "counterclockwise", NULL,
};

static fv_status choose(const char *what, const char *const *choices, const char **text,
                        fv_error *err)
{
    if (!*text)
        return FV_OK;
    char list[160] = "";
    for (const char *const *choice = choices; *choice; choice++) {
        const size_t length = strlen(*choice), used = strlen(list);
        if (strncasecmp(*text, *choice, length) == 0 &&
            (!(*text)[length] || (choices == flips && !strcasecmp(*text + length, "-flip")))) {
            *text = *choice;
            return FV_OK;
        }
        snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", *choice);
    }
    return fv_fail(err, FV_ERR_ARGUMENT, "the %s must be one of %s; got '%s'", what, list, *text);
}

static fv_status check_range(const char *what, double value, int low, int high, fv_error *err)
{
    if (!(value >= low && value <= high))
        return fv_fail(err, FV_ERR_ARGUMENT, "the %s must be from %d to %d, got %g", what, low,
                       high, value);
    return FV_OK;
}

fv_status fv_stream_options_read(const fv_stream_options *given, fv_stream_options *out,
                                 fv_error *err)
{
    FV_TRY(fv_options_read(given, out, sizeof *out, err));
    FV_TRY(check_range("width", out->width, 0, FV_LIMIT_STREAM_SIDE, err));
    FV_TRY(check_range("height", out->height, 0, FV_LIMIT_STREAM_SIDE, err));
    FV_TRY(check_range("rate", out->rate, 0, FV_LIMIT_STREAM_RATE, err));
    FV_TRY(check_range("latency", out->latency_ms, 0, INT32_MAX, err));
    FV_TRY(check_range("loop count", out->loop, -1, INT32_MAX, err));
    FV_TRY(check_range("bitrate", out->bitrate, 0, INT32_MAX, err));
    FV_TRY(check_range("number of buffers", out->buffers, 0, FV_LIMIT_STREAM_BUFFERS, err));
    FV_TRY(choose("codec", codecs, &out->codec, err));
    FV_TRY(choose("encoder or decoder", coders, &out->coder, err));
    FV_TRY(choose("flip", flips, &out->flip, err));
    if (out->flip == flips[0])
        out->flip = NULL;
    if (!out->latency_ms)
        out->latency_ms = 10;
    if (!out->bitrate)
        out->bitrate = 4000000;
    return FV_OK;
}

fv_reshape fv_reshape_of(const fv_stream_options *options)
{
    fv_reshape shape = {0, options->width, options->height};
    for (int i = 0; flips[i]; i++)
        if (options->flip == flips[i])
            shape.orientation = i + 1;
    return shape;
}
