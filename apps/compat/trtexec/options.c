#include "options.h"

#include <stdio.h>
#include <string.h>

#include "common/parse.h"
#include "log.h"

settings given = {
    .device = -1,
    .dla_core = -1,
    .warmup_ms = 200,
    .duration = 3,
    .iterations = 10,
    .streams = 1,
    .average_runs = 10,
};

pair split_pair(const char *item)
{
    const char *colon = strrchr(item, ':');
    pair split = {item, (int)(colon - item), colon + 1};
    if (split.name_length >= 2 && item[0] == '\'' && colon[-1] == '\'')
        return (pair){item + 1, split.name_length - 2, split.value};
    return split;
}

static bool is_own_item(pair item, const char *name)
{
    return strlen(name) == (size_t)item.name_length && memcmp(item.name, name, strlen(name)) == 0;
}

bool pair_matches(pair item, const char *name)
{
    const char *star = memchr(item.name, '*', (size_t)item.name_length);
    if (!star)
        return is_own_item(item, name);
    size_t head = (size_t)(star - item.name), tail = (size_t)item.name_length - head - 1;
    size_t length = strlen(name);
    return length >= head + tail && memcmp(name, item.name, head) == 0 &&
           memcmp(name + length - tail, star + 1, tail) == 0;
}

const char *find_value(const text_list *list, const char *name)
{
    const char *found = NULL;
    for (size_t i = 0; i < list->count; i++) {
        pair item = split_pair(list->items[i]);
        if (is_own_item(item, name))
            return item.value;
        if (!found && pair_matches(item, name))
            found = item.value;
    }
    return found;
}

static fv_status flag_list(const flag *self, const char *text, fv_error *err)
{
    /* The text is part of argv, which may be written to. */
    for (char *rest = (char *)text; rest;) {
        const char *item = strsep(&rest, ",");
        if (!*item)
            return flag_refuse(self, self->value, item, err);
        TRY(text_list_append(self->target, item, err));
    }
    return FV_OK;
}

static fv_status checked_list(const flag *self, const char *text, bool (*is_valid)(const char *),
                              fv_error *err)
{
    TRY(flag_list(self, text, err));
    const text_list *list = self->target;
    for (size_t i = 0; i < list->count; i++)
        if (!is_valid(list->items[i]))
            return flag_refuse(self, self->value, list->items[i], err);
    return FV_OK;
}

static bool is_pair(const char *item)
{
    return strchr(item, ':') && split_pair(item).name_length > 0;
}

static bool is_named_shape(const char *item)
{
    const char *dims = is_pair(item) ? split_pair(item).value : NULL;
    return dims && (!*dims || strcmp(dims, "scalar") == 0 || parse_shape(dims, &(fv_shape){0}));
}

static bool is_percentile(const char *item)
{
    double percent;
    return parse_real(item, &percent) && percent >= 0 && percent <= 100;
}

/* Only the linear layout exists, so it must be among the choices: "fp16:chw4+chw". */
static bool is_linear_format(const char *item)
{
    const char *layout = strchr(item, ':') ? strchr(item, ':') + 1 : item;
    for (; *layout; layout += strspn(layout, "+")) {
        size_t length = strcspn(layout, "+");
        if (length == 3 && strncmp(layout, "chw", length) == 0)
            return true;
        layout += length;
    }
    return false;
}

static fv_status flag_pairs(const flag *self, const char *text, fv_error *err)
{
    return checked_list(self, text, is_pair, err);
}

static fv_status flag_shapes(const flag *self, const char *text, fv_error *err)
{
    return checked_list(self, text, is_named_shape, err);
}

static fv_status flag_percentiles(const flag *self, const char *text, fv_error *err)
{
    return checked_list(self, text, is_percentile, err);
}

static fv_status flag_formats(const flag *self, const char *text, fv_error *err)
{
    return checked_list(self, text, is_linear_format, err);
}

