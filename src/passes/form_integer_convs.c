/* conv(reals(x)) -> an IntegerConv of x, which then takes in the work after it. */
#include <float.h>

#include "ops/integer_conv.h"
#include "passes/levels.h"

/* A file's levels come back from float32 far nearer than this, whatever was folded into them. */
#define GRID_TOLERANCE 2e-4

static bool is_float_constant(const fv_value *value)
{
    return fv_value_is_constant(value) && value->dtype == FV_F32;
}

bool fv_may_be_integer(const fv_node *node, const fv_integers *integers)
{
    if (node->op != &fv_op_conv)
        return false;
    const fv_value *weights = node->inputs[FV_CONV_WEIGHTS], *y = node->outputs[0];
    const fv_value *bias = fv_node_input(node, FV_CONV_BIAS);
    return y->shape.rank == 4 && fv_shape_count(&y->shape) > 0 && is_float_constant(weights) &&
           fv_shape_count(&weights->shape) > 0 && (!bias || is_float_constant(bias)) &&
           fv_shape_span(&weights->shape, 1, 4) <= FV_MAX_INTEGER_DEPTH &&
           integers->admits(integers->user, node);
}

typedef struct filter {
    const float *weights;
    int64_t size;
} filter;

/* NaN if any weight is. */
static float peak_of(filter f)
{
    float peak = 0;
    for (int64_t i = 0; i < f.size; i++)
        peak = fabsf(f.weights[i]) > peak || isnan(f.weights[i]) ? fabsf(f.weights[i]) : peak;
    return peak;
}

/* False if a weight is further than `tolerance` from a level, which must fit int8. */
static bool round_filter(filter f, double step, double tolerance, int8_t *out)
{
    const double inverse = 1 / step;
    for (int64_t i = 0; i < f.size; i++) {
        const double exact = f.weights[i] * inverse;
        const int level = (int)(exact + copysign(0.5, exact));
        if (fabs(exact - level) > tolerance || level > INT8_MAX)
            return false;
        out[i] = (int8_t)level;
    }
    return true;
}

/*
 * Returns the size of a level, or 0 if there is none. A quantised model's weights have been through
 * the float passes, which may have scaled a filter or dealt out its taps. Its levels are still
 * evenly spaced, so with `is_exact` this finds the coarsest grid on which they all lie.
 */
static double quantise_filter(filter f, bool is_exact, int8_t *out)
{
    const double peak = peak_of(f);
    if (!isfinite(peak))
        return 0;
    if (peak < FLT_MIN / FLT_EPSILON)
        return 1;
    for (int top = is_exact ? 1 : INT8_MAX; top <= -INT8_MIN; top++)
        if (round_filter(f, peak / top, is_exact ? GRID_TOLERANCE : 1, out))
            return peak / top;
    return 0;
}

static bool quantise_weights(const fv_value *reals, float input_scale, bool is_exact,
                             fv_value *levels, fv_value *scales)
{
    const int64_t size = fv_shape_span(&reals->shape, 1, 4);
    for (int64_t i = 0; i < reals->shape.dims[0]; i++) {
        const filter f = {(const float *)reals->data + i * size, size};
        const double step = quantise_filter(f, is_exact, (int8_t *)levels->data + i * size);
        if (step == 0)
            return false;
        ((float *)scales->data)[i] = (float)(step * input_scale);
    }
    return true;
}

static void form_integer_conv(fv_graph *graph, fv_node *conv, const fv_integers *integers)
{
    const fv_node *reals = conv->inputs[FV_CONV_INPUT]->producer;
    const fv_value *weights = conv->inputs[FV_CONV_WEIGHTS];
    fv_value *levels = fv_graph_constant(graph, FV_I8, &weights->shape, NULL);
    fv_value *scales = fv_graph_constant(graph, FV_F32, &FV_SHAPE(weights->shape.dims[0]), NULL);
    if (!levels || !scales)
        return;
    const bool is_exact = integers->ranges.count == 0;
    if (!quantise_weights(weights, fv_levels_of(reals).scale, is_exact, levels, scales)) {
        integers->note_misfit(integers->user, conv);
        return;
    }
    const fv_integer_conv_attrs attrs = {*(const fv_conv_attrs *)conv->attrs,
                                         fv_levels_of(reals).zero};
    fv_replace(graph, conv,
               FV_EMIT(graph, &fv_op_integer_conv, &attrs, reals->inputs[0], levels,
                       fv_node_input(conv, FV_CONV_BIAS), fv_node_input(conv, FV_CONV_RESIDUAL),
                       fv_node_input(conv, FV_CONV_SLOPES), scales));
}

