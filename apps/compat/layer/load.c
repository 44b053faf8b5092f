/*
 * From a network's files to its task. The original picks its maths by the file's extension; here
 * the model's contents pick it, and flags and descriptions come first.
 */
#include <math.h>
#include <strings.h>

#include "args.h"
#include "common/ports.h"
#include "common/report.h"
#include "fovea/report.h"
#include "log.h"
#include "net.h"
#include "placement.h"
#include "text.h"

#define IMAGENET "rgb", "1/255", "0.485,0.456,0.406", "0.229,0.224,0.225"
#define CAFFE_MEAN "104.00698793,116.66876762,122.67891434"

/* What the original feeds a family of models. */
typedef struct recipe {
    fvc_net_kind kind;
    const char *format, *decoder; /* NULL matches any */
    const char *channel_order, *scale, *mean, *std;
    const char *activation;
} recipe;

static const recipe inception_v4 = {FVC_IMAGENET, "Caffe", NULL,    "rgb",
                                    "1",          "127.5", "127.5", "none"};

static const recipe recipes[] = {
    {FVC_IMAGENET, "ONNX", NULL, IMAGENET, "none"},
    {FVC_IMAGENET, "Caffe", NULL, "bgr", "1", CAFFE_MEAN, "1", "none"},
    {FVC_IMAGENET, "UFF", NULL, "bgr", "1", CAFFE_MEAN, "1", "none"},
    {FVC_DETECTNET, "ONNX", "ssd", "rgb", "1/255", "0.5", "0.5", "none"},
    {FVC_DETECTNET, "UFF", "detection-output", "bgr", "1", "127.5", "127.5", "none"},
    {FVC_DETECTNET, NULL, "detectnet", "bgr", "1", "0", "1", "none"},
    {FVC_DETECTNET, NULL, "detectnet-v2", "rgb", "1/255", "0", "1", "none"},
    {FVC_SEGNET, "ONNX", NULL, IMAGENET},
    {FVC_SEGNET, "Caffe", NULL, "bgr", "1", "0", "1"},
    {FVC_SEGNET, "UFF", NULL, "bgr", "1", "0", "1"},
    {FVC_POSENET, NULL, "paf", IMAGENET},
    {FVC_DEPTHNET, "ONNX", NULL, "rgb", "1/255", "0", "1"},
    {FVC_DEPTHNET, "UFF", NULL, "bgr", "1", "123,115,101", "1"},
    {FVC_BACKGROUNDNET, NULL, NULL, IMAGENET, "none"},
    {FVC_ACTIONNET, NULL, NULL, "rgb", "1/255", "0.43447059,0.40509804,0.37749020", "1", "softmax"},
};

typedef struct loader {
    fvc_net *net;
    const char *format; /* of the model, or of the one that an engine file was made from */
    fv_task_options options;
    placement placement;
    fv_setting settings[32];
    char *keypoints, *skeleton, *mean_pixel; /* text that the settings point to */
} loader;

static void set(loader *self, const char *key, const char *value)
{
    if (value && *value)
        self->settings[self->options.setting_count++] = (fv_setting){key, value};
}

static bool is_stated(const loader *self, const char *key)
{
    return json_object_get(self->net->description, key) != NULL;
}

static void set_unless_stated(loader *self, const char *key, const char *value)
{
    if (!is_stated(self, key))
        set(self, key, value);
}

json_t *net_described(const fvc_net *net, const char *key)
{
    json_t *stated = json_object_get(net->description, key);
    return stated ? stated : json_object_get(json_object_get(net->description, "guesses"), key);
}

static fv_status open_model(fvc_net *net, fv_error *err)
{
    const net_choice *choice = &net->choice;
    fv_model_options options = {
        .size = sizeof options,
        .prototxt = *choice->prototxt.text ? choice->prototxt.text : NULL,
        .outputs = choice->outputs,
        .output_count = choice->outputs[1] ? 2 : 1,
    };
    const fv_status status = fv_model_load(choice->model.text, &options, &net->model, err);
    if (status != FV_OK && choice->insists_on_outputs)
        return status;
    options.output_count = 0;
    if (status != FV_OK)
        TRY(fv_model_load(choice->model.text, &options, &net->model, err));

    size_t index;
    return choice->input ? find_input(net->model, choice->input, strlen(choice->input), &index, err)
                         : FV_OK;
}