static const flag_group model_flags = {
    "Model",
    (const flag[]){
        {"--onnx", "FILE", flag_text, &given.onnx, "an ONNX model"},
        {"--deploy", "FILE", flag_text, &given.deploy, "a Caffe prototxt"},
        {"--model", "FILE", flag_text, &given.caffemodel, "its weights (default: random ones)"},
        {"--uff", "FILE", flag_text, &given.uff, "a UFF model"},
        {"--uffInput", "NAME,C,H,W", flag_texts, &given.uff_inputs, "its input; may be repeated"},
        {"--uffNHWC", NULL, flag_switch, &given.uff_nhwc, "those inputs are H,W,C"},
        {"--output", "NAME,...", flag_list, &given.outputs, "for Caffe and UFF; may be repeated"},
        {"--loadEngine", "FILE", flag_text, &given.load_engine, "a Fovea engine"},
        {0},
    },
};

static const flag_group build_flags = {
    "Build",
    (const flag[]){
        {"--saveEngine", "FILE", flag_text, &given.save_engine, "write a Fovea engine"},
        {"--skipInference", NULL, flag_switch, &given.build_only, "stop after the build",
         "--buildOnly"},
        {"--fp16", NULL, flag_switch, &given.fp16, "permit FP16"},
        {"--int8", NULL, flag_switch, &given.int8, "INT8; with no scales, good only for timing"},
        {"--calib", "FILE", flag_text, &given.calibration_cache, "a calibration cache to read"},
        {"--best", NULL, flag_switch, &given.best, "permit FP16, and INT8 if there are scales"},
        {"--layerPrecisions", "LAYER:fp32|fp16|int8,...", flag_pairs, &given.layer_precisions,
         "* is every other layer"},
        {"--precisionConstraints", "none|obey|prefer", flag_choice, &given.precision_constraints,
         "layer precisions are obeyed in any case"},
        {"--shapes", "NAME:1x3xHxW,...", flag_shapes, &given.shapes, "the shapes to run"},
        {"--optShapes", "NAME:1x3xHxW,...", flag_shapes, &given.opt_shapes, "or else these"},
        {"--maxShapes", "NAME:1x3xHxW,...", flag_shapes, &given.max_shapes, "or else these"},
        {"--minShapes", "NAME:1x3xHxW,...", flag_shapes, &given.min_shapes, "or else these"},
        {"--batch", "N", flag_count, &given.batch, "the batch, for Caffe and UFF (1)"},
        {"--maxBatch", "N", flag_count, &given.max_batch, "at least the batch"},
        {"--inputIOFormats", "[TYPE:]chw,...", flag_formats, &given.input_formats,
         "the types of --loadInputs files"},
        {"--outputIOFormats", "[TYPE:]chw,...", flag_formats, &given.output_formats,
         "outputs keep the model's types"},
        {"--timingCacheFile", "PATH", flag_text, &given.timing_cache,
         "a folder for tuning results"},
        {"--device", "N", flag_whole, &given.device, "a GPU (default: the first, else the CPU)"},
        {"--useDLACore", "N", flag_whole, &given.dla_core, "refused, unless ..."},
        {"--allowGPUFallback", NULL, flag_switch, &given.allow_gpu_fallback,
         "... the GPU may do all of the work"},
        {0},
    },
};

static const flag_group inference_flags = {
    "Inference",
    (const flag[]){
        {"--loadInputs", "NAME:FILE,...", flag_pairs, &given.load_inputs,
         "raw bytes (default: random)"},
        {"--warmUp", "MS", flag_duration, &given.warmup_ms, "run uncounted first (200)"},
        {"--duration", "SECONDS", flag_real, &given.duration,
         "then at least this long (3); -1 is for ever"},
        {"--iterations", "N", flag_whole, &given.iterations, "and at least this many runs (10)"},
        {"--infStreams", "N", flag_count, &given.streams, "contexts that run at once (1)",
         "--streams"},
        {"--noDataTransfers", NULL, flag_switch, &given.no_transfers, "copy nothing in or out"},
        {0},
    },
};

