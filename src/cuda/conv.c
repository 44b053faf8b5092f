/* From a Conv step to a launch: the part that no kernel family does differently. */
#include "cuda/conv.h"

#define CYCLE_SECONDS (1 / 1.75e9)

/* Kernels index with ints, and keep negative offsets to mean "no pixel". */
static bool describe_operand(const fv_value *value, fv_conv_operand *out)
{
    const fv_view *view = &value->view;
    const fv_shape *shape = &value->shape;
    int strides[4];
    int64_t extent = 0;
    for (int axis = 0; axis < 4; axis++) {
        const int64_t stride = shape->dims[axis] > 1 ? view->strides[axis] : axis == 1;
        if (stride < 0)
            return false;
        extent += stride * (shape->dims[axis] - 1);
        strides[axis] = (int)stride;
    }
    const int64_t size = (int64_t)fv_dtype_size(view->dtype);
    const int64_t misalignment = (view->offset | strides[0] | strides[2] | strides[3]) * size % 16;
    *out = (fv_conv_operand){NULL,
                             strides[0],
                             strides[1],
                             strides[2],
                             strides[3],
                             .is_half = view->dtype == FV_F16,
                             .is_levels = view->dtype == FV_U8,
                             .has_octets = strides[1] == 1 && misalignment == 0,
                             .pitch = (int)fv_view_pitch(view, shape)};
    return (value->dtype == FV_F32 || value->dtype == FV_U8) && extent < INT32_MAX;
}

static fv_conv_axis describe_axis(fv_window_axis axis)
{
    return (fv_conv_axis){axis.in,       axis.size, axis.stride,
                          axis.dilation, axis.pad,  fv_divisor_of(axis.out)};
}

bool fv_conv_has_constant_parameters(const fv_node *conv)
{
    const fv_value *bias = fv_node_input(conv, FV_CONV_BIAS);
    return fv_value_is_constant(conv->inputs[FV_CONV_WEIGHTS]) &&
           (!bias || fv_value_is_constant(bias));
}

bool fv_conv_is_pointwise(const fv_window *window)
{
    const fv_window_axis y = window->y, x = window->x;
    return y.size * x.size == 1 && y.stride * x.stride == 1 && !y.pad && !x.pad && y.in == y.out &&
           x.in == x.out;
}

static bool describe(const fv_step *step, fv_conv_plan *plan)
{
    const fv_node *first = step->nodes[0], *last = fv_step_last(step);
    const fv_node *conv = last->op == &fv_op_conv ? last : first;
    const fv_value *in = first->inputs[FV_CONV_INPUT];
    const fv_value *residual = fv_node_input(conv, FV_CONV_RESIDUAL);
    const bool is_integer = conv->op == &fv_op_integer_conv;
    if (in->shape.rank != 4 || (!is_integer && in->dtype != FV_F32) ||
        fv_shape_count(&in->shape) == 0 || fv_shape_count(&conv->outputs[0]->shape) == 0 ||
        !fv_conv_has_constant_parameters(conv))
        return false;

    const fv_window window = fv_conv_window(conv), reach = fv_conv_window(first);
    *plan = (fv_conv_plan){
        .step = step,
        .conv = conv,
        .gpu = fv_cuda_traits_of(step->device),
        .is_integer = is_integer,
        .element_size = is_integer ? 1 : 2,
        .groups = window.groups,
        .packing.bundle = 1,
        .params = {.y = describe_axis(reach.y),
                   .x = describe_axis(reach.x),
                   .batch = window.batch,
                   .pixels = window.batch * window.y.out * window.x.out,
                   .in_channels = window.in_channels / window.groups,
                   .out_channels = window.out_channels / window.groups,
                   .taps_across = fv_divisor_of(window.x.size),
                   .taps = window.y.size * window.x.size},
    };
    fv_conv_params *p = &plan->params;
    if (!describe_operand(in, &p->in) || !describe_operand(last->outputs[0], &p->out) ||
        (residual && !describe_operand(residual, &p->residual)))
        return false;
    if (!fv_conv_is_pointwise(&reach))
        p->in.pitch = 0;
    if (residual && !p->residual.pitch)
        p->out.pitch = 0;
    return true;
}