void fv_form_integer_convs(fv_graph *graph, const fv_integers *integers)
{
    FV_EACH_NODE(node, graph) {
        graph->cursor = node;
        graph->layer = node->name;
        if (fv_made_by(fv_node_input(node, 0), &fv_op_to_reals) &&
            fv_may_be_integer(node, integers))
            form_integer_conv(graph, node, integers);
    }
    graph->cursor = NULL;
    graph->layer = NULL;
    fv_graph_prune(graph);
}

/* Replaces `last` with `conv` as changed. */
static bool remake(fv_graph *graph, const fv_node *conv, const fv_integer_conv_attrs *attrs,
                   fv_value *residual, fv_node *last)
{
    fv_value *const *in = conv->inputs;
    graph->layer = last->op == &fv_op_unary || last->op == &fv_op_binary
                       ? fv_join_names(graph, conv->name, last->name)
                       : conv->name;
    return fv_replace(graph, last,
                      FV_EMIT(graph, &fv_op_integer_conv, attrs, in[FV_CONV_INPUT],
                              in[FV_CONV_WEIGHTS], in[FV_CONV_BIAS], residual, in[FV_CONV_SLOPES],
                              in[FV_CONV_SCALES]));
}

static fv_integer_conv_attrs attrs_of(const fv_node *conv)
{
    return *(const fv_integer_conv_attrs *)conv->attrs;
}

/* conv(x) + reals(r) -> conv(x) that reads r. */
static bool read_residual_levels(fv_graph *graph, fv_node *conv)
{
    const fv_node *reals = fv_made_by(conv->inputs[FV_CONV_RESIDUAL], &fv_op_to_reals);
    if (!reals)
        return false;
    fv_integer_conv_attrs attrs = attrs_of(conv);
    attrs.residual = fv_levels_of(reals);
    return remake(graph, conv, &attrs, reals->inputs[0], conv);
}

const fv_rule fv_rule_read_residual_levels = {&fv_op_integer_conv, read_residual_levels};

/* f(conv(x)) -> conv(x), where f is an activation or a rounding. */
static bool finish_integer_conv(fv_graph *graph, fv_node *node)
{
    const fv_node *conv = fv_made_only_for_reader(node->inputs[0], &fv_op_integer_conv);
    if (!conv || conv->outputs[0]->dtype != FV_F32)
        return false;
    fv_integer_conv_attrs attrs = attrs_of(conv);
    const fv_unary *function = node->op == &fv_op_unary ? node->attrs : NULL;
    if (node->op == &fv_op_to_levels)
        attrs.output = fv_levels_of(node);
    else if (function && function->kind <= FV_LAST_ACTIVATION &&
             attrs.conv.activation.kind == FV_IDENTITY)
        attrs.conv.activation = *function;
    else
        return false;
    return remake(graph, conv, &attrs, conv->inputs[FV_CONV_RESIDUAL], node);
}

const fv_rule fv_rule_finish_integer_conv = {NULL, finish_integer_conv};

/* The IntegerConv whose rounded result only this side of `add` reads, if it can do the adding. */
static const fv_node *find_host(const fv_node *add, int side)
{
    const fv_node *reals = fv_made_only_for_reader(add->inputs[side], &fv_op_to_reals);
    const fv_node *conv =
        reals ? fv_made_only_for_reader(reals->inputs[0], &fv_op_integer_conv) : NULL;
    const fv_value *residual = add->inputs[1 - side];
    const bool fits = conv && !conv->inputs[FV_CONV_RESIDUAL] && !fv_value_is_constant(residual) &&
                      fv_same_levels(attrs_of(conv).output, fv_levels_of(reals)) &&
                      fv_shape_equal(&residual->shape, &conv->outputs[0]->shape);
    return fits ? conv : NULL;
}

/* reals(conv(x)) + r -> conv(x) with r as its residual, still rounding as the model does. */
static bool fuse_rounded_residual(fv_graph *graph, fv_node *add)
{
    if (!fv_is_binary(add, FV_ADD))
        return false;
    const fv_node *hosts[] = {find_host(add, 0), find_host(add, 1)};
    /* A shortcut shares its input with the main path. Left alone, it can run beside that path. */
    const int side = !hosts[0] || (hosts[1] && !fv_value_sole_reader(hosts[0]->inputs[0]));
    if (!hosts[side])
        return false;
    fv_integer_conv_attrs attrs = attrs_of(hosts[side]);
    attrs.addend = attrs.output;
    attrs.output = (fv_levels){0};
    attrs.conv.residual_last = attrs.conv.activation.kind != FV_IDENTITY;
    return remake(graph, hosts[side], &attrs, add->inputs[1 - side], add);
}

const fv_rule fv_rule_fuse_rounded_residual = {&fv_op_binary, fuse_rounded_residual};