static const flag_group report_flags = {
    "Reporting",
    (const flag[]){
        {"--avgRuns", "N", flag_count, &given.average_runs, "runs to a line of the trace (10)"},
        {"--percentile", "0..100,...", flag_percentiles, &given.percentiles, "default: 90,95,99"},
        {"--dumpOutput", NULL, flag_switch, &given.dump_output, "print the outputs"},
        {"--dumpProfile", NULL, flag_switch, &given.dump_profile, "print the time of each layer"},
        {"--dumpLayerInfo", NULL, flag_switch, &given.dump_layers, "print the layers"},
        {"--exportOutput", "FILE", flag_text, &given.export_output, "the outputs as JSON"},
        {"--exportProfile", "FILE", flag_text, &given.export_profile, "the layers' times as JSON"},
        {"--exportLayerInfo", "FILE", flag_text, &given.export_layers, "the layers as JSON"},
        {"--exportTimes", "FILE", flag_text, &given.export_times, "each run's times as JSON"},
        {"--verbose", NULL, flag_switch, &given.verbose, "print each step"},
        {"--help", NULL, flag_switch, &given.help, "show this page", "-h"},
        {0},
    },
};

static const flag_group *const groups[] = {&model_flags, &build_flags, &inference_flags,
                                           &report_flags, NULL};

typedef enum verdict {
    ALREADY_SO,
    IGNORED,
    REFUSED,
} verdict;

/* The flags that set nothing. An entry with a value takes precedence, so it comes first. */
static const struct {
    verdict verdict;
    const char *reason;
    const char *names;
} other_flags[] = {
    {ALREADY_SO, NULL,
     "--explicitBatch --noTF32 --useCudaGraph --includeDataTransfers --separateProfileRun "
     "--useRuntime=full"},
    {IGNORED, "Fovea tunes by itself",
     "--sparsity=enable --sparsity=disable --minTiming --avgTiming --tacticSources "
     "--noBuilderCache --noCompilationCache --errorOnTimingCacheMiss --heuristic "
     "--builderOptimizationLevel --maxTactics --tilingOptimizationLevel --l2LimitForTiling "
     "--maxAuxStreams --preview --directIO --explicitPrecision --stronglyTyped --bf16 "
     "--minShapesCalib --optShapesCalib --maxShapesCalib --calibProfile"},
    {IGNORED, "Fovea has no limit on scratch memory", "--workspace --memPoolSize"},
    {IGNORED, "a Fovea engine holds no code and runs on any device",
     "--vc --versionCompatible --excludeLeanRuntime --hardwareCompatibilityLevel --tempdir "
     "--tempfileControls --ignoreParsedPluginLibs --pi --pluginInstanceNorm --asyncFileReader"},
    {IGNORED, "Fovea runs and measures in one way",
     "--noCudaGraph --useSpinWait --noSpinWait --threads --exposeDMA --useManagedMemory "
     "--sleepTime --idleTime --persistentCacheRatio --allocationStrategy --nvtxMode "
     "--profilingVerbosity --monitorMemory"},
    {REFUSED, "Fovea loads no TensorRT plugin or runtime",
     "--plugins --staticPlugins --dynamicPlugins --setPluginsToSerialize --leanDLLPath "
     "--useRuntime --runtimePlatform"},
    {REFUSED, "Fovea has no safety runtime and cannot use a DLA",
     "--safe --consistency --restricted --buildDLAStandalone --layerDeviceTypes"},
    {REFUSED, "Fovea keeps a model's weights whole, in FP32 or FP16",
     "--refit --dumpRefit --timeRefit --refitFromOnnx --stripWeights --stripAllWeights "
     "--weightless --allowWeightStreaming --weightStreamingBudget --sparsity --fp8 --int4"},
    {REFUSED, "Fovea does not implement it",
     "--layerOutputTypes --profile --useProfile --timeDeserialize --dumpRawBindingsToFile "
     "--markDebug --saveDebugTensors --getPlanVersionOnly --loadRefOutputs --refPair "
     "--tuneBuildRoutes"},
};

static bool has_word(const char *words, const char *word, size_t length)
{
    for (; *words; words += strspn(words, " ")) {
        size_t span = strcspn(words, " ");
        if (span == length && strncmp(words, word, length) == 0)
            return true;
        words += span;
    }
    return false;
}

