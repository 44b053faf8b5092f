/* From a float model and samples to a model with INT8 scales. */
#ifndef FV_ENGINE_INT8_CALIBRATE_H
#define FV_ENGINE_INT8_CALIBRATE_H

#include "engine/int8/survey.h"
#include "graph/model.h"

/*
 * The work of fv_model_calibrate(), on `model` itself, which comes from fv_model_share(). If it has
 * ranges by now, they stay, and there need be no samples. Photos, samples and cache in
 * `calibration` are not read.
 */
fv_status fv_calibrate(fv_model *model, const fv_engine_options *options,
                       const fv_calibration *calibration, const fv_samples *samples, char **json,
                       fv_error *err);

#endif
