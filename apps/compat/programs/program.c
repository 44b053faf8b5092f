#include "program.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/paths.h"
#include "compat/layer/reshape.h"
#include "fovea/private/media.h"

enum {
    CAPTURE_TIMEOUT_MS = 1000,
    COMMON_FLAGS = FVC_FLAGS_SOURCE | FVC_FLAGS_OUTPUT | FVC_FLAGS_LOG,
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

/* The first signal lets a video be finished; a second ends the program at once. */
static void stop_at_signals(void)
{
    const struct sigaction action = {.sa_handler = interrupt,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

fv_status size_picture(const session *self, fvc_picture *picture, int width, int height,
                       fv_error *err)
{
    return picture_reshape(picture, width > 0 ? width : 1, height > 0 ? height : 1,
                           self->program->format, err);
}

fv_status show_pair(session *self, const fvc_picture *left, const fvc_picture *right,
                    const fvc_picture **frame, fv_error *err)
{
    *frame = !left ? right : !right ? left : &self->canvas;
    if (!left || !right)
        return FV_OK;

    TRY(size_picture(self, &self->canvas, left->width + right->width, left->height, err));
    TRY(fvc_draw_rect(&self->canvas, left->width, right->height, right->width, left->height,
                      (fvc_color){0, 0, 0, 255}, NULL, err));
    TRY(fvc_overlay(left, &self->canvas, 0, 0, NULL, err));
    return fvc_overlay(right, &self->canvas, left->width, 0, NULL, err);
}

fv_status read_visualize(const session *self, const char *first, const char *second, bool shown[2],
                         fv_error *err)
{
    const char *words = fvc_args_text(self->args, "visualize", NULL);
    shown[0] = !words || fvc_list_has(words, first);
    shown[1] = !words || fvc_list_has(words, second);
    if (shown[0] || shown[1])
        return FV_OK;
    return FAIL(err, FV_ERR_ARGUMENT, "--visualize needs %s, %s or both, got '%s'", first, second,
                words);
}

static fv_status print_help(const program *self, fv_error *err)
{
    char *flags = fvc_usage(self->network | COMMON_FLAGS);
    if (!flags)
        return OUT_OF_MEMORY(err);
    printf("Usage: %s [flags] [input [output]]\n\n%s\n%s", self->name, self->summary, flags);
    fv_free(flags);
    return console_flush(err);
}

static void show_speed(const session *self)
{
    const fvc_stream_info *source = fvc_source_get_info(self->source);
    char status[256];
    if (self->net) {
        const fvc_net_info *net = fvc_net_get_info(self->net);
        snprintf(status, sizeof status, "%s | %s %s | Network %.0f FPS", net->name, net->device,
                 net->precision, 1000 / net->network_ms);
    } else {
        snprintf(status, sizeof status, "Video Viewer | %dx%d | %.1f FPS", source->width,
                 source->height, source->rate);
    }
    fvc_output_set_status(self->output, status);
}

static fv_status show_frame(session *self, const fvc_picture *frame, fv_error *err)
{
    TRY(self->program->process(self, &frame, err));
    TRY(fvc_output_render(self->output, frame, err));
    show_speed(self);
    if (self->net)
        fvc_net_print_times(self->net);
    /* The log holds the results. */
    return fvc_log_check(err);
}

static fv_status show_frames(session *self, fv_error *err)
{
    const fvc_stream_info *source = fvc_source_get_info(self->source);
    stop_at_signals();
    while (!is_interrupted && fvc_output_get_info(self->output)->is_streaming) {
        fvc_picture frame;
        fv_status status = fvc_source_capture(self->source, self->program->format,
                                              CAPTURE_TIMEOUT_MS, &frame, err);
        if (status == FV_ERR_END)
            return source->frames ? FV_OK : FAIL(err, FV_ERR_IO, "%s gave no frame", source->uri);
        if (status == FV_OK)
            status = show_frame(self, &frame, err);
        fvc_release(frame.data);
        if (status != FV_OK && status != FV_ERR_TIMEOUT)
            return status;
    }
    return FV_OK;
}

/* NAME-console is NAME with --headless. */
static fv_status parse(session *self, int argc, char **argv, fv_error *err)
{
    const char **all = calloc((size_t)argc + 1, sizeof *all);
    if (!all)
        return OUT_OF_MEMORY(err);
    memcpy(all, argv, (size_t)argc * sizeof *all);
    if (argc && strstr(basename(argv[0]), "-console"))
        all[argc++] = "--headless";
    const fv_status status = fvc_args_parse(argc, all, &self->args, err);
    free(all);
    return status;
}

/* The shell spreads a pattern that has no quotes, and its second match would be the output. */
static fv_status check_surplus(const session *self, fv_error *err)
{
    const char *output = fvc_args_position(self->args, 1);
    const char *surplus = fvc_args_position(self->args, 2);
    if (!surplus)
        return FV_OK;
    if (*extension_of(output) && has_extension(surplus, extension_of(output)) &&
        path_exists(output) && path_exists(surplus))
        return FAIL(
            err, FV_ERR_ARGUMENT,
            "%s would be overwritten, as only the first file is the input; a pattern needs quotes",
            output);
    fvc_log_printf(FVC_LOG_WARNING,
                   "%s:  warning: '%s' and any later arguments are ignored; "
                   "a pattern needs quotes\n",
                   self->program->name, surplus);
    return FV_OK;
}

static fvc_filter read_filter(const session *self)
{
    const char *name = fvc_args_text(self->args, "filter-mode", "linear");
    if (fvc_list_has(name, "point"))
        return FVC_POINT;
    if (!fvc_list_has(name, "linear"))
        fvc_log_printf(FVC_LOG_WARNING,
                       "%s:  warning: --filter-mode is linear or point, so '%s' is ignored\n",
                       self->program->name, name);
    return FVC_LINEAR;
}

static fv_status run(session *self, int argc, char **argv, fv_error *err)
{
    const program *about = self->program;
    TRY(parse(self, argc, argv, err));
    /* One letter makes no flag, so -h comes as the input. */
    const char *input = fvc_args_position(self->args, 0);
    if (fvc_args_has(self->args, "help") || (input && strcmp(input, "-h") == 0))
        return print_help(about, err);
    fvc_args_warn_unknown(self->args, about->network | COMMON_FLAGS);
    TRY(check_surplus(self, err));
    self->filter = read_filter(self);

    /* The output is last, so that a mistake elsewhere leaves no file behind. */
    TRY(fvc_source_open(input, self->args, &self->source, err));
    if (about->network)
        TRY(fvc_net_create((fvc_net_kind)__builtin_ctz(about->network), self->args, &self->net,
                           err));
    if (about->begin)
        TRY(about->begin(self, err));
    TRY(fvc_output_open(fvc_args_position(self->args, 1), self->args, &self->output, err));
    return show_frames(self, err);
}

static void report(const program *self, fv_error *failure)
{
    fv_uri_hide_passwords(failure->message);
    fvc_log_printf(FVC_LOG_ERROR, "%s:  error: %s\n", self->name, failure->message);
    fv_error unused;
    if (fvc_log_check(&unused) != FV_OK)
        console_error(failure);
}

int run_program(const program *self, int argc, char **argv)
{
    session state = {self};
    fv_error err, later;
    console_open(self->name, FV_LOG_WARNING);
    const fv_status status = run(&state, argc, argv, &err);
    const fv_status closed = fvc_output_close(state.output, status == FV_OK ? &err : &later);
    if (status != FV_OK || closed != FV_OK)
        report(self, &err);

    fvc_release(state.canvas.data);
    for (size_t i = 0; i < COUNT_OF(state.parts); i++)
        fvc_release(state.parts[i].data);
    fvc_font_close(state.font);
    fvc_net_destroy(state.net);
    fvc_source_destroy(state.source);
    fvc_args_destroy(state.args);
    return status != FV_OK || closed != FV_OK;
}
