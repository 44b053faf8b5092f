#include "cpu/kernels/conv_layer.h"

#include "ops/pool.h"

static fv_images layout_of(const fv_value *value)
{
    if (!value)
        return (fv_images){.channel = 1, .kept = 1};
    const int64_t *strides = value->view.strides, *dims = value->shape.dims;
    return (fv_images){
        .image = strides[0],
        .channel = dims[1] > 1 ? strides[1] : 1,
        .row = strides[2],
        .pixel = strides[3],
        .kept = (int)dims[2],
    };
}

static fv_epilogue epilogue_of(const fv_node *conv)
{
    const fv_conv_attrs *attrs = conv->attrs;
    const fv_unary *activation = &attrs->activation;
    const bool has_residual = fv_node_input(conv, FV_CONV_RESIDUAL) != NULL;
    const bool is_late = has_residual && attrs->residual_last && activation->kind != FV_IDENTITY;
    const bool clamps = activation->kind == FV_CLIP;
    const fv_unary rest = clamps ? (fv_unary){FV_IDENTITY} : *activation;
    return (fv_epilogue){
        .adds_residual = has_residual && !is_late,
        .has_low = clamps && activation->alpha > -INFINITY,
        .has_high = clamps && activation->beta < INFINITY,
        .low = activation->alpha,
        .high = activation->beta,
        .has_pass = is_late || rest.kind != FV_IDENTITY,
        .pass_adds_residual = is_late,
        .pass_activation = rest,
    };
}

static bool is_constant_or_absent(const fv_node *conv, int input)
{
    const fv_value *value = fv_node_input(conv, input);
    return !value || (fv_value_is_constant(value) && value->dtype == FV_F32);
}

bool fv_layer_describe(fv_layer *layer, const fv_step *step, const fv_node *node)
{
    const fv_value *input = node->inputs[0], *output = node->outputs[0];
    if (input->shape.rank != 4 || input->dtype != FV_F32)
        return false;
    *layer = (fv_layer){
        .node = node,
        .cpu = fv_cpu_of(step->device),
        .layout = {layout_of(input), layout_of(fv_node_input(node, FV_CONV_RESIDUAL)),
                   layout_of(output)},
        .threads = fv_cpu_of(step->device)->threads,
        .rows = output->shape.dims[0] * output->shape.dims[2],
    };
    if (node->op == &fv_op_pool) {
        layer->window = fv_pool_window(node);
    } else {
        layer->window = fv_conv_window(node);
        layer->epilogue = epilogue_of(node);
    }
    const int groups = (int)fv_max(layer->window.groups, 1);
    layer->group_inputs = layer->window.in_channels / groups;
    layer->group_outputs = layer->window.out_channels / groups;
    return is_constant_or_absent(node, FV_CONV_WEIGHTS) &&
           is_constant_or_absent(node, FV_CONV_BIAS) && layer->window.in_channels > 0 &&
           fv_is_modest(&layer->window.y) && fv_is_modest(&layer->window.x);
}

double fv_layer_plan(fv_layer *layer, const fv_algorithm *algorithm)
{
    const fv_operands *layout = &layer->layout;
    if (layout->output.channel != 1 || layout->residual.channel != 1 ||
        (layout->input.channel != 1 && !algorithm->reads_planes) ||
        (layer->node->op == &fv_op_pool) != (algorithm == &fv_max_pool))
        return FV_UNFIT;
    layer->algorithm = algorithm;
    layer->row_multiple = 1;
    layer->shared_size = 0;
    return algorithm->plan(layer);
}

fv_status fv_layer_prepare(fv_layer *layer, fv_step *step, fv_error *err)
{
    const size_t outputs = (size_t)layer->window.out_channels;
    const size_t channels = (size_t)fv_max(layer->window.in_channels, layer->window.out_channels);
    float *padding = FV_ARENA_NEW(&step->arena, float, channels);
    if (!padding)
        return fv_out_of_memory(err);
    for (size_t c = 0; c < channels; c++)
        padding[c] = layer->algorithm == &fv_max_pool ? NAN : 0;
    layer->padding = padding;

    const fv_value *slopes = fv_node_input(layer->node, FV_CONV_SLOPES);
    if (slopes && layer->epilogue.pass_activation.kind == FV_LEAKY_RELU) {
        float *copy = FV_ARENA_NEW(&step->arena, float, outputs);
        if (!copy)
            return fv_out_of_memory(err);
        layer->epilogue.slopes = memcpy(copy, slopes->data, outputs * sizeof(float));
    }
    return layer->algorithm->prepare ? layer->algorithm->prepare(layer, step, err) : FV_OK;
}

fv_operands fv_layer_operands(const fv_layer *layer, const fv_step *step, void *const *buffers)
{
    const fv_node *node = layer->node;
    fv_operands operands = layer->layout;
    operands.residual.data = fv_step_address(step, buffers, fv_node_input(node, FV_CONV_RESIDUAL));
    if (node == step->nodes[0])
        operands.input.data = fv_step_address(step, buffers, node->inputs[0]);
    if (node == fv_step_last(step))
        operands.output.data = fv_step_address(step, buffers, node->outputs[0]);
    return operands;
}

void fv_run_rows(const void *context, int64_t first, int64_t end, int worker)
{
    const fv_layer_job *job = context;
    const int height = job->layer->window.y.out;
    while (first < end) {
        const int top = (int)(first % height);
        const fv_band band = {(int)(first / height), top, (int)fv_min(height, top + end - first)};
        job->layer->algorithm->run_band(job->layer, &job->operands, band,
                                        fv_layer_scratch(job, worker));
        first += band.bottom - band.top;
    }
}

void fv_run_by_rows(const fv_layer_job *job, fv_stream *stream)
{
    const fv_window *window = &job->layer->window;
    const int64_t terms = (int64_t)fv_taps(window) * job->layer->group_inputs;
    fv_cpu_parallel_ranges(stream, fv_run_rows, job, job->layer->rows,
                           (int64_t)window->x.out * window->out_channels * fv_div_up(terms, 4));
}

/* Stalls that arithmetic does not hide, by the cache that a tensor of this size is likely in. */
static double traffic_cycles(const fv_cpu_device *cpu, const fv_value *value)
{
    if (!value)
        return 0;
    const double bytes = (double)fv_shape_bytes(&value->shape, value->dtype);
    const double each = bytes / cpu->threads;
    const double last_level = 8 << 20;
    return each * (each <= (double)cpu->l2_bytes / 3 ? 0.005 : bytes <= last_level ? 0.03 : 0.1);
}

double fv_layers_cost(const fv_step *step, double cycles)
{
    const fv_cpu_device *cpu = fv_cpu_of(step->device);
    const double hertz = step->device->fp32_flops / (4.0 * FV_LANES * cpu->threads);
    const double launch = 1500;
    cycles += launch + traffic_cycles(cpu, step->nodes[0]->inputs[0]) +
              traffic_cycles(cpu, fv_step_last(step)->outputs[0]);
    for (int i = 0; i < step->node_count; i++)
        cycles += traffic_cycles(cpu, fv_node_input(step->nodes[i], FV_CONV_RESIDUAL));
    return cycles / hertz;
}