static fv_conv_ending choose_ending(fv_conv_params *p, bool has_slopes)
{
    fv_unary f = p->activation;
    /* Only gates take a residual after them, and a ReLU is one too. */
    if (p->residual_use == FV_RESIDUAL_AFTER_ACTIVATION && f.kind == FV_CLIP) {
        if (f.alpha != 0 || f.beta != INFINITY)
            return FV_ENDS_IN_GENERAL;
        f.kind = FV_LEAKY_RELU;
    } else if (has_slopes && f.kind == FV_LEAKY_RELU) {
        return FV_ENDS_IN_SLOPES;
    }
    switch (f.kind) {
    case FV_IDENTITY:
        p->low = -INFINITY, p->high = INFINITY;
        return FV_ENDS_IN_CLIP;
    case FV_CLIP:
        p->low = f.alpha, p->high = f.beta;
        return FV_ENDS_IN_CLIP;
    case FV_SILU:
        return FV_ENDS_IN_SILU;
    case FV_HARD_SWISH:
        p->gate_scale = f.alpha, p->gate_shift = f.beta, p->low = 0, p->high = 1;
        return FV_ENDS_IN_GATE;
    case FV_LEAKY_RELU:
        /* So steep that anything float16 can tell from zero lands on one of the bounds. */
        p->gate_scale = 1e30f, p->low = f.alpha, p->high = 1;
        return f.alpha <= 1 ? FV_ENDS_IN_GATE : FV_ENDS_IN_GENERAL;
    default:
        return FV_ENDS_IN_GENERAL;
    }
}

/* A group that starts between two of a kernel's accesses has no octets. */
static void check_groups(fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    if (plan->groups > 1 && p->in_channels % (plan->is_integer ? 16 : 4))
        p->in.has_octets = false;
    if (plan->groups > 1 && p->out_channels % (plan->is_integer ? 16 : 8))
        p->out.has_octets = p->residual.has_octets = false;
}

/* Whether tensor cores take it as an input, and the short endings as a residual. */
static bool is_usual(const fv_conv_plan *plan, const fv_conv_operand *operand)
{
    return operand->has_octets && (plan->is_integer ? operand->is_levels : operand->is_half);
}

static bool saturation_is_enough(const fv_conv_params *p)
{
    const fv_conv_levels out = p->integer.output;
    return p->low * out.inverse + out.zero < 0.5f && p->high * out.inverse + out.zero > 254.5f;
}

static void describe_epilogue(fv_conv_plan *plan)
{
    const fv_node *conv = plan->conv;
    const fv_conv_attrs *attrs = conv->attrs;
    fv_conv_params *p = &plan->params;
    p->activation = attrs->activation;
    const bool is_linear = p->activation.kind == FV_IDENTITY;
    if (!fv_node_input(conv, FV_CONV_RESIDUAL))
        p->residual_use = FV_NO_RESIDUAL;
    else if (attrs->residual_last && !is_linear)
        p->residual_use = FV_RESIDUAL_AFTER_ACTIVATION;
    else if (is_usual(plan, &p->residual))
        p->residual_use = FV_RESIDUAL_SEEDS;
    else
        p->residual_use = FV_RESIDUAL_BEFORE_ACTIVATION;

    const bool is_short = (!p->residual_use || is_usual(plan, &p->residual)) && p->out.has_octets &&
                          (p->out.is_half || p->out.is_levels) &&
                          p->out_channels % fv_max(plan->packing.lane_run, 8) == 0;
    p->ending =
        is_short ? choose_ending(p, fv_node_input(conv, FV_CONV_SLOPES)) : FV_ENDS_IN_GENERAL;
    if (p->ending != FV_ENDS_IN_GENERAL && p->residual_use == FV_RESIDUAL_AFTER_ACTIVATION)
        p->residual_use = FV_RESIDUAL_FOLLOWS_GATE;
    if (p->out.is_levels && p->ending == FV_ENDS_IN_CLIP && saturation_is_enough(p))
        p->ending = FV_ENDS_IN_SATURATION;
}

/* Scattered stores cost a little, so that the planner weighs them against a copy. */
static double scatter_seconds(const fv_conv_plan *plan)
{
    const fv_conv_params *p = &plan->params;
    const int scattered = !p->out.has_octets + (p->residual_use && !p->residual.has_octets);
    const double elements = (double)fv_shape_count(&fv_step_last(plan->step)->outputs[0]->shape);
    return scattered * elements / 8 / plan->gpu->multiprocessors * CYCLE_SECONDS;
}

static double make_plan(const fv_step *step, fv_conv_plan *plan)
{
    const fv_conv_kernel *kernel = step->tactic->params;
    if (!describe(step, plan))
        return FV_UNFIT;
    plan->launch = (fv_cuda_launch){.module = kernel->module, .kernel = kernel->name};
    const double seconds = kernel->lay_out(kernel, plan);
    if (seconds == FV_UNFIT || (int)plan->launch.shared_bytes > plan->gpu->shared_per_block ||
        plan->launch.grid[1] > UINT16_MAX || plan->launch.grid[2] > UINT16_MAX ||
        (plan->is_integer && !fv_conv_describe_levels(plan)))
        return FV_UNFIT;
    /* These come after the layout, which may have changed the groups. */
    check_groups(plan);
    describe_epilogue(plan);
    return plan->gpu->launch_seconds + seconds + scatter_seconds(plan);
}

