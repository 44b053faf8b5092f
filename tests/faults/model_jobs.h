/* What a program does with a model, as jobs in which any allocation may fail. */
#ifndef FV_TESTS_FAULTS_MODEL_JOBS_H
#define FV_TESTS_FAULTS_MODEL_JOBS_H

#include "engine/run/state.h"
#include "faults/injector.h"

/* Set the first four and zero the rest to start. */
typedef struct subject {
    fv_model *model;
    const char *path;                /* only `load` needs it */
    const fv_tactic *const *tactics; /* of a mock device; NULL is the CPU */
    fv_precision precision;

    fv_tensor *inputs, *expected; /* noise, and what the model gives for it when nothing fails */
    fv_context *context;          /* that gave them */
    fv_arena memory;
} subject;

/*
 * Fails each allocation of the jobs that `names` lists, and returns how many there were:
 *   load       reads and describes the file
 *   run        builds an untuned engine and runs it
 *   tune       the same with tuning, first with an empty cache and then from the cache
 *   save       writes an engine file, and loads and runs that
 *   calibrate  calibrates, and runs the result in INT8
 *   report     inspects, times, profiles and verifies
 * A context in which a call has failed must give the right results when it is next run.
 */
long fail_model_jobs(subject *s, const char *names);

#endif
