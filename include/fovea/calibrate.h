/* Calibration gives a float model the scales that it needs to run in INT8. */
#ifndef FOVEA_CALIBRATE_H
#define FOVEA_CALIBRATE_H

#include "fovea/task.h"

#ifdef __cplusplus
extern "C" {
#endif

/** How a tensor's range is chosen from the values that it takes. */
typedef enum fv_calibration_method {
    FV_CALIBRATE_AUTO = 0,       /**< the one that docs/int8.md names */
    FV_CALIBRATE_ENTROPY = 1,    /**< loses the least information */
    FV_CALIBRATE_PERCENTILE = 2, /**< leaves off 0.001% at each end */
    FV_CALIBRATE_MIN_MAX = 3
} fv_calibration_method;

#ifdef __cplusplus
}
#endif

#endif
