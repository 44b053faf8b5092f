/* Trained models, read from any supported format. */
#ifndef FOVEA_MODEL_H
#define FOVEA_MODEL_H

#include "fovea/core.h"
#include "fovea/operators.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A network with its weights, tied to no device. Immutable: threads may share one. */
typedef struct fv_model fv_model;

/** The order of an image's axes in the caller's buffers. */
typedef enum fv_input_order {
    FV_INPUT_ORDER_DECLARED = 0, /**< that of the shape in the file */
    FV_INPUT_ORDER_NCHW = 1,
    FV_INPUT_ORDER_NHWC = 2
} fv_input_order;

/** Zero it, then set `size` to its sizeof. Passing NULL means all defaults. */
typedef struct fv_model_options {
    size_t size;
    const char *prototxt;       /**< path of the deploy file that goes with a .caffemodel */
    const char *const *outputs; /**< tensors to return in place of the model's own outputs */
    size_t output_count;
    const fv_operator *const *operators; /**< your own, for ONNX nodes; they are copied */
    size_t operator_count;
    const char *mean_file; /**< Caffe: a .binaryproto, which the model subtracts from its input */
    fv_input_order input_order; /**< UFF, whose files leave it to the caller */
    bool random_weights; /**< Caffe: the model is a prototxt alone, to be timed with any weights */
} fv_model_options;

/**
 * Reads a model. The format is told from the contents, not from the name.
 *
 * The caller owns `*out` and frees it with fv_model_destroy(). On failure `*out` is NULL:
 *   FV_ERR_IO           a file cannot be read
 *   FV_ERR_FORMAT       it is cut, corrupt or not a model
 *   FV_ERR_UNSUPPORTED  it uses operators that Fovea lacks; the message lists them all
 */
FV_API fv_status fv_model_load(const char *path, const fv_model_options *options, fv_model **out,
                               fv_error *err);

/** As fv_model_load(), from `bytes`, which are borrowed for this call only. */
FV_API fv_status fv_model_load_memory(const void *bytes, size_t size,
                                      const fv_model_options *options, fv_model **out,
                                      fv_error *err);

/** Engines made from `model` keep what they need of it. NULL is allowed. */
FV_API void fv_model_destroy(fv_model *model);

/** An input or output as the model declares it. */
typedef struct fv_port {
    const char *name;
    fv_dtype dtype; /**< FV_DTYPE_NONE for an output that declares none */
    fv_shape shape; /**< may hold FV_FREE_DIM; the rank is -1 if it declares none */
} fv_port;

FV_API size_t fv_model_input_count(const fv_model *model);
FV_API size_t fv_model_output_count(const fv_model *model);

/** The port lives as long as `model`. NULL if `index` is out of range. */
FV_API const fv_port *fv_model_input(const fv_model *model, size_t index);
FV_API const fv_port *fv_model_output(const fv_model *model, size_t index);

#ifdef __cplusplus
}
#endif

#endif
