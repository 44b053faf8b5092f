/* From flags to the files and tensors of a network. */
#ifndef COMPAT_CHOICE_H
#define COMPAT_CHOICE_H

#include <jansson.h>

#include "kinds.h"
#include "search.h"

/* Its names point into the flags or into `entry`. */
typedef struct net_choice {
    file_path model, prototxt, labels, colors, topology;
    const char *input;       /* NULL unless the user named it */
    const char *outputs[2];  /* the second, or both, may be NULL */
    bool insists_on_outputs; /* the user named them; otherwise the model's own will do */
    double mean_pixel;       /* NaN unless it is given */
    char shape[64];          /* "" unless a manifest gives it */
    json_t *entry;           /* of a network by name; the caller ends with json_decref() */
} net_choice;

/* `out` starts zeroed. */
fv_status choose_network(fvc_net_kind kind, const fvc_args *args, net_choice *out, fv_error *err);

#endif
