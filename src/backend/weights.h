/* The read-only device data of one plan. Only the thread that builds the plan changes it. */
#ifndef FV_BACKEND_WEIGHTS_H
#define FV_BACKEND_WEIGHTS_H

#include "backend/device.h"

/* Set `device` and zero the rest to start. */
struct fv_weights {
    fv_device *device;
    void *tree;                     /* of entries, for tsearch() */
    struct fv_weights_entry *loose; /* those that may have no claim on them */
    size_t bytes;
};

/* Frees what no prepared step claims: everything, once all steps are released. */
void fv_weights_trim(fv_weights *weights);

#endif
