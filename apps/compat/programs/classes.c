#include <stdio.h>
#include <stdlib.h>

#include "program.h"

enum {
    FONT_SIZE = 32,
    MARGIN = 5,
};

static fv_status show_class(session *self, const fvc_picture *frame, fvc_prediction found, int line,
                            fv_error *err)
{
    const char *label = fvc_net_class(self->net, found.class_id)->label;
    const float percent = found.confidence * 100;
    fvc_log_printf(FVC_LOG_VERBOSE, "%s:  %2.5f%% class #%i (%s)\n", self->program->name, percent,
                   found.class_id, label);
    char *text;
    if (asprintf(&text, "%05.2f%% %s", percent, label) < 0)
        return OUT_OF_MEMORY(err);
    const fv_status status = fvc_draw_text(
        frame, self->font, text, MARGIN, MARGIN + line * (FONT_SIZE + MARGIN),
        (fvc_color){255, 255, 255, 255}, (fvc_color){0, 0, 0, 100}, MARGIN, NULL, err);
    free(text);
    return status;
}

fv_status show_classes(session *self, const fvc_picture **frame, fv_error *err)
{
    double top = 1;
    if (self->program->network == FVC_FLAGS_IMAGENET)
        TRY(fvc_args_number(self->args, "topK", -INT32_MAX, INT32_MAX, &top, err));
    if (!self->font)
        TRY(fvc_font_open(NULL, FONT_SIZE, &self->font, err));

    const fvc_prediction *found;
    size_t count;
    TRY(fvc_classify(self->net, *frame, (int)top, &found, &count, err));
    for (size_t i = 0; i < count; i++)
        TRY(show_class(self, *frame, found[i], (int)i, err));
    return FV_OK;
}
