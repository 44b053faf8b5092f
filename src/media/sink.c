/* What all sinks share. */
#include "media/sink.h"

#include <math.h>

#include "base/float_state.h"
#include "base/options.h"
#include "image/image.h"
#include "media/module.h"
#include "media/page/page.h"
#include "tasks/result.h"

static const struct kind {
    fv_sink_open_fn *open;
    bool is_watched;
    bool needs_reshape; /* it does not flip and scale by itself */
} kinds[] = {
    [FV_URI_PHOTOS] = {fv_photo_sink_open, .needs_reshape = true},
    [FV_URI_VIDEO] = {fv_module_open_sink},
    [FV_URI_JSON] = {fv_json_sink_open},
    [FV_URI_NETWORK] = {fv_module_open_sink, .is_watched = true},
    [FV_URI_WINDOW] = {fv_module_open_sink, .is_watched = true},
    [FV_URI_PAGE] = {fv_page_open, .is_watched = true, .needs_reshape = true},
};

fv_status fv_sink_open_copy(const fv_stream_options *options, fv_sink **out, fv_error *err)
{
    *out = NULL;
    if (!options->save)
        return FV_OK;
    if (fv_uri_get_kind(options->save) != FV_URI_VIDEO)
        return fv_fail(err, FV_ERR_ARGUMENT, "a stream is saved to a video file, such as copy.mp4");
    const fv_stream_options plain = {
        .size = sizeof plain, .rate = options->rate, .bitrate = options->bitrate};
    return fv_sink_open(options->save, &plain, out, err);
}

static fv_status open_kind(const fv_uri *uri, const fv_stream_options *options, fv_sink **out,
                           fv_error *err)
{
    /* A bare number is a camera only as an input. Here it is a folder. */
    const bool is_number =
        uri->kind == FV_URI_CAMERA && uri->path == uri->text && *uri->path != '/';
    const struct kind *kind = &kinds[is_number ? FV_URI_PHOTOS : uri->kind];
    if (!kind->open)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s can be an input, but not an output", uri->name);
    FV_TRY(kind->open(uri, options, out, err));
    (*out)->is_watched = kind->is_watched;
    if (kind->needs_reshape)
        (*out)->shape = fv_reshape_of(options);
    return fv_sink_open_copy(options, &(*out)->copy, err);
}

fv_status fv_sink_open(const char *text, const fv_stream_options *given, fv_sink **out,
                       fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    *out = NULL;
    fv_stream_options options;
    FV_TRY(fv_stream_options_read(given, &options, err));
    fv_uri uri;
    fv_status status = fv_uri_parse(text, &uri, err);
    if (status == FV_OK)
        status = open_kind(&uri, &options, out, err);
    fv_uri_free(&uri);
    if (status != FV_OK) {
        fv_sink_close(*out, NULL);
        *out = NULL;
    }
    return status;
}

bool fv_sink_wants_picture(fv_sink *sink, int stream)
{
    return sink->copy || !sink->ops->wants_picture || sink->ops->wants_picture(sink, stream);
}

static fv_status read_sample(const fv_sample *given, fv_sample *out, fv_error *err)
{
    FV_TRY(fv_options_read(given, out, sizeof *out, err));
    if (!out->source)
        out->source = "";
    if (out->has_time && !isfinite(out->time))
        return fv_fail(err, FV_ERR_ARGUMENT, "a frame's time cannot be %g", out->time);
    return FV_OK;
}

/* `made` gets the images that take the place of the sample's. */
static fv_status adapt(const fv_sink *sink, fv_sample *sample, fv_image *made[2], fv_error *err)
{
    /* Without its alpha, a matte's picture would be the frame as it came. */
    if (sample->result && sample->image->frame.format == FV_PIXEL_RGBA && !sink->keeps_alpha) {
        FV_TRY(fv_image_flatten(sample->image, &made[0], err));
        sample->image = made[0];
    }
    FV_TRY(fv_reshape_apply(&sink->shape, sample->image, &made[1], err));
    if (made[1])
        sample->image = made[1];
    return FV_OK;
}

fv_status fv_sink_write(fv_sink *sink, const fv_sample *given, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    fv_sample sample;
    FV_TRY(read_sample(given, &sample, err));
    if (!fv_sink_wants_picture(sink, sample.stream))
        return sink->ops->write(sink, &sample, err);
    if (!sample.image)
        return fv_fail(err, FV_ERR_ARGUMENT, "the sample has no image");
    FV_TRY(fv_image_require_host(sample.image, err));
    if (sink->copy)
        FV_TRY(fv_sink_write(sink->copy, &sample, err));

    fv_image *made[2] = {0};
    fv_status status = adapt(sink, &sample, made, err);
    if (status == FV_OK)
        status = sink->ops->write(sink, &sample, err);
    fv_image_destroy(made[0]);
    fv_image_destroy(made[1]);
    return status;
}

void fv_sink_set_status(fv_sink *sink, const char *text)
{
    if (sink->ops->set_status)
        sink->ops->set_status(sink, text ? text : "");
}

fv_status fv_sink_close(fv_sink *sink, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    if (!sink)
        return FV_OK;
    const fv_status copied = fv_sink_close(sink->copy, err);
    const fv_status closed = sink->ops->close(sink, err);
    return closed != FV_OK ? closed : copied;
}

fv_status fv_sample_json(const fv_sample *given, char **json, fv_error *err)
{
    *json = NULL;
    fv_sample sample;
    FV_TRY(read_sample(given, &sample, err));
    if (!sample.result)
        return fv_fail(err, FV_ERR_ARGUMENT, "frame %jd of %s has no result to write as JSON",
                       (intmax_t)sample.frame, sample.source);
    return fv_result_json_at(sample.result, sample.source, sample.frame,
                             sample.has_time ? &sample.time : NULL, json, err);
}
