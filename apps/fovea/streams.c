#include "streams.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/paths.h"
#include "stream_flags.h"

void streams_report(stream_list *list, const fv_error *problem)
{
    if (list->failure.status)
        console_error(&list->failure);
    if (list->inputs == 1)
        list->failure = *problem;
    else
        console_error(problem);
}

static stream *stream_for(stream_list *list, const char *operand)
{
    const fv_uri_kind kind = fv_uri_get_kind(operand);
    const bool is_photos = kind == FV_URI_PHOTOS || kind == FV_URI_JSON;
    for (size_t i = 0; is_photos && i < list->count; i++)
        if (list->items[i].is_photos)
            return &list->items[i];
    list->items[list->count] = (stream){operand, (int)list->count, is_photos};
    return &list->items[list->count++];
}

static const char *without_scheme(const char *uri)
{
    return strncmp(uri, "file://", 7) == 0 ? uri + 7 : uri;
}

static fv_status check_target(const stream_list *list, const char *uri, fv_error *err)
{
    const char *path = without_scheme(uri);
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i].is_photos && is_same_file(path, without_scheme(list->items[i].operand)))
            return FAIL(err, FV_ERR_ARGUMENT, "%s would be written over, but this run reads it",
                        uri);
    for (size_t i = 0; i < list->sink_count; i++)
        if (is_same_file(path, without_scheme(list->sinks[i].uri)))
            return FAIL(err, FV_ERR_ARGUMENT, "%s would be written twice", uri);
    return FV_OK;
}

/* Takes note of a target, so that nothing else is written there. */
static fv_status claim(stream_list *list, const char *uri, opened_sink **out, fv_error *err)
{
    TRY(check_target(list, uri, err));
    *out = &list->sinks[list->sink_count];
    if (!((*out)->uri = strdup(uri)))
        return OUT_OF_MEMORY(err);
    list->sink_count++;
    return FV_OK;
}

static fv_status open_source(stream_list *list, stream *self, const char *operand, fv_error *err)
{
    if (self->source)
        return fv_source_add_photos(self->source, operand, err);
    fv_stream_options options = stream_flag_values()->input;
    char save[PATH_MAX];
    if (options.save) {
        if (!fv_uri_number(options.save, self->number, save, sizeof save) && list->count > 1)
            return FAIL(err, FV_ERR_ARGUMENT, "for %zu streams, --input-save needs a %%i",
                        list->count);
        opened_sink *unused;
        TRY(claim(list, options.save = save, &unused, err));
    }
    return fv_source_open(operand, &options, &self->source, err);
}

static fv_status open_sources(stream_list *list, const char *const *operands, size_t count,
                              stream **owners, fv_error *err)
{
    for (size_t i = 0; i < count; i++)
        owners[i] = stream_for(list, operands[i]);
    TRY(fv_pipeline_check_size(list->count, err));
    list->inputs = count;
    for (size_t i = 0; i < count; i++) {
        fv_error problem;
        if (open_source(list, owners[i], operands[i], &problem) == FV_OK)
            continue;
        if (problem.status == FV_ERR_ARGUMENT)
            return FAIL(err, FV_ERR_ARGUMENT, "%s", problem.message);
        list->failures++;
        streams_report(list, &problem);
    }
    list->inputs = list->failures;
    for (stream *self = list->items; self < list->items + list->count; self++) {
        while (self->source && fv_source_photo(self->source, self->photo_count))
            self->photo_count++;
        list->inputs += self->is_photos ? self->photo_count : self->source != NULL;
    }
    return FV_OK;
}

static fv_uri_kind output_kind(const char *uri)
{
    /* A bare number is a camera only as an input. */
    return uri[strspn(uri, "0123456789")] ? fv_uri_get_kind(uri) : FV_URI_PHOTOS;
}

/* Whether one name can stand for the outputs of any number of streams. */
static bool serves_all(const char *uri)
{
    const fv_uri_kind kind = output_kind(uri);
    if (kind == FV_URI_PHOTOS)
        return names_folder(without_scheme(uri));
    return kind == FV_URI_JSON || kind == FV_URI_PAGE || kind == FV_URI_WINDOW ||
           fv_uri_number(uri, 0, NULL, 0);
}

/* What `given` means for one stream. Among several, each gets a folder within a folder. */
static void name_for(const stream_list *list, const stream *self, const char *given, bool is_files,
                     char out[PATH_MAX])
{
    if (!is_files)
        fv_uri_number(given, self->number, out, PATH_MAX);
    else if (list->count > 1 && names_folder(without_scheme(given)))
        snprintf(out, PATH_MAX, "%s/%d/", without_scheme(given), self->number);
    else
        snprintf(out, PATH_MAX, "%s", without_scheme(given));
}

