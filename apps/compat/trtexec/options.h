/* trtexec's command line: the union of the flags of TensorRT 7 to 11. */
#ifndef TRTEXEC_OPTIONS_H
#define TRTEXEC_OPTIONS_H

#include "common/flags.h"

/* Every list is already split at its commas. */
typedef struct settings {
    const char *onnx, *deploy, *caffemodel, *uff, *load_engine, *save_engine;
    text_list outputs, uff_inputs;
    bool uff_nhwc;

    bool fp16, int8, best, allow_gpu_fallback, build_only;
    text_list layer_precisions, input_formats, output_formats;
    int precision_constraints;
    int device, dla_core; /* -1 if not given */
    const char *timing_cache, *calibration_cache;

    text_list shapes, min_shapes, opt_shapes, max_shapes;
    int batch, max_batch; /* 0 if not given */

    double warmup_ms;
    double duration; /* in seconds; negative for ever */
    int iterations, streams, average_runs;
    text_list percentiles, load_inputs;
    bool no_transfers;

    bool dump_output, dump_profile, dump_layers;
    const char *export_output, *export_times, *export_profile, *export_layers;
    bool verbose, help;
} settings;

/* Filled by parse_options(). */
extern settings given;

/* `arguments` ends with NULL. Its strings are cut up in place, and must outlive `given`. */
fv_status parse_options(char **arguments, fv_error *err);

/* The file of --onnx, --uff or --deploy. */
const char *model_path(void);

void print_help(void);

/* An item of a `name:value` list. Any quotes around the name are left out. */
typedef struct pair {
    const char *name;
    int name_length;
    const char *value;
} pair;

/* For an item that parse_options() has let through. */
pair split_pair(const char *item);

/* The value for `name`: that of its own item, else of the first whose `*` matches it, else NULL. */
const char *find_value(const text_list *list, const char *name);

bool pair_matches(pair item, const char *name);

#endif
