/* What sets the seven networks apart, as data. */
#ifndef COMPAT_KINDS_H
#define COMPAT_KINDS_H

#include "fovea/compat/net.h"
#include "fovea/task.h"

typedef struct net_kind {
    const char *name;    /* "imageNet" */
    const char *section; /* of models.json */
    fv_task_kind task;
    const char *default_network;
    const char *zoo_model;       /* one that does the same job, or NULL */
    const char *output_flags[2]; /* that name its tensors */
    const char *usual_outputs[2];
    double threshold, alpha;
} net_kind;

enum {
    NET_KIND_COUNT = FVC_ACTIONNET + 1
};

extern const net_kind net_kinds[NET_KIND_COUNT];

#endif