static fv_status unknown_option(const char *argument, fv_error *err)
{
    size_t length = strcspn(argument, "=");
    return FAIL(err, FV_ERR_ARGUMENT, "Unknown option: %.*s %s", (int)length, argument,
                argument[length] ? argument + length + 1 : "");
}

static fv_status judge_other_flag(const char *argument, fv_error *err)
{
    for (size_t i = 0; i < COUNT_OF(other_flags); i++) {
        const char *names = other_flags[i].names;
        if (!has_word(names, argument, strlen(argument)) &&
            !has_word(names, argument, strcspn(argument, "=")))
            continue;
        if (other_flags[i].verdict == REFUSED)
            return FAIL(err, FV_ERR_UNSUPPORTED, "%s is refused: %s", argument,
                        other_flags[i].reason);
        if (other_flags[i].verdict == IGNORED)
            log_warning("%s is ignored: %s", argument, other_flags[i].reason);
        return FV_OK;
    }
    return unknown_option(argument, err);
}

static const flag *flag_of(const char *argument)
{
    return flags_find(groups, argument, strcspn(argument, "="));
}

static fv_status parse_argument(char **arguments, size_t index, fv_error *err)
{
    const char *argument = arguments[index];
    const flag *row = flag_of(argument);
    if (!row)
        return judge_other_flag(argument, err);

    bool is_repeatable = row->target == &given.outputs || row->target == &given.uff_inputs;
    for (size_t earlier = 0; !is_repeatable && earlier < index; earlier++)
        if (flag_of(arguments[earlier]) == row)
            return unknown_option(argument, err);

    /* A switch ignores its value, so --fp16=0 permits FP16. */
    const char *equals = strchr(argument, '=');
    if (row->value && !equals)
        return FAIL(err, FV_ERR_ARGUMENT, "%s needs a value: %s=%s", argument, argument,
                    row->value);
    return row->parse(row, row->value ? equals + 1 : NULL, err);
}

/* What is wrong with the combination of flags, or NULL. */
static const char *find_conflict(void)
{
    int models = !!given.onnx + !!given.deploy + !!given.uff;
    bool has_shapes = given.shapes.count || given.min_shapes.count || given.opt_shapes.count ||
                      given.max_shapes.count;
    bool has_batch = given.batch || given.max_batch;
    if (models == 0 && !given.load_engine)
        return "Model missing or format not recognized";
    if (models > 1)
        return "Give only one of --onnx, --deploy and --uff";
    if (given.load_engine && given.save_engine)
        return "Incompatible load and save engine options selected";
    if (given.onnx && given.outputs.count)
        return "The --output flag should not be used with ONNX models";
    if ((given.deploy || given.uff) && !given.load_engine && !given.outputs.count)
        return "Caffe and UFF models require at least one output";
    if (given.uff && !given.load_engine && !given.uff_inputs.count)
        return "UFF models require at least one input";
    if (has_batch && (given.onnx || has_shapes))
        return "--batch and --maxBatch should not be used with ONNX models or shapes; use --shapes";
    if (given.max_batch && given.max_batch < given.batch)
        return "--maxBatch is less than --batch";
    if (given.dla_core >= 0 && !given.allow_gpu_fallback)
        return "A DLA has no public kernel interface, so Fovea cannot use it; "
               "with --allowGPUFallback the GPU does the work";
    return NULL;
}

fv_status parse_options(char **arguments, fv_error *err)
{
    for (size_t i = 0; arguments[i]; i++)
        TRY(parse_argument(arguments, i, err));
    const char *conflict = given.help ? NULL : find_conflict();
    return conflict ? FAIL(err, FV_ERR_ARGUMENT, "%s", conflict) : FV_OK;
}

const char *model_path(void)
{
    return given.onnx ? given.onnx : given.uff ? given.uff : given.deploy;
}

void print_help(void)
{
    printf("Fovea %s's replacement for trtexec: it builds and times a network.\n\n"
           "Example:\n  trtexec --onnx=model.onnx --fp16 --saveEngine=model.fovea\n",
           fv_version());
    flags_print_help(groups, "=");
    puts("\nTensorRT's other flags are ignored with a notice, or refused with the reason.");
}
