/* Convolution and its transpose, which run one window in opposite directions. */
#include "ops/conv_transpose.h"
#include "ops/elementwise.h"
#include "ops/support.h"

/* The window's attributes, with the kernel's shape taken from the weights. */
static fv_status attrs_with_kernel(const fv_node *node, fv_window_attrs *attrs, fv_error *err)
{
    const fv_shape *x = &node->inputs[FV_CONV_INPUT]->shape;
    const fv_shape *w = &node->inputs[FV_CONV_WEIGHTS]->shape;
    if (w->rank != x->rank || w->rank < 3)
        return fv_misfit(err, "the weights %s do not fit the input %s", fv_shape_text(w),
                         fv_shape_text(x));

    *attrs = *(const fv_window_attrs *)node->attrs;
    const fv_ints stated = attrs->kernel_shape;
    attrs->kernel_shape.count = w->rank - 2;
    for (int i = 0; i < w->rank - 2; i++) {
        if (stated.count && (stated.count != w->rank - 2 || stated.at[i] != w->dims[2 + i]))
            return fv_misfit(err, "kernel_shape differs from the weights %s", fv_shape_text(w));
        attrs->kernel_shape.at[i] = w->dims[2 + i];
    }
    return FV_OK;
}

static fv_status set_channels(const fv_node *node, int64_t groups, fv_window *window, fv_error *err)
{
    const bool transposed = node->op == &fv_op_conv_transpose;
    const fv_shape *w = &node->inputs[FV_CONV_WEIGHTS]->shape;
    FV_TRY(fv_check_range(groups, 1, INT32_MAX, "group", err));
    const int64_t all_groups = w->dims[1] * groups;
    if ((transposed ? w->dims[0] : all_groups) != window->in_channels || w->dims[0] % groups ||
        all_groups > INT32_MAX)
        return fv_misfit(err, "the weights %s do not fit the input %s (group is %" PRId64 ")",
                         fv_shape_text(w), fv_shape_text(&node->inputs[FV_CONV_INPUT]->shape),
                         groups);
    window->groups = (int)groups;
    window->out_channels = (int)(transposed ? all_groups : w->dims[0]);
    return FV_OK;
}

fv_status fv_conv_resolve(const fv_node *node, fv_window *window, fv_error *err)
{
    fv_window_attrs attrs;
    FV_TRY(attrs_with_kernel(node, &attrs, err));
    FV_TRY(fv_window_slide(&attrs, &node->inputs[FV_CONV_INPUT]->shape, false, window, err));
    return set_channels(node, ((const fv_conv_attrs *)node->attrs)->group, window, err);
}

fv_window fv_conv_window(const fv_node *conv)
{
    fv_window window = {0};
    fv_conv_resolve(conv, &window, NULL);
    return window;
}

/* `wanted` is the output's size, or negative if the pads decide it. */
static fv_status spread_axis(fv_window_axis *axis, int64_t output_padding, int64_t wanted,
                             fv_auto_pad auto_pad, fv_error *err)
{
    const int64_t full = (int64_t)(axis->in - 1) * axis->stride + fv_window_extent(axis);
    FV_TRY(fv_check_range(full + output_padding, 0, INT32_MAX, "the size before padding", err));
    if (wanted < 0 && (auto_pad == FV_PAD_SAME_UPPER || auto_pad == FV_PAD_SAME_LOWER))
        wanted = (int64_t)axis->in * axis->stride;

    if (wanted < 0) {
        wanted = full + output_padding - axis->pad - axis->pad_end;
    } else {
        const int total = (int)fv_max(full + output_padding - wanted, 0);
        axis->pad = auto_pad == FV_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    }
    FV_TRY(fv_check_range(wanted, 1, INT32_MAX, "an output size", err));
    axis->out = (int)wanted;
    axis->pad_end = (int)(full - axis->pad - wanted);
    return FV_OK;
}

static fv_status resolve_transposed(const fv_node *node, fv_window *window, fv_error *err)
{
    const fv_conv_transpose_attrs *own = node->attrs;
    const fv_shape *x = &node->inputs[FV_CONV_INPUT]->shape;
    const int spatial = x->rank - 2;
    fv_window_attrs attrs;
    FV_TRY(attrs_with_kernel(node, &attrs, err));
    FV_TRY(fv_window_read(&attrs, x, window, err));
    FV_TRY(fv_window_list(&own->output_padding, spatial, 0, "output_padding", err));
    /* Some exporters put the batch and channels first. */
    const int skipped = own->output_shape.count == x->rank ? 2 : 0;
    FV_TRY(fv_window_list(&own->output_shape, skipped + spatial, 0, "output_shape", err));

    for (int i = 0; i < spatial; i++)
        FV_TRY(spread_axis(fv_window_axis_at(window, spatial, i),
                           own->output_padding.count ? own->output_padding.at[i] : 0,
                           own->output_shape.count ? own->output_shape.at[skipped + i] : -1,
                           attrs.auto_pad, err));
    FV_TRY(set_channels(node, own->group, window, err));

    fv_shape covered = fv_window_output(window, x->rank);
    for (int i = 0; i < spatial; i++) {
        const fv_window_axis *axis = fv_window_axis_at(window, spatial, i);
        covered.dims[2 + i] = fv_max(covered.dims[2 + i] + axis->pad + fv_max(axis->pad_end, 0),
                                     fv_window_extent(axis));
    }
    return fv_window_bound(window, covered, err);
}

