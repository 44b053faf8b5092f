/*
 * How far an INT8 network strays from the float one. It is measured at the heads, the products
 * that no other product follows: after them a softmax or a sum with anchors would hide it.
 */
#ifndef FV_ENGINE_INT8_DRIFT_H
#define FV_ENGINE_INT8_DRIFT_H

#include "engine/int8/survey.h"

enum {
    FV_DRIFT_SAMPLES = 8
};

typedef struct fv_head {
    const char *layer;
    float *reference[FV_DRIFT_SAMPLES]; /* a selection of its results in FP32 */
    int64_t counts[FV_DRIFT_SAMPLES];
    bool is_met;          /* in the run under way */
    double spread, error; /* sums of squares, over the last measurement */
    struct fv_head *next;
} fv_head;

/* Set `context`, which comes from fv_survey_open(), and zero the rest to start. */
typedef struct fv_gauge {
    fv_context *context;
    fv_tensor *inputs[FV_DRIFT_SAMPLES];
    int sample_count;
    fv_head *heads;
    fv_arena memory;
} fv_gauge;

/* Keeps a few of the samples, and what the heads give for them. */
fv_status fv_gauge_start(fv_gauge *gauge, const fv_samples *samples, fv_error *err);

/*
 * Runs the first `sample_count` of those in INT8, but for `float_layers`. The drift is the largest
 * of any head: the root mean square of its error, over its standard deviation.
 */
fv_status fv_gauge_measure(fv_gauge *gauge, const fv_ranges *ranges,
                           const fv_layer_list *float_layers, int sample_count, double *drift,
                           fv_error *err);

double fv_head_drift(const fv_head *head);

#endif
