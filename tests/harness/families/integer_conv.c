#include "harness/families/integer_conv.h"

#include "graph/evaluate.h"

/* Bright levels come nearest to overflowing a sum. Dim ones with peaks are what a ReLU leaves. */
static contents draw_inputs(problem *p, int zero)
{
    static const float peaks[] = {255, 255, 200, 129};
    dice *d = p->dice;
    if (one_in(d, 2))
        return one_in(d, 3) ? (contents){240, 255.9f} : ALL_LEVELS;
    problem_note(p, " dim");
    const float low = one_in(d, 4) ? 0 : (float)zero;
    const float high = fminf(low + (float)ONE_OF(d, 8, 40, 65, 90), 255.9f);
    return (contents){low, high, peaks, between(d, 0, FV_COUNT(peaks))};
}

static contents draw_weights(problem *p)
{
    static const float extremes[] = {-128, 127};
    static const struct {
        const char *name;
        contents with;
    } kinds[] = {
        {"full", {-128.9f, 127.9f}}, {"mostly small", {-40, 40, extremes, FV_COUNT(extremes)}},
        {"7-bit", {-64.9f, 64.9f}},  {"high", {120, 127.9f}},
        {"low", {-128.9f, -120}},
    };
    const int kind = ONE_OF(p->dice, 0, 0, 0, 0, 1, 1, 1, 2, 3, 4);
    problem_note(p, " %s weights", kinds[kind].name);
    return kinds[kind].with;
}

static double mean_of(contents with, double origin)
{
    const double usual = ((double)with.low + with.high) / 2;
    double shift = 0;
    for (int i = 0; i < with.extreme_count; i++)
        shift += (with.extremes[i] - usual) / with.extreme_count / 16;
    return usual + shift - origin;
}

static double magnitude_of(contents with, double origin)
{
    const double peaks = with.extreme_count > 0 ? (with.extremes[0] - origin) / 4 : 0;
    return hypot(hypot(mean_of(with, origin), peaks), (with.high - with.low) / sqrt(12));
}

/* About how large a sum of `depth` products is. */
static double size_of_sum(contents x, int zero, contents w, double depth)
{
    return sqrt(depth) * magnitude_of(x, zero) * magnitude_of(w, 0) +
           depth * fabs(mean_of(x, zero) * mean_of(w, 0));
}

fv_value *add_integer_conv(problem *p, fv_value *x, const fv_conv_attrs *attrs, fv_shape shape,
                           fv_value *bias)
{
    dice *d = p->dice;
    fv_integer_conv_attrs own = {*attrs, draw_levels(d, 1).zero};
    if (!one_in(d, 4))
        own.output = draw_levels(d, 4);
    p->operands[0].contents = draw_inputs(p, own.input_zero);

    const contents range = draw_weights(p);
    const double depth = (double)fv_shape_span(&shape, 1, shape.rank);
    const float scale =
        (float)(1 / size_of_sum(p->operands[0].contents, own.input_zero, range, depth));
    fv_value *weights = problem_typed_constant(p, FV_I8, shape, range);
    fv_value *scales =
        problem_constant(p, FV_SHAPE(shape.dims[0]), (contents){scale / 2, 2 * scale});
    fv_value *y =
        FV_EMIT(p->graph, &fv_op_integer_conv, &own, x, weights, bias, NULL, NULL, scales);
    if (y)
        p->rounding = &((fv_integer_conv_attrs *)y->producer->attrs)->output;
    problem_note(p, ", zeros %d>%d", own.input_zero, own.output.zero);
    return y;
}

/* The reals that the node rounds to its addend's levels. */
static fv_status evaluate_addend(problem *p, fv_value *addend, fv_error *err)
{
    fv_node bare = *p->graph->last;
    fv_integer_conv_attrs attrs = *(const fv_integer_conv_attrs *)bare.attrs;
    attrs.output = (fv_levels){0};
    if (!attrs.conv.residual_last)
        attrs.conv.activation = (fv_unary){FV_IDENTITY};
    bare.attrs = &attrs;
    fv_value *inputs[FV_CONV_SCALES + 1] = {&p->inputs[0]};
    for (int i = FV_CONV_WEIGHTS; i <= FV_CONV_SCALES; i++)
        inputs[i] = i == FV_CONV_RESIDUAL ? NULL : bare.inputs[i];
    return fv_node_evaluate(&bare, inputs, addend, err);
}

/* An addend on a tie may go a step either way, and no activation has a slope over 2. */
static fv_status allow_for_ties(problem *p, fv_error *err)
{
    const double step = ((const fv_integer_conv_attrs *)p->graph->last->attrs)->addend.scale;
    FV_TRY(evaluate_addend(p, &p->leeway, err));
    float *values = p->leeway.data;
    for (int64_t i = 0; i < fv_shape_count(&p->leeway.shape); i++) {
        const double from_tie = fabs(remainder(values[i] - step / 2, step));
        const bool is_tied = from_tie <= p->tolerance * (fabsf(values[i]) + p->floor);
        values[i] = is_tied ? (float)(2 * step) : 0;
    }
    return FV_OK;
}

void add_integer_residual(problem *p, fv_node *conv)
{
    dice *d = p->dice;
    if (!one_in(d, 3))
        return;
    fv_integer_conv_attrs *attrs = conv->attrs;
    const fv_shape shape = conv->outputs[0]->shape;
    const bool has_levels = !one_in(d, 4);
    if (has_levels)
        attrs->residual = draw_levels(d, 2);
    fv_node_set_input(p->graph, conv, FV_CONV_RESIDUAL,
                      has_levels ? problem_input(p, FV_U8, shape, ALL_LEVELS)
                                 : problem_operand(p, 10, shape, UNIT_RANGE));
    attrs->conv.residual_last = one_in(d, 3);
    if (one_in(d, 2)) {
        attrs->addend = draw_levels(d, 4);
        p->find_leeway = allow_for_ties;
    }
    problem_note(p, "%s + residual%s", p->find_leeway ? " rounded" : "",
                 attrs->conv.residual_last ? " last" : "");
}
