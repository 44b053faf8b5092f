/* Operators of your own, and non-maximum suppression as a plain function. */
#ifndef FOVEA_OPERATORS_H
#define FOVEA_OPERATORS_H

#include "fovea/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One of a node's attributes: a string, or integers, floats or a tensor's elements. */
typedef struct fv_attribute {
    const char *name;
    const char *text; /**< NULL for numbers */
    const double *numbers;
    size_t count;
} fv_attribute;

/** One node, as its operator sees it. All of it is borrowed for the call only. */
typedef struct fv_operator_call {
    void *user;
    const fv_tensor *inputs; /**< an absent one has FV_DTYPE_NONE; float16 arrives as float32 */
    size_t input_count;
    fv_tensor *outputs;
    size_t output_count;
    const fv_attribute *attributes;
    size_t attribute_count;
} fv_operator_call;

/** `err` is never NULL. On failure, put the reason in `err->message`. */
typedef fv_status fv_operator_fn(const fv_operator_call *call, fv_error *err);

/**
 * Runs the ONNX nodes of one type, in place of any built-in operator. List it in fv_model_options.
 *
 * It runs on the host, from any thread that runs the model, and its outputs must depend on its
 * inputs and attributes alone. The functions and `user` must outlive the model and its engines.
 */
typedef struct fv_operator {
    size_t size;           /**< its sizeof */
    const char *name;      /**< the nodes' op_type */
    const char *domain;    /**< NULL matches any */
    fv_operator_fn *shape; /**< sets each output's dtype and shape; no tensor has data */
    fv_operator_fn *run;   /**< fills each output's data, and leaves the inputs alone */
    void *user;
} fv_operator;

/**
 * Greedy non-maximum suppression. From the best score down, a box is dropped if its intersection
 * over union with a kept box of its class is above `iou_threshold`.
 *
 * `boxes` holds x1, y1, x2, y2 for each of `count` boxes. `classes` may be NULL for one class.
 * `kept` has room for `count` indices, and gets those of the `*kept_count` kept boxes, best first.
 */
FV_API fv_status fv_nms(const float *boxes, const float *scores, const int32_t *classes,
                        size_t count, float iou_threshold, size_t *kept, size_t *kept_count,
                        fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
