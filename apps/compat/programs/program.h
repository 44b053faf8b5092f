/* What the programs share: their flags, streams and network, and the loop over frames. */
#ifndef PROGRAMS_PROGRAM_H
#define PROGRAMS_PROGRAM_H

#include "common/console.h"
#include "fovea/compat/log.h"
#include "fovea/compat/net.h"
#include "fovea/compat/stream.h"

typedef struct session {
    const struct program *program;
    fvc_args *args;
    fvc_source *source;
    fvc_output *output;
    fvc_net *net;
    fvc_filter filter;
    fvc_font *font;
    fvc_picture canvas, parts[2]; /* for the program's own use */
} session;

typedef struct program {
    const char *name, *summary;
    unsigned network; /* its bit of fvc_flags, or 0 */
    fvc_format format;
    /* Optional. It runs once the streams and the network are open. */
    fv_status (*begin)(session *self, fv_error *err);
    /* Draws on `*frame`, or points it at another picture to show. */
    fv_status (*process)(session *self, const fvc_picture **frame, fv_error *err);
} program;

/* Returns the exit status. */
int run_program(const program *self, int argc, char **argv);

/* Makes `picture` one of this size in the program's format. */
fv_status size_picture(const session *self, fvc_picture *picture, int width, int height,
                       fv_error *err);

/* Points `*frame` at the two side by side, as high as the first. Either may be NULL. */
fv_status show_pair(session *self, const fvc_picture *left, const fvc_picture *right,
                    const fvc_picture **frame, fv_error *err);

/* Reads --visualize, which must have one of the two words and by default has both. */
fv_status read_visualize(const session *self, const char *first, const char *second, bool shown[2],
                         fv_error *err);

/* The `process` of imagenet and actionnet. */
fv_status show_classes(session *self, const fvc_picture **frame, fv_error *err);

#endif