static fv_status add_sink(stream_list *list, stream *self, const char *uri, fv_error *err)
{
    const fv_uri_kind kind = output_kind(uri);
    opened_sink *found = NULL;
    for (size_t i = 0; i < list->sink_count && (kind == FV_URI_JSON || kind == FV_URI_PAGE); i++)
        if (strcmp(list->sinks[i].uri, uri) == 0)
            found = &list->sinks[i];
    if (!found) {
        fv_source_state state = {.size = sizeof state};
        fv_source_get_state(self->source, &state);
        fv_stream_options options = stream_flag_values()->output;
        /* A file of uneven times may give its clock's rate, which no encoder takes. */
        const double fastest = 1000;
        if (options.rate == 0 && state.rate <= fastest)
            options.rate = state.rate;
        TRY(claim(list, uri, &found, err));
        TRY(fv_sink_open(uri, &options, &found->sink, err));
        if (kind == FV_URI_WINDOW)
            fv_sink_set_status(found->sink, state.name);
    }
    self->sinks[self->sink_count++] = found->sink;
    return FV_OK;
}

static fv_status add_output(stream_list *list, stream *self, const char *given, fv_error *err)
{
    const bool is_files = output_kind(given) == FV_URI_PHOTOS;
    char name[PATH_MAX];
    name_for(list, self, given, is_files, name);
    if (!is_files || !self->is_photos)
        return add_sink(list, self, name, err);

    /* The pictures of photos keep their names, which a sink's do not. */
    const fv_stream_options *options = &stream_flag_values()->output;
    if (options->width || options->height || options->flip)
        return FAIL(err, FV_ERR_ARGUMENT,
                    "photos are scaled and flipped by --input-width, --input-height and "
                    "--input-flip");
    return destination_set(&self->destinations[PICTURE], name, err);
}

/* Outputs that cannot serve several streams go one to each, in order. */
static fv_status add_outputs(stream_list *list, stream *self, const text_list *outputs,
                             fv_error *err)
{
    size_t singles = 0;
    for (size_t i = 0; i < outputs->count; i++)
        if (list->count == 1 || serves_all(outputs->items[i]) || singles++ == (size_t)self->number)
            TRY(add_output(list, self, outputs->items[i], err));
    return FV_OK;
}

static fv_status check_outputs(const stream_list *list, const task_request *request, fv_error *err)
{
    size_t singles = 0;
    for (size_t i = 0; i < request->outputs.count; i++)
        singles += !serves_all(request->outputs.items[i]);
    if (list->count > 1 && singles && singles != list->count)
        return FAIL(err, FV_ERR_ARGUMENT,
                    "%zu streams need an -o each, or a folder, or a name such as out%%i.mp4",
                    list->count);
    if (list->count > 1 && request->map_path && !names_folder(request->map_path))
        return FAIL(err, FV_ERR_ARGUMENT, "the maps of %zu streams need a folder, got '%s'",
                    list->count, request->map_path);
    return FV_OK;
}

static fv_status open_outputs(stream_list *list, stream *self, fv_task_kind kind,
                              const task_request *request, fv_error *err)
{
    const bool is_depth = kind == FV_TASK_DEPTH;
    self->destinations[PICTURE] =
        (destination){"--output", kind == FV_TASK_MATTE ? ".png" : NULL, true};
    self->destinations[MAP] =
        (destination){is_depth ? "--map" : "--mask", is_depth ? ".npy" : ".png"};
    if (!(self->sinks = calloc(request->outputs.count + 1, sizeof(fv_sink *))))
        return OUT_OF_MEMORY(err);
    TRY(add_outputs(list, self, &request->outputs, err));
    if (request->map_path) {
        char name[PATH_MAX];
        name_for(list, self, request->map_path, true, name);
        TRY(destination_set(&self->destinations[MAP], name, err));
    }
    return self->is_photos ? destinations_plan(self->destinations, DESTINATIONS, self->source,
                                               self->photo_count, err)
                           : destination_plan_frames(&self->destinations[MAP], err);
}

fv_status streams_open(stream_list *list, fv_task_kind kind, const task_request *request,
                       const char *const *operands, size_t count, fv_error *err)
{
    list->items = calloc(count, sizeof *list->items);
    list->sinks = calloc(count * (request->outputs.count + 1), sizeof *list->sinks);
    stream **owners = calloc(count, sizeof(stream *));
    const fv_status status = list->items && list->sinks && owners
                                 ? open_sources(list, operands, count, owners, err)
                                 : OUT_OF_MEMORY(err);
    free(owners);
    TRY(status);
    TRY(check_outputs(list, request, err));
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].source)
            TRY(open_outputs(list, &list->items[i], kind, request, err));
    return FV_OK;
}

fv_status streams_close(stream_list *list, fv_error *err)
{
    fv_status status = FV_OK;
    for (size_t i = 0; i < list->sink_count; i++) {
        fv_error failure;
        if (fv_sink_close(list->sinks[i].sink, &failure) != FV_OK && status == FV_OK)
            status = FAIL(err, failure.status, "%s", failure.message);
        free(list->sinks[i].uri);
    }
    for (stream *self = list->items; self < list->items + list->count; self++) {
        fv_source_destroy(self->source);
        for (int i = 0; i < DESTINATIONS; i++)
            destination_free(&self->destinations[i]);
        free(self->sinks);
    }
    free(list->sinks);
    free(list->items);
    return status;
}