static fv_status read_format(loader *self, fv_error *err)
{
    static const char *const formats[][2] = {{"ONNX", "ONNX"}, {"Caffe", "caffe"}, {"UFF", "UFF"}};
    char *text;
    json_t *report;
    TRY(fv_model_inspect(self->net->model, &text, err));
    TRY(report_parse(text, &report, err));
    const char *format = report_text(report, "format");
    self->format = "";
    self->net->info.model_type = "custom";
    for (size_t i = 0; i < COUNT_OF(formats) && !*self->format; i++) {
        if (strstr(format, formats[i][0])) {
            self->format = formats[i][0];
            self->net->info.model_type = formats[i][1];
        }
    }
    if (strstr(format, "Fovea engine") == format)
        self->net->info.model_type = "engine";
    json_decref(report);
    return FV_OK;
}

static fv_status read_topology(loader *self, const char *path, fv_error *err)
{
    TRY(read_json(path, &self->net->topology, err));
    self->keypoints = json_dumps(json_object_get(self->net->topology, "keypoints"), JSON_COMPACT);
    self->skeleton = json_dumps(json_object_get(self->net->topology, "skeleton"), JSON_COMPACT);
    if (!self->keypoints || !self->skeleton)
        return FAIL(err, FV_ERR_FORMAT, "%s needs the lists \"keypoints\" and \"skeleton\"", path);
    set(self, "keypoints", self->keypoints);
    set(self, "skeleton", self->skeleton);
    return FV_OK;
}

static fv_status state_flags(loader *self, const fvc_args *args, fv_error *err)
{
    static const char *const keys[] = {"scale",    "mean",      "std",  "channel-order", "resize",
                                       "sampling", "pad-value", "size", "activation",    "decoder"};
    const net_choice *choice = &self->net->choice;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        set(self, keys[i], fvc_args_text(args, keys[i], NULL));
    const bool is_free = first_free_axis(&fv_model_input(self->net->model, 0)->shape) >= 0;
    set(self, "shape", fvc_args_text(args, "shape", is_free ? choice->shape : NULL));
    self->options.config = fvc_args_text(args, "config", NULL);
    set(self, "raw", "true");

    if (path_exists(choice->colors.text))
        set(self, "colors", choice->colors.text);
    else if (*choice->colors.text)
        log_line(FVC_LOG_WARNING, "%s is missing, so the colours are made up", choice->colors.text);
    return *choice->topology.text ? read_topology(self, choice->topology.text, err) : FV_OK;
}

/* The one that the original would use. */
static const char *usual_decoder(const loader *self)
{
    switch (self->net->kind) {
    case FVC_DETECTNET:
        return strcmp(self->format, "Caffe") == 0 ? "detectnet"
               : strcmp(self->format, "UFF") == 0 ? "detection-output"
                                                  : "detectnet-v2";
    case FVC_SEGNET:
        return "scores";
    case FVC_DEPTHNET:
        return "depth";
    case FVC_BACKGROUNDNET:
        return "matte";
    default:
        return NULL;
    }
}

/* Learns what is said of the model and which decoder fits; where that is in doubt, the usual. */
static fv_status describe(loader *self, const fvc_args *args, fv_error *err)
{
    const fv_model *model = self->net->model;
    char *text;
    log_mute_library(true);
    fv_status status = fv_model_describe(model, &self->options, &text, err);
    if (status == FV_ERR_SHAPE && !fvc_args_has(args, "decoder") && usual_decoder(self)) {
        set(self, "decoder", usual_decoder(self));
        if (fv_model_describe(model, &self->options, &text, NULL) == FV_OK)
            status = FV_OK;
    }
    log_mute_library(false);
    return status == FV_OK ? report_parse(text, &self->net->description, err) : status;
}

