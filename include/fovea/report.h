/*
 * Measuring and looking inside. Each report is NUL-terminated text that the caller frees with
 * fv_free(); on failure it is NULL. Later releases may add keys to the JSON ones, which
 * docs/engine.md lists.
 *
 * Calls on a context report on the shapes it was last prepared for or run on, or else on the
 * declared ones. They may run the network, so earlier outputs do not last.
 */
#ifndef FOVEA_REPORT_H
#define FOVEA_REPORT_H

#include "fovea/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Zero it, then set `size` to its sizeof. Passing NULL means all defaults. */
typedef struct fv_bench_options {
    size_t size;
    double warmup_seconds; /**< 0 is 0.2; negative is none */
    double seconds;        /**< to keep timing for; 0 is 1; negative is just `runs` */
    int runs;              /**< the fewest to time; 0 is 10 */
    bool profile;          /**< also times each step alone */
} fv_bench_options;

/**
 * Times whole inferences on random input that lies in the device's own memory.
 *
 * The JSON object has `median_ms` and other figures of the whole run. With `profile` it also has
 * `steps`, and `traceEvents`, which makes the object a trace that Perfetto opens.
 */
FV_API fv_status fv_context_bench(fv_context *context, const fv_bench_options *options, char **json,
                                  fv_error *err);

/** The stages of one run, by the host's clock. Set `size` to its sizeof. */
typedef struct fv_run_times {
    size_t size;
    double upload_ms;   /**< copying the inputs to the device */
    double compute_ms;  /**< from the launch until the device is done */
    double enqueue_ms;  /**< the part of that which the launch itself took */
    double download_ms; /**< copying the outputs to the host */
} fv_run_times;

/**
 * Runs the network once and times each stage. Unlike fv_context_run(), it does not look for FP16
 * overflow. With NULL for `inputs` it copies nothing, and reuses those of the last such call.
 */
FV_API fv_status fv_context_run_timed(fv_context *context, const fv_tensor *inputs, size_t count,
                                      fv_run_times *times, fv_error *err);

/**
 * Describes a model as it was read: a JSON object with `format`, `inputs` and `outputs` (each with
 * `name`, `dtype` and `shape`), `operators` (a count by name), `parameters`, `metadata` and
 * `int8_scales` ("model", "calibration" or null).
 */
FV_API fv_status fv_model_inspect(const fv_model *model, char **json, fv_error *err);

typedef enum fv_report_format {
    FV_REPORT_JSON = 0,
    FV_REPORT_GRAPHVIZ = 1
} fv_report_format;

/** Describes the plan and each of its steps. */
FV_API fv_status fv_context_inspect(fv_context *context, fv_report_format format, char **text,
                                    fv_error *err);

/**
 * Runs the plan, fusions and all, beside the plain reference of the model as it was read, and
 * compares every tensor that both have. `inputs` lie on the host; NULL means random ones.
 *
 * A drift is no failure of the call. The JSON object has `ok`, `tolerance`, `first_drift` (a
 * tensor's name, or null), `ties` (quantised values so near halfway that either level is right)
 * and `layers`, each with `name`, `layers`, `tactic`, `error` and `ok`.
 */
FV_API fv_status fv_context_verify(fv_context *context, const fv_tensor *inputs, size_t count,
                                   char **json, fv_error *err);

/**
 * Describes the user's tuning cache: a JSON object with `path`, `bytes` and `devices`, each with
 * `name`, `version` and `records`.
 */
FV_API fv_status fv_cache_inspect(char **json, fv_error *err);

/** Deletes the cache's tuning records, and nothing else in its folder. */
FV_API fv_status fv_cache_clear(fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
