/* The part of `fovea build` that gives a model its INT8 scales. */
#ifndef APPS_CALIBRATION_H
#define APPS_CALIBRATION_H

#include "common/flags.h"
#include "fovea/model.h"

extern const flag_group calibration_flags;

/* If those flags ask for it, replaces the model with a calibrated one, and prints the drift. */
fv_status calibrate_as_asked(fv_model **model, fv_error *err);

#endif
