/* An engine's precision, from what the caller asks, the model holds and the device has. */
#include "base/log.h"
#include "engine/int8/integers.h"
#include "graph/model.h"
#include "ops/quantise.h"

/* Float16's error tips some values onto the next level, and each later rounding amplifies that. */
static bool requantises(const fv_graph *graph)
{
    FV_EACH_NODE(node, graph)
        if (node->op == &fv_op_quantize && !node->outputs[0]->is_graph_output)
            return true;
    return false;
}

static void choose_float(fv_builder *builder, fv_precision wish)
{
    const fv_device *device = builder->device;
    const bool is_quantised = requantises(builder->model->graph);
    const bool is_fp16 = wish == FV_PRECISION_FP16
                             ? device->has_fp16
                             : wish != FV_PRECISION_FP32 && device->prefers_fp16 && !is_quantised;
    builder->precision = is_fp16 ? FV_PRECISION_FP16 : FV_PRECISION_FP32;
    builder->arithmetic = is_fp16 ? FV_F16 : FV_F32;
    if (wish != FV_PRECISION_AUTO && wish != builder->precision)
        fv_log(FV_LOG_INFO, "%s lacks the precision that the engine was built for, and runs in %s",
               device->id, is_fp16 ? "FP16" : "FP32");
    if (is_quantised && is_fp16)
        fv_log(FV_LOG_WARNING, "in FP16 this quantised model's results may move by several levels");
    else if (is_quantised && wish == FV_PRECISION_AUTO && device->prefers_fp16)
        fv_log(FV_LOG_INFO, "running in FP32, as a quantised model amplifies FP16's rounding");
}

static fv_status choose_int8(fv_builder *builder, const fv_engine_options *options, fv_error *err)
{
    const fv_model *model = builder->model;
    builder->precision = FV_PRECISION_INT8;
    const bool is_free = builder->asked_precision == FV_PRECISION_AUTO;
    const bool is_quantised = fv_is_quantised(model->graph);
    const bool is_lopsided = fv_has_lopsided_weights(model->graph);
    /* Only beside FP32 does a model round as its file says. A lopsided one is mostly float. */
    const bool needs_fp32 = is_lopsided || (is_quantised && is_free);
    builder->arithmetic = builder->device->prefers_fp16 && !needs_fp32 ? FV_F16 : FV_F32;
    builder->ranges = model->choices.ranges;
    builder->may_prefer_float = is_free && (builder->ranges.count > 0 || is_lopsided);
    builder->is_uncalibrated = builder->ranges.count == 0 && !is_quantised;
    if (builder->is_uncalibrated && !options->timing_only)
        return fv_fail(err, FV_ERR_UNSUPPORTED,
                       "%s no scales for INT8; get them with `fovea build --calibrate IMAGES`, or "
                       "choose another precision",
                       options->precision == FV_PRECISION_AUTO
                           ? "this engine was built only for timing, and has"
                           : "the model has");
    if (builder->is_uncalibrated)
        fv_log(FV_LOG_WARNING, "the model is not calibrated, so its INT8 scales come from noise: "
                               "the times are real, but the results mean nothing");
    return FV_OK;
}

fv_status fv_builder_choose_precision(fv_builder *builder, const fv_engine_options *options,
                                      fv_error *err)
{
    const fv_device *device = builder->device;
    const fv_precision asked = options->precision;
    const bool has_int8 = fv_has_integer_kernels(device);
    if (asked == FV_PRECISION_FP16 && !device->has_fp16)
        return fv_fail(err, FV_ERR_UNSUPPORTED, "%s has no FP16 kernels; use fp32 or auto",
                       device->id);
    if (asked == FV_PRECISION_INT8 && !has_int8)
        return fv_fail(err, FV_ERR_UNSUPPORTED, "%s (%s) has no INT8 kernels; use auto", device->id,
                       device->name);
    /* An engine file's precision is a wish, as the file must run anywhere. */
    const fv_precision wish =
        asked == FV_PRECISION_AUTO ? builder->model->choices.precision : asked;
    builder->asked_precision = wish;
    const bool has_scales =
        builder->model->choices.ranges.count > 0 || fv_is_quantised(builder->model->graph);
    if (has_int8 && (wish == FV_PRECISION_INT8 || (wish == FV_PRECISION_AUTO && has_scales)))
        return choose_int8(builder, options, err);
    choose_float(builder, wish);
    return FV_OK;
}
