/* Engines run a model on one device; contexts hold the state of one caller's runs. */
#ifndef FOVEA_ENGINE_H
#define FOVEA_ENGINE_H

#include "fovea/model.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A model prepared for a device. Threads may share one, each with a context of its own. */
typedef struct fv_engine fv_engine;

/** Memory and a stream or thread pool for runs. One thread at a time may use it. */
typedef struct fv_context fv_context;

typedef enum fv_precision {
    /** INT8 if the model is quantised or calibrated; else FP16 on a GPU where that is faster. */
    FV_PRECISION_AUTO = 0,
    FV_PRECISION_FP32 = 1,
    FV_PRECISION_FP16 = 2,
    FV_PRECISION_INT8 = 3 /**< for convolutions; the rest runs as a float model would */
} fv_precision;

typedef enum fv_tuning {
    FV_TUNE_FAST = 0, /**< times the few most promising kernels of each layer */
    FV_TUNE_OFF = 1,  /**< trusts the cost model; reproducible */
    FV_TUNE_FULL = 2  /**< times every kernel that fits */
} fv_tuning;

/** Zero it, then set `size` to its sizeof. Passing NULL means all defaults. */
typedef struct fv_engine_options {
    size_t size;
    const char *device; /**< "auto" (or NULL), "cpu", "cuda" or "cuda:N" */
    int threads;        /**< for each context on the CPU; 0 is one for each usable core */
    fv_precision precision;
    fv_tuning tuning;
    /** Layers that an FP16 or INT8 engine keeps in FP32, by name or by shell pattern. */
    const char *const *fp32_layers;
    size_t fp32_layer_count;
    /** Layers that an INT8 engine keeps in floating point, which on a GPU is FP16. */
    const char *const *float_layers;
    size_t float_layer_count;
    /** Lets INT8 make up the scales of a model that has none. The results then mean nothing. */
    bool timing_only;
} fv_engine_options;

/**
 * Opens the device. Kernels are chosen later, at the first use of each input shape.
 *
 * The caller owns `*out` and frees it with fv_engine_destroy(). On failure `*out` is NULL:
 *   FV_ERR_DEVICE       the device was asked for by name and is not there
 *   FV_ERR_UNSUPPORTED  the device cannot deliver the precision, or INT8 lacks scales
 *   FV_ERR_ARGUMENT     an option is not valid, or names a layer that the model lacks
 */
FV_API fv_status fv_engine_create(const fv_model *model, const fv_engine_options *options,
                                  fv_engine **out, fv_error *err);

/** Contexts keep their engine alive, so the order of destruction is free. NULL is allowed. */
FV_API void fv_engine_destroy(fv_engine *engine);

/** The device in use: "cpu" or "cuda:N". */
FV_API const char *fv_engine_device(const fv_engine *engine);

/**
 * The precision in use; never FV_PRECISION_AUTO. Unless INT8 was asked for by name, a calibrated
 * model runs in float at shapes where INT8 would gain little; that is logged, and reports show it.
 */
FV_API fv_precision fv_engine_precision(const fv_engine *engine);

/**
 * Writes an engine file: the model, its precision, and the kernels chosen so far. fv_model_load()
 * reads it on any device and in any later release. The file appears whole or not at all.
 *
 * `description` is text from fv_model_describe(), or NULL to keep any that the model holds.
 */
FV_API fv_status fv_engine_save(fv_engine *engine, const char *description, const char *path,
                                fv_error *err);

/** As fv_engine_save(), for fv_model_load_memory(). The caller frees `*bytes` with fv_free(). */
FV_API fv_status fv_engine_save_memory(fv_engine *engine, const char *description, void **bytes,
                                       size_t *size, fv_error *err);

/** The caller owns `*out` and frees it with fv_context_destroy(). */
FV_API fv_status fv_context_create(fv_engine *engine, fv_context **out, fv_error *err);

FV_API void fv_context_destroy(fv_context *context);

/**
 * Gets ready for inputs of these shapes, one for each of the model's inputs; NULL means the
 * declared shapes, with 1 for a free batch. Optional: fv_context_run() does the same when shapes
 * change.
 */
FV_API fv_status fv_context_prepare(fv_context *context, const fv_shape *shapes, size_t count,
                                    fv_error *err);

/**
 * Runs the network on one tensor for each of the model's inputs, and waits for it.
 * `inputs` is borrowed for this call only. If FP16 overflows, the engine moves the layers concerned
 * to FP32, logs their names, and runs again.
 *
 *   FV_ERR_SHAPE  a type or shape does not fit the model
 */
FV_API fv_status fv_context_run(fv_context *context, const fv_tensor *inputs, size_t count,
                                fv_error *err);

/**
 * An output of the last run, in `memory`. The data belongs to the context, and lasts until it
 * is next prepared, run or destroyed.
 */
FV_API fv_status fv_context_output(fv_context *context, size_t index, fv_memory memory,
                                   fv_tensor *out, fv_error *err);

/**
 * Runs use streams of their own. This waits until `cuda_stream`, a stream of the engine's GPU, has
 * finished writing an input; NULL is the default stream. On the CPU it does nothing.
 */
FV_API fv_status fv_engine_wait_for(const fv_engine *engine, void *cuda_stream, fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