fv_window fv_conv_transpose_window(const fv_node *node)
{
    fv_window window = {0};
    resolve_transposed(node, &window, NULL);
    return window;
}

static fv_status resolve(const fv_node *node, fv_window *window, fv_error *err)
{
    return node->op == &fv_op_conv_transpose ? resolve_transposed(node, window, err)
                                             : fv_conv_resolve(node, window, err);
}

static fv_status conv_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[FV_CONV_INPUT];
    fv_window window;
    FV_TRY(resolve(node, &window, err));
    FV_TRY(fv_check_same_type(node, 0, node->input_count, err));
    const fv_shape out = fv_window_output(&window, x->shape.rank);
    const fv_shape channels = FV_SHAPE(window.out_channels);
    FV_TRY(fv_check_shape(fv_node_input(node, FV_CONV_BIAS), channels, "the bias", err));
    FV_TRY(fv_check_shape(fv_node_input(node, FV_CONV_RESIDUAL), out, "the residual", err));
    FV_TRY(fv_check_shape(fv_node_input(node, FV_CONV_SLOPES), channels, "the slopes", err));
    return fv_yield(node, x->dtype, out);
}

/* Along one axis, a tap joins input `in` + i `in_step` to output `out` + i `out_step`. */
typedef struct tap_run {
    int64_t count, in, in_step, out, out_step;
} tap_run;

static tap_run run_of_tap(const fv_window_axis *axis, int64_t tap, bool transposed)
{
    /* Position i on the coarse side meets i stride + shift on the fine side. */
    const int64_t coarse = transposed ? axis->in : axis->out;
    const int64_t fine = transposed ? axis->out : axis->in;
    const int64_t shift = tap * axis->dilation - axis->pad;
    const int64_t first = fv_div_up(fv_max(-shift, 0), axis->stride);
    const int64_t end = fv_min(fv_div_up(fv_max(fine - shift, 0), axis->stride), coarse);
    const int64_t met = first * axis->stride + shift;
    return transposed ? (tap_run){end - first, first, 1, met, axis->stride}
                      : (tap_run){end - first, met, axis->stride, first, 1};
}

/* The three runs of each tap of the kernel, in the weights' order. */
static tap_run *list_runs(const fv_window *w, bool transposed)
{
    const fv_shape kernel = FV_SHAPE(w->z.size, w->y.size, w->x.size);
    tap_run *runs = calloc((size_t)fv_shape_count(&kernel), FV_MAX_SPATIAL * sizeof *runs);
    if (!runs)
        return NULL;
    tap_run *next = runs;
    int64_t tap[FV_MAX_RANK] = {0};
    do {
        *next++ = run_of_tap(&w->z, tap[0], transposed);
        *next++ = run_of_tap(&w->y, tap[1], transposed);
        *next++ = run_of_tap(&w->x, tap[2], transposed);
    } while (fv_shape_next(&kernel, tap));
    return runs;
}

static void add_tap(const fv_window *w, const tap_run *runs, double weight,
                    const double *restrict in, double *restrict sums)
{
    const tap_run z = runs[0], y = runs[1], x = runs[2];
    for (int64_t k = 0; k < z.count; k++) {
        for (int64_t j = 0; j < y.count; j++) {
            const int64_t in_row = (z.in + k * z.in_step) * w->y.in + y.in + j * y.in_step;
            const int64_t out_row = (z.out + k * z.out_step) * w->y.out + y.out + j * y.out_step;
            const int64_t from = in_row * w->x.in + x.in, to = out_row * w->x.out + x.out;
            for (int64_t i = 0; i < x.count; i++)
                sums[to + i * x.out_step] += weight * in[from + i * x.in_step];
        }
    }
}

/* One image at a time, one output channel at a time. */
typedef struct convolution {
    const fv_node *node;
    fv_window window;
    bool transposed;
    int64_t in_plane, out_plane, taps;
    tap_run *runs;
    double *image, *sums;
} convolution;