static bool matches(const char *wanted, const char *actual)
{
    return !wanted || strcasecmp(wanted, actual) == 0;
}

/* NULL for a model that the original could not feed, of which Fovea's own guesses are better. */
static const recipe *find_recipe(const loader *self, const char *decoder)
{
    const fvc_net *net = self->net;
    const fv_port *input = fv_model_input(net->model, 0);
    const int64_t *dims = input->shape.dims;
    const int64_t channels = input->shape.rank < 3 ? FV_FREE_DIM : dims[input->shape.rank > 3];
    const bool is_planar = channels == 3 || channels == FV_FREE_DIM;
    if (input->dtype == FV_U8 || !(is_planar || (matches("UFF", self->format) && dims[3] == 3)))
        return NULL;

    if (net->kind == inception_v4.kind && matches(inception_v4.format, self->format) &&
        (dims[2] == 299 || strcmp(net->info.name, "Inception-v4.caffemodel") == 0))
        return &inception_v4;
    for (const recipe *row = recipes; row < recipes + COUNT_OF(recipes); row++)
        if (row->kind == net->kind && matches(row->format, self->format) &&
            matches(row->decoder, decoder))
            return row;
    return NULL;
}

static void state_input(loader *self, const recipe *usual)
{
    const double mean_pixel = self->net->choice.mean_pixel;
    if (!isnan(mean_pixel) && matches("Caffe", self->format) && !is_stated(self, "mean")) {
        json_t *number = json_real(mean_pixel);
        self->mean_pixel = json_dumps(number, JSON_ENCODE_ANY);
        json_decref(number);
        set(self, "mean", self->mean_pixel);
        set_unless_stated(self, "scale", "1");
    } else if (usual && !is_stated(self, "scale") && !is_stated(self, "mean") &&
               !is_stated(self, "std")) {
        set(self, "scale", usual->scale);
        set(self, "mean", usual->mean);
        set(self, "std", usual->std);
    }
    if (usual) {
        set_unless_stated(self, "channel_order", usual->channel_order);
        set_unless_stated(self, "sampling", "nearest");
        set_unless_stated(self, "activation", usual->activation);
    }
}

static void state_outputs(loader *self, const char *decoder)
{
    fvc_net *net = self->net;
    if (net->kind == FVC_DETECTNET && !is_stated(self, "nms_iou"))
        net->merging = matches("detectnet", decoder) ? MERGE_TOUCHING
                       : fvc_list_has("ssd,detection-output,detectnet-v2", decoder)
                           ? MERGE_OVERLAPPING
                           : MERGE_NONE;
    if ((net->kind == FVC_DETECTNET && !net->merging) ||
        (net->kind == FVC_POSENET && !matches("paf", decoder)))
        set(self, "raw", "false");
    set_unless_stated(self, "clip_start", "zeros");
    /* Labels are read by the original's rules, so the task is not to complain of them. */
    set_unless_stated(self, "labels", "[]");
}

static fv_status load(loader *self, const fvc_args *args, fv_error *err)
{
    TRY(placement_read(args, &self->placement, err));
    TRY(open_model(self->net, err));
    if (!fv_model_input_count(self->net->model))
        return FAIL(err, FV_ERR_SHAPE, "the model has no input");
    TRY(read_format(self, err));
    TRY(state_flags(self, args, err));
    TRY(describe(self, args, err));

    const char *decoder = json_string_value(net_described(self->net, "decoder"));
    state_input(self, find_recipe(self, decoder));
    state_outputs(self, decoder);
    return placement_create_task(&self->placement, self->net->model, &self->options,
                                 &self->net->task, err);
}

fv_status net_load(fvc_net *net, const fvc_args *args, fv_error *err)
{
    loader self = {net};
    self.options = (fv_task_options){sizeof self.options, net_kinds[net->kind].task,
                                     &self.placement.options, .settings = self.settings};
    const fv_status status = load(&self, args, err);
    free(self.keypoints);
    free(self.skeleton);
    free(self.mean_pixel);
    return status;
}
