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

/** Zero it, then set `size` to its sizeof. Give photos or samples, a cache, or one of each. */
typedef struct fv_calibration {
    size_t size;

    /** Paths, fed as by a task. One that is unreadable, blank or too big is logged and left out. */
    const char *const *photos;
    size_t photo_count;

    /** Ready inputs on the host: for each sample in turn, a tensor for each input of the model. */
    const fv_tensor *samples;
    size_t sample_count;

    /** The path of a TensorRT calibration cache. Photos or samples then only measure the drift. */
    const char *cache;

    fv_calibration_method method;

    /**
     * The error that the results of the network's last layers may have, as a share of their spread.
     * Layers are kept in float until it is met. 0 is the default, and INFINITY keeps none.
     */
    double max_drift;
} fv_calibration;

/**
 * Makes a model that shares the weights of `model`, and that has scales for INT8. Engines use them
 * where that is faster, or always if INT8 is asked for, there or in `options`. fv_engine_save()
 * keeps its scales. Progress is logged.
 *
 * `options`, which may be NULL, say how photos are fed, which device does the work, and which
 * layers stay out of INT8 in any case. The caller frees `*out` with fv_model_destroy(). `json` may
 * be NULL; otherwise the caller frees that report, whose keys are in docs/int8.md, with fv_free().
 *
 * On failure both are NULL:
 *   FV_ERR_ARGUMENT     there is nothing to calibrate with, or the model is quantised already
 *   FV_ERR_FORMAT       the cache is not one, or is another model's
 *   FV_ERR_SHAPE        a sample does not fit the model, or no task does
 *   FV_ERR_UNSUPPORTED  the device has no INT8 kernels, or they take no layer of the model
 */
FV_API fv_status fv_model_calibrate(const fv_model *model, const fv_task_options *options,
                                    const fv_calibration *calibration, fv_model **out, char **json,
                                    fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