static void sum_channel(const convolution *conv, int64_t channel)
{
    const fv_window *w = &conv->window;
    const int64_t inputs = w->in_channels / w->groups, outputs = w->out_channels / w->groups;
    for (int64_t i = 0; i < conv->out_plane; i++)
        conv->sums[i] = 0;

    for (int64_t i = 0; i < inputs; i++) {
        const int64_t source = channel / outputs * inputs + i;
        const int64_t kernel =
            conv->transposed ? source * outputs + channel % outputs : channel * inputs + i;
        for (int64_t tap = 0; tap < conv->taps; tap++)
            add_tap(w, conv->runs + tap * FV_MAX_SPATIAL,
                    fv_get(conv->node->inputs[FV_CONV_WEIGHTS], kernel * conv->taps + tap),
                    conv->image + source * conv->in_plane, conv->sums);
    }
}

fv_status fv_conv_sum(const fv_node *node, double origin, fv_conv_store_fn *store, fv_error *err)
{
    convolution conv = {.node = node, .transposed = node->op == &fv_op_conv_transpose};
    FV_TRY(resolve(node, &conv.window, err));
    const fv_window *w = &conv.window;
    conv.in_plane = (int64_t)w->z.in * w->y.in * w->x.in;
    conv.out_plane = (int64_t)w->z.out * w->y.out * w->x.out;
    conv.taps = (int64_t)w->z.size * w->y.size * w->x.size;
    const int64_t image_size = w->in_channels * conv.in_plane;
    conv.runs = list_runs(w, conv.transposed);
    conv.image = fv_new_reals(image_size);
    conv.sums = fv_new_reals(conv.out_plane);

    const bool ready = conv.runs && conv.image && conv.sums;
    for (int64_t n = 0; ready && n < w->batch; n++) {
        for (int64_t i = 0; i < image_size; i++)
            conv.image[i] = fv_get(node->inputs[FV_CONV_INPUT], n * image_size + i) - origin;
        for (int64_t channel = 0; channel < w->out_channels; channel++) {
            sum_channel(&conv, channel);
            store(node, channel, (n * w->out_channels + channel) * conv.out_plane, conv.sums,
                  conv.out_plane);
        }
    }
    free(conv.runs);
    free(conv.image);
    free(conv.sums);
    return ready ? FV_OK : fv_out_of_memory(err);
}

double fv_conv_activate(const fv_node *node, int64_t channel, double sum, double residual)
{
    const fv_conv_attrs *attrs = node->attrs;
    fv_unary activation = attrs->activation;
    activation.alpha =
        (float)fv_get_or(fv_node_input(node, FV_CONV_SLOPES), channel, activation.alpha);
    return attrs->residual_last ? fv_unary_apply(&activation, sum) + residual
                                : fv_unary_apply(&activation, sum + residual);
}

static void store_reals(const fv_node *node, int64_t channel, int64_t first, const double *sums,
                        int64_t count)
{
    const double bias = fv_get_or(fv_node_input(node, FV_CONV_BIAS), channel, 0);
    const fv_value *residual = fv_node_input(node, FV_CONV_RESIDUAL);
    for (int64_t i = 0; i < count; i++) {
        double y = sums[i] + bias;
        if (node->op == &fv_op_conv)
            y = fv_conv_activate(node, channel, y, fv_get_or(residual, first + i, 0));
        fv_set(node->outputs[0], first + i, y);
    }
}

static fv_status conv_reference(const fv_node *node, fv_error *err)
{
    return fv_conv_sum(node, 0, store_reals, err);
}

/* Each element on the coarse side meets one slice of the weights. */
double fv_conv_flops(const fv_node *node)
{
    const fv_value *coarse = node->op == &fv_op_conv_transpose ? node->inputs[0] : node->outputs[0];
    const fv_shape *w = &node->inputs[FV_CONV_WEIGHTS]->shape;
    return 2.0 * (double)fv_count(coarse) * (double)fv_shape_span(w, 1, w->rank);
}

const fv_op_def fv_op_conv = {
    .name = "Conv",
    .min_inputs = 2,
    .max_inputs = 5,
    FV_ATTRS(fv_conv_attrs, FV_WINDOW_FIELDS, FV_FIELD(fv_conv_attrs, group)),
    .defaults = &(const fv_conv_attrs){.group = 1},
    .layout = FV_LAYOUT_CHANNELS_LAST,
    .shape = conv_shape,
    .reference = conv_reference,
    .flops = fv_conv_flops,
};

const fv_op_def fv_op_conv_transpose = {
    .name = "ConvTranspose",
    .min_inputs = 2,
    .max_inputs = 3,
    FV_ATTRS(fv_conv_transpose_attrs, FV_WINDOW_FIELDS, FV_FIELD(fv_conv_transpose_attrs, group),
             FV_FIELD(fv_conv_transpose_attrs, output_padding),
             FV_FIELD(fv_conv_transpose_attrs, output_shape)),
    .defaults = &(const fv_conv_transpose_attrs){.group = 1},
    .shape = conv_shape,
    .reference = conv_reference,
    .flops = fv_conv_flops,
};
