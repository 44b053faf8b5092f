/* Running a model in float to see what values its tensors take. */
#ifndef FV_ENGINE_INT8_SURVEY_H
#define FV_ENGINE_INT8_SURVEY_H

#include "engine/run/state.h"
#include "fovea/calibrate.h"

/* Inputs for the model, which can be had any number of times. */
typedef struct fv_samples {
    size_t count;
    /* Prepares the context for sample `index`, and fills its inputs. */
    fv_status (*load)(void *user, size_t index, fv_context *context, fv_error *err);
    void *user;
} fv_samples;

/*
 * A context of an engine that no one else has, in FP32, untuned and with every tensor stored.
 * Of `options`, only the device, the threads and the layers count.
 */
fv_status fv_survey_open(const fv_model *model, const fv_engine_options *options, fv_context **out,
                         fv_error *err);

/* Gives a range to each named float tensor that is finite on all the samples. */
fv_status fv_survey_ranges(fv_context *context, const fv_samples *samples,
                           fv_calibration_method method, fv_arena *arena, fv_ranges *out,
                           fv_error *err);

/* The same for noise in the shapes of the inputs of `specialised`, on the CPU. */
fv_status fv_ranges_of_noise(const fv_model *model, const fv_graph *specialised, fv_arena *arena,
                             fv_ranges *out, fv_error *err);

#endif
