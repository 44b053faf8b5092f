#include "harness/problem.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/half.h"
#include "graph/evaluate.h"

static fv_value *add_operand(problem *p, fv_value *value, contents with)
{
    assert(p->operand_count < MAX_OPERANDS);
    p->operands[p->operand_count].value = value;
    p->operands[p->operand_count++].contents = with;
    return value;
}

fv_value *problem_input(problem *p, fv_dtype dtype, fv_shape shape, contents with)
{
    const fv_port port = {.name = "input", .dtype = dtype, .shape = shape};
    return add_operand(p, fv_graph_add_input(p->graph, &port), with);
}

fv_value *problem_typed_constant(problem *p, fv_dtype dtype, fv_shape shape, contents with)
{
    return add_operand(p, fv_graph_constant(p->graph, dtype, &shape, NULL), with);
}

fv_value *problem_constant(problem *p, fv_shape shape, contents with)
{
    return problem_typed_constant(p, FV_F32, shape, with);
}

fv_value *problem_operand(problem *p, int odds, fv_shape shape, contents with)
{
    return one_in(p->dice, odds) ? problem_constant(p, shape, with)
                                 : problem_input(p, FV_F32, shape, with);
}

void problem_note(problem *p, const char *format, ...)
{
    const size_t used = strlen(p->text);
    va_list args;
    va_start(args, format);
    vsnprintf(p->text + used, sizeof p->text - used, format, args);
    va_end(args);
}

int draw_channels(dice *d, int most)
{
    const int multiple = ONE_OF(d, 1, 1, 8, 8, 32, 64, 64);
    if (multiple == 1 && one_in(d, 3))
        return between(d, 1, 8);
    return multiple * between(d, 1, fv_max(most / multiple, 1));
}

fv_shape draw_images(problem *p, int channels, int least, double pixel_cost)
{
    dice *d = p->dice;
    const int batch = ONE_OF(d, 1, 1, 1, 2, 3);
    /* A pixel is never free: its channels are drawn, placed and compared. */
    const double pixels = p->budget / (pixel_cost + 100.0 * channels) / batch;
    const int height = between(d, 1, 1 + (int)(1.5 * sqrt(pixels)));
    const int widest = 1 + (int)fmin(pixels / height, 4 * sqrt(pixels));
    const int width = between(d, one_in(d, 4) ? 1 : (widest + 1) / 2, widest);
    return FV_SHAPE(batch, channels, fv_max(height, least), fv_max(width, least));
}

fv_shape draw_shape(dice *d, double most)
{
    fv_shape shape = {.rank = ONE_OF(d, 1, 2, 3, 3, 4, 4, 4, 5)};
    const int first = between(d, 0, shape.rank - 1);
    for (int i = 0; i < shape.rank; i++) {
        const int limit = 1 + (int)fmin(most, 3 * pow(most, 1.0 / (shape.rank - i)));
        const int size = one_in(d, 3) ? between(d, 1, 4) : draw_channels(d, limit);
        most /= (double)(shape.dims[(first + i) % shape.rank] = fv_min(size, limit));
    }
    return shape;
}

fv_unary draw_unary(dice *d, fv_unary_kind kind)
{
    switch (kind) {
    case FV_CLIP:
        return one_in(d, 3) ? (fv_unary){kind, -0.25f, 0.75f} : (fv_unary){kind, 0, INFINITY};
    case FV_HARD_SIGMOID:
    case FV_HARD_SWISH:
        return (fv_unary){kind, one_in(d, 2) ? 1.0f / 6 : 0.7f, 0.5f};
    case FV_LEAKY_RELU:
        return (fv_unary){kind, uniform(d, -0.5f, 1.5f)};
    case FV_AFFINE:
    case FV_ELU: {
        const float alpha = uniform(d, -1.5f, 1.5f);
        return (fv_unary){kind, alpha, uniform(d, 0.5f, 1.5f)};
    }
    default:
        return (fv_unary){kind};
    }
}

fv_levels draw_levels(dice *d, float width)
{
    const int any = between(d, 0, 255), zero = ONE_OF(d, 0, 0, 128, any, any);
    return (fv_levels){width * uniform(d, 0.5f, 1.5f) / 255, zero};
}

static void fill(const problem *p, fv_value *value, const contents *with)
{
    const int64_t count = fv_shape_count(&value->shape);
    for (int64_t i = 0; i < count; i++) {
        float x = uniform(p->dice, with->low, with->high);
        if (with->extreme_count > 0 && one_in(p->dice, 16))
            x = with->extremes[between(p->dice, 0, with->extreme_count - 1)];
        if (p->is_half)
            x = fv_half_to_float(fv_half_from_float(x));
        fv_store_real(value->data, value->dtype, i, x);
    }
}

/* Rounding would hide how near a result lies to a tie. */
static fv_status evaluate_unrounded(problem *p, fv_error *err)
{
    fv_levels none = {0}, *rounding = p->rounding ? p->rounding : &none;
    const fv_levels kept = *rounding;
    *rounding = (fv_levels){0};
    const fv_status status = fv_graph_evaluate(p->graph, p->inputs, p->references, NULL, err);
    *rounding = kept;
    return status;
}

fv_status problem_solve(problem *p, fv_error *err)
{
    if (p->is_solved)
        return FV_OK;
    fv_value *input = p->inputs;
    for (int i = 0; i < p->operand_count; i++) {
        fv_value *value = p->operands[i].value;
        if (!fv_value_is_constant(value)) {
            *input = (fv_value){.dtype = value->dtype, .shape = value->shape};
            FV_TRY(fv_value_allocate(input, err));
            value = input++;
        }
        fill(p, value, &p->operands[i].contents);
    }
    FV_TRY(evaluate_unrounded(p, err));
    if (p->find_leeway)
        FV_TRY(p->find_leeway(p, err));
    p->is_solved = true;
    return FV_OK;
}

void problem_release(problem *p)
{
    for (int i = 0; i < MAX_OPERANDS; i++)
        fv_blob_release(p->inputs[i].blob);
    for (int i = 0; i < MAX_RESULTS; i++)
        fv_blob_release(p->references[i].blob);
    fv_blob_release(p->leeway.blob);
    fv_graph_release(p->graph);
}