double fv_conv_cost(const fv_step *step)
{
    fv_conv_plan plan;
    return make_plan(step, &plan);
}

/* Layers take turns going backward, so that each starts on what the last left in the L2 cache. */
static bool goes_backward(const fv_node *conv)
{
    bool backward = true;
    for (const fv_node *node = conv; node && fv_node_input(node, 0);
         node = node->inputs[0]->producer)
        backward ^= node->op == &fv_op_conv || node->op == &fv_op_integer_conv;
    return backward;
}

fv_status fv_conv_prepare(fv_step *step, fv_error *err)
{
    fv_conv_plan *plan = step->state = FV_ARENA_NEW(&step->arena, fv_conv_plan, 1);
    if (!plan)
        return fv_out_of_memory(err);
    make_plan(step, plan);
    plan->params.goes_backward = goes_backward(plan->conv);
    return fv_conv_pack(step, plan, err);
}

fv_status fv_conv_run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    const fv_conv_plan *plan = step->state;
    fv_wgmma_params all = {.conv = plan->params};
    fv_conv_params *p = &all.conv;
    p->in.data = fv_step_address(step, buffers, step->nodes[0]->inputs[FV_CONV_INPUT]);
    p->residual.data = fv_step_address(step, buffers, fv_node_input(plan->conv, FV_CONV_RESIDUAL));
    p->out.data = fv_step_address(step, buffers, fv_step_last(step)->outputs[0]);

    fv_cuda_launch launch = plan->launch;
    launch.params = p;
    launch.params_size = sizeof *p;
    if (plan->input_tiling.rank) {
        fv_cuda_tiling tiling = plan->input_tiling;
        tiling.data = p->in.data;
        FV_TRY(fv_cuda_encode_tiling(step->device, &tiling, all.input_tiling, err));
        launch.params = &all;
        launch.params_size = sizeof all;
    }
    return fv_cuda_run(stream, &launch, err);
}

bool fv_conv_suits_tensor_cores(fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    if ((!plan->is_integer && plan->step->arithmetic != FV_F16) || !is_usual(plan, &p->in))
        return false;
    /* The fewest groups that together start on 16 bytes and fill a block of 32 outputs. */
    int bundle = 1;
    while (bundle < plan->groups &&
           (plan->groups % bundle || bundle * p->in_channels * plan->element_size % 16 ||
            bundle * p->out_channels < 32))
        bundle++;
    plan->packing.bundle = bundle;
    plan->groups /= bundle;
    p->in_channels *= bundle;
    p->out_channels *= bundle;
    return true;
}

void fv_conv_pack_as(fv_conv_plan *plan, int chunk, int slice, fv_dtype dtype, bool by_output)
{
    fv_conv_params *p = &plan->params;
    p->chunks = fv_divisor_of(fv_div_up(p->in_channels, chunk));
    const int tap = p->chunks.value * chunk;
    plan->packing = (fv_conv_packing){tap,       tap * p->taps_across.value,    slice, dtype,
                                      by_output, .bundle = plan->packing.bundle};
    p->slices = (int)fv_div_up((int64_t)p->taps * tap, slice);
    p->rows = (int)fv_round_up(p->out_channels, 8);
}

void fv_conv_pack_for_warps(fv_conv_plan *plan, int chunk_bytes, int slice_bytes, int warp_channels)
{
    const int size = plan->element_size;
    fv_conv_pack_as(plan, chunk_bytes / size, slice_bytes / size, plan->is_integer ? FV_I8 : FV_F16,
                    true);
    plan->packing.lane_run = plan->is_integer && warp_channels % 64 == 0 ? 16 : 8;
    plan->params.rows = (int)fv_round_up(plan->params.out_channels, 4L * plan->packing.lane_run);
}

void fv_conv_pack_depthwise(fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    p->multiplier = p->out_channels;
    p->out_channels *= plan->groups;
    plan->groups = 1;
    fv_conv_pack_as(plan, 1, 1, FV_F32, false);
}

int fv_conv_resident(const fv_conv_plan *plan, int most)
{
    /* The driver keeps 1 KB for each block. */
    return (int)fv_clamp((plan->gpu->shared_per_block + 1024) / (plan->launch.shared_bytes + 1024),
                         1, most);
}

double fv_conv_seconds(const fv_conv_plan *plan, fv_conv_load load)
{
    const double each = ceil(load.blocks / plan->gpu->multiprocessors);
    const double waves = ceil(each / load.resident);
    const double cycles = fmax(each * load.busy + load.latency, waves * (load.busy + load.latency));
    const double streaming = fv_step_bytes(plan->step) / plan->step->device->bytes_per_second;
    /* A soft maximum: the two overlap, though never wholly, and ties go to the lighter kernel. */
    return hypot(cycles * CYCLE_SECONDS, streaming);
}
